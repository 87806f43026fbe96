package history

import (
	"bytes"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

const (
	// Beyond this many ledgers, walking a period's keys costs less than merging the ledgers' places.
	mostListedLedgers = 128
	// searchStride is how many entries a search for owners passes before it names one anyway, to show how far it is.
	searchStride = 256
)

// Candidates visits in key order the entries that may differ between a question's two ledgers. Those are the ones with a
// record in between, and the owners of the TTLs that have one. If those TTLs are not listed, any entry may be an owner.
//
// Each comes as an event of the second ledger, whose key is the caller's. It counts as evicted if that was the last that
// happened to it in live state.
func (h History) Candidates(q Question, visit func(Event) error) error {
	s := &candidates{
		pass: pass{history: h, Question: q}, from: q.From, places: q.Prefixes,
		changed: changedKeys{history: h, since: q.Since, until: q.Until}, search: h.searchOwners(q, q.From),
	}
	defer s.search.Close()
	s.pass.Prefixes = withTTL(q.Prefixes)
	if err := s.narrow(); err != nil {
		return err
	}
	for {
		event, err := s.next()
		if event.Key == nil || err != nil {
			return err
		}
		if err := visit(event); err != nil {
			return err
		}
	}
}

// candidates is one call of Candidates.
type candidates struct {
	pass    pass   // of the entries that have a TTL; its unowned is nil if the TTLs are not listed
	from    []byte // the least ordered key that may come next
	changed changedKeys
	places  [][]byte // where to look for records; those that are not finished
	owners  [][]byte // those that are known and yet to come, in order
	search  *scan.Walk
	// nextChanged and nextSearched are what those two have found ahead.
	nextChanged, nextSearched []byte
}

// narrow turns to the ledgers' places, if it can.
func (s *candidates) narrow() error {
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
	s.owners = kv.SortedSet(s.owners)
	return err
}

// next returns an event without a key at the end.
func (s *candidates) next() (_ Event, err error) {
	if s.isPassed(s.nextChanged) {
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
		return Event{}, err
	}
	key := slices.MinFunc(ahead, bytes.Compare)
	s.from = kv.JustAfter(nil, key)
	evicted, err := s.endsEvicted(key)
	return Event{Ledger: s.pass.Until, Key: bytes.Clone(key), Evicted: evicted}, err
}

func (s *candidates) isPassed(key []byte) bool { return key == nil || bytes.Compare(key, s.from) < 0 }

// findChanged returns the next key that has a record, or nil.
func (s *candidates) findChanged() (least []byte, err error) {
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
func (s *candidates) findSearched() ([]byte, error) {
	p := &s.pass
	for passed := 1; p.unowned == nil || len(p.unowned) > 0; passed++ {
		left := len(p.unowned)
		found, err := s.search.Next()
		if !found {
			return nil, err
		}
		if left > 0 {
			err = p.claimFor(s.search.Key, s.search.Value)
		}
		if err != nil || left == 0 || len(p.unowned) < left || passed == searchStride {
			return bytes.Clone(s.search.Key), err
		}
	}
	return nil, nil
}

// endsEvicted answers only for a temporary entry or a TTL. An evicted persistent one shows in the hot archive.
func (s *candidates) endsEvicted(key []byte) (evicted bool, err error) {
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
