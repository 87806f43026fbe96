// Package scan reads ranges of keys in order, from a snapshot or from a transaction alike.
//
// A scan remembers only the last key that it gave, and each step asks the state for the first key after that one. So a
// transaction may write between two steps, and the next step sees the write.
package scan

import (
	"bytes"
	"iter"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// A Seeker finds keys in a state, as a kv.Seeker does.
type Seeker interface {
	// First returns the first key in [from, end) with its value, or nil. All three keys start with their kv.Space.
	// The bytes last until the next call of First.
	First(from, end []byte) (key, value []byte, err error)
	Close()
}

// A State is what one scan reads. First and Get are called only between Enter and Leave.
type State interface {
	Seeker
	Enter() error
	Leave()
	// Get returns the entry of an ordered key in live state, or nil.
	Get(key []byte) ([]byte, error)
	// Sequence returns the ledger that a TTL must reach for its entry to be live.
	Sequence() uint32
}

// A Range is a set of keys, which are given without their space.
type Range struct {
	// Spaces are read as one. If several have a key, the first of them wins.
	Spaces []kv.Space
	// Prefixes are read one after another.
	Prefixes [][]byte
	// From leaves out the keys below it.
	From []byte
	// End, unless nil, leaves out the keys that are not below it.
	End []byte
}

// A Record is a key, without its space, and its value. The bytes last until the scan's next step.
type Record struct {
	Space      kv.Space
	Key, Value []byte
}

// Each yields what convert makes of each record of a range, in key order. An error ends the iteration.
//
// Each iteration opens a state of its own. The state is entered while convert runs, but not while the caller's loop
// does, so that loop may take its time, write, or close the store.
func Each[T any](open func() State, r Range, convert func(State, Record) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		state := open()
		defer state.Close()
		w := Walk{Seeker: state, Range: r}
		var none T
		step := func() (value T, found bool, err error) {
			if err := state.Enter(); err != nil {
				return none, false, err
			}
			defer state.Leave()
			if found, err = w.Next(); !found {
				return none, false, err
			}
			value, err = convert(state, w.Record)
			return value, err == nil, err
		}
		for {
			value, found, err := step()
			if err != nil {
				yield(none, err)
			}
			if !found || !yield(value, nil) {
				return
			}
		}
	}
}

// A Walk is a position in a range, at first before it. Its Prefixes are those that it has not finished.
type Walk struct {
	Seeker
	Range
	Record          // at which it stands
	ends   [][]byte // of the current prefix in each space; empty until that prefix is begun
	from   []byte   // a byte for the space, then the least key that may come next
}

// Next moves to the next record, and reports whether there is one.
func (w *Walk) Next() (bool, error) {
	for ; len(w.Prefixes) > 0; w.Prefixes, w.ends = w.Prefixes[1:], w.ends[:0] {
		if len(w.ends) == 0 {
			w.begin(w.Prefixes[0])
		}
		if found, err := w.nextInPrefix(); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

func (w *Walk) begin(prefix []byte) {
	for _, space := range w.Spaces {
		end := kv.PrefixEnd(space.Key(prefix))
		if w.End != nil && bytes.Compare(space.Key(w.End), end) < 0 {
			end = space.Key(w.End)
		}
		w.ends = append(w.ends, end)
	}
	if bytes.Compare(w.From, prefix) > 0 {
		prefix = w.From
	}
	w.from = w.Spaces[0].Key(prefix)
}

func (w *Walk) nextInPrefix() (found bool, err error) {
	r := &w.Record
	for i, space := range w.Spaces {
		w.from[0] = byte(space)
		key, value, err := w.First(w.from, w.ends[i])
		if err != nil {
			return false, err
		}
		if key != nil && (!found || bytes.Compare(key[1:], r.Key) < 0) {
			// Copies, since closing the store frees Pebble's bytes.
			found, r.Space, r.Key, r.Value = true, space, append(r.Key[:0], key[1:]...), append(r.Value[:0], value...)
		}
	}
	if found {
		w.from = append(append(w.from[:1], r.Key...), 0)
	}
	return found, nil
}
