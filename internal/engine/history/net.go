package history

import (
	"bytes"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

const (
	// Beyond this many ledgers, walking a period's keys costs less than merging the ledgers' places.
	mostListedLedgers = 128
	// searchStride is how many entries a search for owners passes before it names one anyway, to show how far it is.
	searchStride = 256
)

// Candidates lists in key order the entries that may differ between a question's two ledgers. Those are the ones with a
// record in between, and the owners of the TTLs that have one. If those TTLs are not listed, any entry may be an owner.
type Candidates struct {
	pass    pass   // of the entries that have a TTL; its unowned is nil if the TTLs are not listed
	from    []byte // the least ordered key that may come next
	begun   bool
	changed changedKeys
	places  [][]byte // where to look for records; those that are not finished
	owners  [][]byte // those that are known and yet to come, in order
	search  *ownerSearch
	// nextChanged and nextSearched are what those two have found ahead.
	nextChanged, nextSearched []byte
}

// Candidates returns the list, from an ordered key on. It must be closed.
func (h History) Candidates(q Question, from []byte) *Candidates {
	s := &Candidates{
		pass: pass{history: h, Question: q}, from: from, places: q.Prefixes,
		changed: changedKeys{history: h, since: q.Since, until: q.Until}, search: h.searchOwners(q, from),
	}
	s.pass.Prefixes = withTTL(q.Prefixes)
	return s
}

// Close releases the list.
func (s *Candidates) Close() { s.search.state.Close() }

// narrow turns to the ledgers' places, if it can.
func (s *Candidates) narrow() error {
	p := &s.pass
	if p.Until-p.Since > mostListedLedgers {
		return nil
	}
	places, listed, err := p.history.places(p.Since, p.Until)
	if !listed {
		return err
	}
	s.places = common(places, s.places)
	if err := p.collectAt(places, p.Since, p.Until); err != nil {
		return err
	}
	err = p.claimKnown()
	for _, event := range p.events {
		s.owners = append(s.owners, event.Key)
	}
	s.owners = sortedSet(s.owners)
	return err
}

// Next returns the next entry as an event of the second ledger, and reports whether there is one. It counts as evicted
// if that was the last that happened to it in live state. The key is the caller's.
func (s *Candidates) Next() (_ Event, found bool, err error) {
	if !s.begun {
		s.begun, err = true, s.narrow()
	}
	if err == nil && s.isPassed(s.nextChanged) {
		s.nextChanged, err = s.findChanged()
	}
	if err == nil && s.isPassed(s.nextSearched) {
		s.nextSearched, err = s.findSearched()
	}
	for len(s.owners) > 0 && s.isPassed(s.owners[0]) {
		s.owners = s.owners[1:]
	}
	ahead := append([][]byte{s.nextChanged, s.nextSearched}, s.owners[:min(1, len(s.owners))]...)
	if ahead = slices.DeleteFunc(ahead, s.isPassed); len(ahead) == 0 || err != nil {
		return Event{}, false, err
	}
	key := slices.MinFunc(ahead, bytes.Compare)
	s.from = kv.JustAfter(nil, key)
	evicted, err := s.endsEvicted(key)
	return Event{Ledger: s.pass.Until, Key: bytes.Clone(key), Evicted: evicted}, err == nil, err
}

func (s *Candidates) isPassed(key []byte) bool { return key == nil || bytes.Compare(key, s.from) < 0 }

// findChanged returns the next key that has a record, or nil.
func (s *Candidates) findChanged() (least []byte, err error) {
	for ; len(s.places) > 0; s.places = s.places[1:] {
		place := s.places[0]
		from := place
		if bytes.HasPrefix(s.from, place) {
			from = s.from
		} else if s.isPassed(place) {
			continue
		}
		for _, space := range spacesOf(place) {
			c, err := s.changed.first(space.Key(from), kv.PrefixEnd(space.Key(place)))
			if err != nil {
				return nil, err
			}
			if c != nil && (least == nil || bytes.Compare(c.spaced[1:], least) < 0) {
				least = bytes.Clone(c.spaced[1:])
			}
		}
		if least != nil {
			break
		}
	}
	return least, nil
}

// findSearched returns the next key at which the search for owners stops, or nil.
func (s *Candidates) findSearched() ([]byte, error) {
	p := &s.pass
	for passed := 1; p.unowned == nil || len(p.unowned) > 0; passed++ {
		left := len(p.unowned)
		key, entry, err := s.search.next()
		if key != nil && left > 0 {
			err = p.claimFor(key, entry)
		}
		if key == nil || err != nil || left == 0 || len(p.unowned) < left || passed == searchStride {
			return bytes.Clone(key), err
		}
	}
	return nil, nil
}

// endsEvicted answers only for a temporary entry or a TTL. An evicted persistent one shows in the hot archive.
func (s *Candidates) endsEvicted(key []byte) (evicted bool, err error) {
	if !ledgerkey.IsTemporary(key) && ledgerkey.Type(key) != xdr.LedgerEntryTypeTtl {
		return false, nil
	}
	if entry, err := s.pass.history.Get(s.pass.Until, kv.Live, key); entry != nil || err != nil {
		return false, err
	}
	for since := s.pass.Since; ; {
		c, found, err := s.pass.history.nextChange(kv.Live.Key(key), since, s.pass.Until)
		if !found {
			return evicted, err
		}
		since, evicted = c.ledger, c.evicted
	}
}
