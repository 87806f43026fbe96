package kv

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"
)

// A Seeker finds the first key of a range in a View, again and again. It keeps one iterator for each space, so asking
// for the key after the last one costs a step instead of a seek. It is used by one goroutine at a time.
type Seeker struct {
	view   *View
	places []*place
}

// A place is an iterator with the last answer that it gave: key is the first in [from, end), or nil.
type place struct {
	space      Space
	cursor     *cursor
	from, end  []byte
	key, value []byte
}

// NewSeeker returns a seeker, which holds nothing until it is used.
func (v *View) NewSeeker() *Seeker { return &Seeker{view: v} }

// First returns the first key in [from, end), or nil. The range must lie in one space, and the caller must hold a
// reference to the view. The bytes last until the next call for that space.
func (s *Seeker) First(from, end []byte) (key, value []byte, err error) {
	if bytes.Compare(from, end) >= 0 {
		return nil, nil, nil
	}
	p := s.placeIn(Space(from[0]))
	switch within := bytes.Compare(p.from, from) <= 0 && bytes.Compare(end, p.end) <= 0; {
	case within && (p.key == nil || bytes.Compare(from, p.key) <= 0):
		// The last answer stands.
	case within && isJustAfter(from, p.key):
		err = p.step(from)
	default:
		p.from, p.end = append(p.from[:0], from...), append(p.end[:0], end...)
		p.cursor.start(p.from, p.end)
		err = p.step(p.from)
	}
	if p.key == nil || bytes.Compare(p.key, end) >= 0 {
		return nil, nil, err
	}
	return p.key, p.value, nil
}

func (p *place) step(from []byte) (err error) {
	p.from = append(p.from[:0], from...)
	if p.key, p.value, err = p.cursor.Next(); err != nil {
		p.end = nil // a failed read is no answer to remember
	}
	return err
}

// JustAfter returns the least key above key, in dst's storage.
func JustAfter(dst, key []byte) []byte { return append(append(dst[:0], key...), 0) }

func isJustAfter(next, key []byte) bool {
	return len(next) == len(key)+1 && next[len(key)] == 0 && bytes.HasPrefix(next, key)
}

func (s *Seeker) placeIn(space Space) *place {
	for _, p := range s.places {
		if p.space == space {
			return p
		}
	}
	s.view.Ref()
	p := &place{space: space, cursor: s.view.newCursor()}
	s.places = append(s.places, p)
	return p
}

// Steps counts the records that Pebble has stepped over so far, deleted ones included.
func (s *Seeker) Steps() (steps int) {
	for _, p := range s.places {
		p.cursor.mu.Lock()
		steps += p.cursor.stepsSoFar()
		p.cursor.mu.Unlock()
	}
	return steps
}

// Close releases the iterators. It needs no Enter.
func (s *Seeker) Close() {
	for _, p := range s.places {
		p.cursor.Close()
		s.view.Unref()
	}
	s.places = nil
}

// First returns a copy of the first record in [from, end) of the newest state, or a nil key.
func (db *DB) First(from, end []byte) (key, value []byte, err error) {
	if bytes.Compare(from, end) >= 0 {
		return nil, nil, nil
	}
	records, err := db.Pebble.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: end})
	if err != nil {
		return nil, nil, db.Explain(err)
	}
	if records.First() {
		key, value = bytes.Clone(records.Key()), append([]byte{}, records.Value()...)
	}
	return key, value, db.Explain(records.Close())
}
