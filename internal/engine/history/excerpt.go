package history

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// An Excerpt is some ledgers of a Tail. It answers as a History does, for those and for the ledger before them.
type Excerpt []*Step

// Close releases the ledgers.
func (e Excerpt) Close() {
	for _, s := range e {
		s.base.Unref()
	}
}

func (e Excerpt) step(ledger uint32) *Step { return e[ledger-e[0].header.Ledger()] }

// CloseTimeMs returns when one of its ledgers closed.
func (e Excerpt) CloseTimeMs(ledger uint32) (uint64, error) {
	return e.step(ledger).header.CloseTimeMs(), nil
}

// Get returns a copy of an entry as a ledger left it, or nil.
func (e Excerpt) Get(ledger uint32, space kv.Space, key []byte) ([]byte, error) {
	s := e.step(max(ledger, e[0].header.Ledger()))
	base := s.base
	if ledger < s.header.Ledger() {
		s = s.earlier
	}
	for ; s != nil; s = s.earlier {
		if writes, found := s.find(space, key); found {
			return bytes.Clone(writes[0].entry), nil
		}
	}
	return base.Get(nil, space, key)
}

// Events visits what History.Events would.
func (e Excerpt) Events(q Question, visit func(Event) error) error {
	owned := withTTL(q.Prefixes)
	for _, s := range e {
		events, err := s.events(q, owned)
		if err == nil {
			err = visitLedgers(events, s.header.Ledger(), visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// events returns them by key. owned are those of the question's prefixes whose entries have TTLs.
func (s *Step) events(q Question, owned [][]byte) (events []Event, err error) {
	var keys [][]byte
	if len(owned) > 0 {
		if keys, err = s.ownersOfTTLs(q, owned); err != nil {
			return nil, err
		}
	}
	for _, prefix := range q.Prefixes {
		for _, w := range slices.Concat(s.under(kv.Live, prefix), s.under(kv.Archived, prefix)) {
			keys = append(keys, w.key)
		}
	}
	for _, key := range kv.SortedSet(keys) {
		events = append(events, Event{Ledger: s.header.Ledger(), Key: key, Evicted: s.evicted[string(key)]})
	}
	return events, nil
}

var errAllOwned = errors.New("every owner is found")

// ownersOfTTLs returns the keys under the prefixes whose TTLs the step wrote. It looks in the same three places as a pass
// does, and all listeners share what it finds.
func (s *Step) ownersOfTTLs(q Question, prefixes [][]byte) (keys [][]byte, err error) {
	unknown, err := s.unknownOwners(q.TTLs)
	// The search can take long, so other listeners go on meanwhile.
	for i := 0; i < len(prefixes) && len(unknown) > 0 && err == nil; i++ {
		err = s.base.Each(kv.Live.Key(prefixes[i]), func(key, entry []byte) error {
			ttlKey, err := ledgerkey.TTLOfEntry(entry)
			if unknown[string(ttlKey)] {
				s.finding.Lock()
				defer s.finding.Unlock()
				s.owners[string(ttlKey)] = bytes.Clone(key[1:])
				if delete(unknown, string(ttlKey)); len(unknown) == 0 {
					return errAllOwned
				}
			}
			return cmp.Or(err, q.Proceed())
		})
	}
	if err != nil && !errors.Is(err, errAllOwned) {
		return nil, err
	}
	s.finding.Lock()
	defer s.finding.Unlock()
	for _, owner := range s.owners {
		if owner != nil && isUnder(owner, prefixes) {
			keys = append(keys, owner)
		}
	}
	return keys, nil
}

// unknownOwners returns the keys under some prefixes of the TTLs whose owners must be searched for.
func (s *Step) unknownOwners(prefixes [][]byte) (map[string]bool, error) {
	s.finding.Lock()
	defer s.finding.Unlock()
	if s.owners == nil {
		if err := s.findKnownOwners(); err != nil {
			s.owners = nil
			return nil, err
		}
	}
	unknown := map[string]bool{}
	for ttlKey, owner := range s.owners {
		if owner == nil && isUnder([]byte(ttlKey), prefixes) {
			unknown[ttlKey] = true
		}
	}
	return unknown, nil
}

func (s *Step) claim(key, entry []byte) error {
	ttlKey, err := ledgerkey.TTLOfEntry(entry)
	if _, written := s.owners[string(ttlKey)]; written {
		s.owners[string(ttlKey)] = key
	}
	return err
}

func (s *Step) findKnownOwners() error {
	s.owners = map[string][]byte{}
	for _, ttl := range s.under(kv.Live, ledgerkey.TypePrefix(xdr.LedgerEntryTypeTtl)) {
		s.owners[string(ttl.key)] = nil
	}
	for step := s; step != nil && len(s.owners) > 0; step = step.earlier {
		for _, w := range step.live {
			var err error
			if !ledgerkey.HasTTL(w.key) {
				continue
			}
			if w.entry == nil && step == s {
				w.entry, err = s.base.Get(nil, kv.Live, w.key) // one that is newer than the base is further down the chain
			}
			if w.entry != nil {
				err = s.claim(w.key, w.entry)
			}
			if err != nil {
				return err
			}
		}
	}
	terms := s.base.NewSeeker()
	defer terms.Close()
	for ttlKey, owner := range s.owners {
		if owner != nil {
			continue
		}
		owner, err := index.Owner(terms.First, ledgerkey.KeyHash([]byte(ttlKey)))
		if err != nil {
			return err
		}
		s.owners[ttlKey] = bytes.Clone(owner)
	}
	return nil
}
