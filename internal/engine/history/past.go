package history

import (
	"bytes"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// A Seeker is a kv.Seeker for the state at a past ledger. It is used by one goroutine at a time.
type Seeker struct {
	present *kv.Seeker
	changed changedKeys
	// last holds the last answer for each list. A scan asks again for the list that is ahead, and must not pass a second
	// time over the keys that did not exist yet.
	last [lists]answer
}

// An answer says that key is the first in [from, end), or that there is none.
type answer struct{ from, end, key, entry []byte }

// lists is the number of bucket lists, each of which has a space.
const lists = 2

func listOf(spaced []byte) int {
	if kv.Space(spaced[0]) == kv.Archived {
		return 1
	}
	return 0
}

// NewSeeker returns a seeker for a ledger that can be read.
func (h History) NewSeeker(ledger uint32) *Seeker {
	return &Seeker{present: h.View.NewSeeker(), changed: changedKeys{history: h, since: ledger, until: h.Last.Ledger()}}
}

// First returns the first spaced key in [from, end) with its entry, or nil. The bytes last until the next call for
// that space.
func (s *Seeker) First(from, end []byte) (key, entry []byte, err error) {
	a := &s.last[listOf(from)]
	if bytes.Equal(end, a.end) && bytes.Compare(a.from, from) <= 0 && (a.key == nil || bytes.Compare(from, a.key) <= 0) {
		return a.key, a.entry, nil
	}
	a.from, a.end = append(a.from[:0], from...), append(a.end[:0], end...)
	if a.key, a.entry, err = s.find(from, end); err != nil {
		a.end = nil // a failed read is no answer to remember
	}
	return a.key, a.entry, err
}

func (s *Seeker) find(from, end []byte) (key, entry []byte, err error) {
	for {
		c, err := s.changed.first(from, end)
		if err != nil {
			return nil, nil, err
		}
		if key, entry, err = s.present.First(from, end); err != nil || c == nil || key != nil && bytes.Compare(key, c.spaced) < 0 {
			return key, entry, err
		}
		if c.before != nil {
			return c.spaced, c.before, nil
		}
		from = kv.JustAfter(nil, c.spaced)
	}
}

// Close releases the seeker.
func (s *Seeker) Close() { s.present.Close() }

// changedKeys finds, in key order, the keys that the periods between two ledgers changed after the first of them.
type changedKeys struct {
	history      History
	since, until uint32
	ranges       [lists]changedRange
}

// A changedRange holds each period's first change in [from, end), oldest period first, for those that have one.
type changedRange struct {
	from, end []byte
	heads     []periodHead
}

type periodHead struct {
	period period
	change change
}

// first returns the earliest change of the first key in [from, end), or nil. It is cheap while from only rises.
func (k *changedKeys) first(from, end []byte) (*change, error) {
	r := &k.ranges[listOf(from)]
	if !bytes.Equal(end, r.end) || bytes.Compare(from, r.from) < 0 {
		r.end, r.heads = append(r.end[:0], end...), r.heads[:0]
		for p := range k.history.State.periods(k.since, k.until) {
			r.heads = append(r.heads, periodHead{period: p})
		}
	}
	r.from = append(r.from[:0], from...)

	var least *change
	for i := 0; i < len(r.heads); {
		head := &r.heads[i]
		if bytes.Compare(head.change.spaced, from) < 0 {
			start := from
			if passed := head.change.spaced; passed != nil && bytes.HasPrefix(from, passed) {
				start = kv.PrefixEnd(passed) // which saves a seek
			}
			next, found, err := k.history.firstChanged(head.period, k.since, start, end)
			if err != nil {
				return nil, err
			}
			if head.change = next; !found {
				r.heads = slices.Delete(r.heads, i, i+1)
				continue
			}
		}
		if i++; least == nil || bytes.Compare(head.change.spaced, least.spaced) < 0 {
			least = &head.change
		}
	}
	return least, nil
}
