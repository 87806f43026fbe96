package scan

import (
	"bytes"
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// An ExpiryFilter is store.ExpiryFilter, which describes the fields and converts to it.
type ExpiryFilter struct {
	From, Until uint32
	After       *xdr.Hash
	Passed      func(xdr.LedgerEntryView) error
}

// ByExpiry yields what convert makes of the contract data and code of live state, by their last ledger and then by the
// hash of their key. The state must not change. A TTL entry that has no owner is left out.
func ByExpiry[T any](source Source, f ExpiryFilter, convert func(Item) T) iter.Seq2[T, error] {
	ttls := termSearch{
		kind: index.Expiry, sources: [][]byte{ledgerkey.TypePrefix(xdr.LedgerEntryTypeTtl)},
		from: index.TTLsOf(f.From), end: kv.PrefixEnd(index.TTLsOf(f.Until)), passed: f.Passed,
	}
	if f.After != nil {
		ttls.from = kv.JustAfter(nil, append(ttls.from, ledgerkey.TTL(*f.After)...))
	}
	return func(yield func(T, error) bool) {
		state := source.Open()
		defer state.Close()
		owned := searched(source.Open, ttls, func(terms [][]byte) ([]Item, error) { return findOwners(source.Open, terms, f.Passed) })
		if source.Indexes.Has(index.Expiry) {
			owned = indexedOwners(source.Open, state, ttls)
		}
		for item, err := range owned {
			if err == nil && item.Key == nil {
				continue
			}
			if err == nil {
				item.Entry, err = enterAndGet(state, index.Expiry, item.Key)
			}
			if item.Status = Live; item.LiveUntil < state.Sequence() {
				item.Status = Expired
			}
			if !yield(convert(item), err) || err != nil {
				return
			}
		}
	}
}

// indexedOwners yields the last ledger of each TTL, with its owner's key if it has one. It finds those in a second
// state, so that each of the two keeps its place.
func indexedOwners(open func() State, owners State, ttls termSearch) iter.Seq2[Item, error] {
	terms := Range{Spaces: []kv.Space{kv.Index}, Prefixes: [][]byte{index.TTLs()}, From: ttls.from, End: ttls.end}
	return Each(open, terms, func(_ State, term Record) (Item, error) {
		liveUntil, keyHash := index.SplitTTL(term.Key)
		owner, err := index.Owner(owners.First, keyHash)
		return Item{Key: bytes.Clone(owner), LiveUntil: liveUntil}, err
	})
}

// findOwners is indexedOwners for a batch of TTLs, without the index. It reads all contract data and code.
func findOwners(open func() State, terms [][]byte, passed func(xdr.LedgerEntryView) error) ([]Item, error) {
	items, places := make([]Item, len(terms)), make(map[xdr.Hash]int, len(terms))
	for i, term := range terms {
		liveUntil, keyHash := index.SplitTTL(term)
		items[i].LiveUntil, places[keyHash] = liveUntil, i
	}
	withTTL := [][]byte{ledgerkey.TypePrefix(xdr.LedgerEntryTypeContractData), ledgerkey.TypePrefix(xdr.LedgerEntryTypeContractCode)}
	return items, eachLive(open, withTTL, passed, func(r Record) error {
		ttlKey, err := ledgerkey.TTLOfEntry(r.Value)
		if i, wanted := places[ledgerkey.KeyHash(ttlKey)]; wanted {
			items[i].Key = bytes.Clone(r.Key)
		}
		return err
	})
}
