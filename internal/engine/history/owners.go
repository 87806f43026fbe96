package history

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// A change of a TTL counts as one of its entry, its owner. A TTL's key is only a hash of its owner's key, so the
// owner is looked for in three places, the cheapest first: among the entries that changed too, in the index of expiry
// if there is one, and among all other contract data and code.

// claimKnown looks in the first two places. It adds the events of the owners that are wanted, and leaves the rest in unowned.
func (p *pass) claimKnown() error {
	p.unowned = map[string][]uint32{}
	for _, ttl := range p.ttls {
		p.unowned[string(ttl.Key)] = append(p.unowned[string(ttl.Key)], ttl.Ledger)
	}
	for _, event := range p.events {
		if len(p.unowned) == 0 || !ledgerkey.HasTTL(event.Key) {
			continue
		}
		entry, err := p.history.Get(event.Ledger-1, kv.Live, event.Key)
		if entry == nil && err == nil {
			entry, err = p.history.Get(event.Ledger, kv.Live, event.Key)
		}
		if entry != nil {
			err = p.claimFor(event.Key, entry)
		}
		if err != nil {
			return err
		}
	}
	// An owner's term is true of every ledger, even in an index that is not whole.
	terms := p.history.View.NewSeeker()
	defer terms.Close()
	for ttlKey := range p.unowned {
		owner, err := index.Owner(terms.First, ledgerkey.KeyHash([]byte(ttlKey)))
		if err = cmp.Or(err, p.step()); err != nil {
			return err
		}
		if owner != nil {
			if isUnder(owner, p.Prefixes) {
				p.claim(owner, ttlKey)
			}
			delete(p.unowned, ttlKey)
		}
	}
	return nil
}

func (p *pass) claimFor(key, entry []byte) error {
	ttlKey, err := ledgerkey.TTLOfEntry(entry)
	p.claim(key, string(ttlKey))
	return cmp.Or(err, p.step())
}

func (p *pass) claim(key []byte, ttlKey string) {
	for _, ledger := range p.unowned[ttlKey] {
		p.events = append(p.events, Event{Ledger: ledger, Key: bytes.Clone(key)})
	}
	delete(p.unowned, ttlKey)
}

// searchOwners walks the entries that have a TTL, as they were before a pass. One that the pass has no change of was
// the same all through it.
func (h History) searchOwners(q Question, from []byte) *scan.Walk {
	return &scan.Walk{Seeker: h.NewSeeker(q.Since), Range: scan.Range{Spaces: []kv.Space{kv.Live}, Prefixes: withTTL(q.Prefixes), From: from}}
}

func withTTL(prefixes [][]byte) [][]byte {
	return slices.DeleteFunc(slices.Clone(prefixes), func(prefix []byte) bool { return !ledgerkey.HasTTL(prefix) })
}

// claimRest looks among all contract data and code.
func (p *pass) claimRest() error {
	search := p.history.searchOwners(p.Question, nil)
	defer search.Close()
	for len(p.unowned) > 0 {
		if found, err := search.Next(); !found {
			return err
		}
		if err := p.claimFor(search.Key, search.Value); err != nil {
			return err
		}
	}
	return nil
}
