package history

import (
	"bytes"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// Suspects lists in key order the entries that may differ between a question's two ledgers. Those are the ones with a
// record in between, and all contract data and code, whose TTLs change under other keys.
type Suspects struct {
	history  History
	question Question // its Prefixes are those that are not finished
	from     []byte   // the least ordered key that may come next
	changed  changedKeys
	state    *Seeker // of the first ledger
}

// Suspects returns the list, from an ordered key on. It must be closed.
func (h History) Suspects(q Question, from []byte) *Suspects {
	return &Suspects{
		history: h, question: q, from: from,
		changed: changedKeys{history: h, since: q.Since, until: q.Until}, state: h.NewSeeker(q.Since),
	}
}

// Close releases the list.
func (s *Suspects) Close() { s.state.Close() }

// Next returns the next entry as an event of the second ledger, and reports whether there is one. It counts as evicted
// if that was the last that happened to it in live state. The key is the caller's.
func (s *Suspects) Next() (Event, bool, error) {
	for q := &s.question; len(q.Prefixes) > 0 && q.Since < q.Until; q.Prefixes = q.Prefixes[1:] {
		key, err := s.firstIn(q.Prefixes[0])
		if err != nil {
			return Event{}, false, err
		}
		if key != nil {
			s.from = kv.JustAfter(nil, key)
			evicted, err := s.endsEvicted(key)
			return Event{Ledger: q.Until, Key: key, Evicted: evicted}, err == nil, err
		}
	}
	return Event{}, false, nil
}

func (s *Suspects) firstIn(prefix []byte) (least []byte, err error) {
	from := prefix
	if bytes.Compare(s.from, prefix) > 0 {
		from = s.from
	}
	consider := func(spaced []byte) {
		if spaced != nil && (least == nil || bytes.Compare(spaced[1:], least) < 0) {
			least = bytes.Clone(spaced[1:])
		}
	}
	for _, space := range []kv.Space{kv.Live, kv.Archived} {
		c, err := s.changed.first(space.Key(from), kv.PrefixEnd(space.Key(prefix)))
		if err != nil {
			return nil, err
		}
		if c != nil {
			consider(c.spaced)
		}
	}
	if ledgerkey.HasTTL(prefix) {
		var spaced []byte
		spaced, _, err = s.state.First(kv.Live.Key(from), kv.PrefixEnd(kv.Live.Key(prefix)))
		consider(spaced)
	}
	return least, err
}

// endsEvicted answers only for a temporary entry. An evicted persistent one shows in the hot archive.
func (s *Suspects) endsEvicted(key []byte) (evicted bool, err error) {
	if !ledgerkey.IsTemporary(key) {
		return false, nil
	}
	if entry, err := s.history.Get(s.question.Until, kv.Live, key); entry != nil || err != nil {
		return false, err
	}
	for since := s.question.Since; ; {
		c, found, err := s.history.nextChange(kv.Live.Key(key), since, s.question.Until)
		if !found {
			return evicted, err
		}
		since, evicted = c.ledger, c.evicted
	}
}
