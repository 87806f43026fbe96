package query

import (
	"bytes"
	"iter"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/store"
)

// sortBatch is how many keys one pass over some contracts puts in order. Twice as many are in memory at most.
const sortBatch = 1 << 15

// A placedKey is a key with its cursor. Cursors sort as their listing does.
type placedKey struct{ place, key []byte }

// soonestOfContracts yields the wanted entries of a listing's contracts: the archived ones, and then the others by
// their last ledger. To bound its memory, it reads the contracts once for each batch of that many entries.
func soonestOfContracts(snapshot *store.Snapshot, listing Listing, wants func(store.RawItem) bool, batch int) (iter.Seq2[store.RawItem, error], error) {
	if err := listing.checkPlace(soonestCursorSize); err != nil {
		return nil, err
	}
	items, err := contractItems(snapshot, listing.Expiry.Contracts, nil, listing.Passed)
	if err != nil {
		return nil, err
	}
	return func(yield func(store.RawItem, error) bool) {
		for rest := listing; ; {
			keys, err := rest.firstKeys(items, wants, batch)
			if err != nil {
				yield(store.RawItem{}, err)
				return
			}
			for _, next := range keys {
				if item, err := snapshot.LookupRaw(next.key); !yield(item, err) || err != nil {
					return
				}
			}
			if len(keys) < batch {
				return
			}
			rest.Place = keys[len(keys)-1].place
		}
	}, nil
}

// firstKeys returns, in order, the first n wanted keys behind the listing's place.
func (l Listing) firstKeys(items iter.Seq2[store.RawItem, error], wants func(store.RawItem) bool, n int) (keys []placedKey, _ error) {
	trim := func() {
		slices.SortFunc(keys, func(a, b placedKey) int { return bytes.Compare(a.place, b.place) })
		keys = keys[:min(len(keys), n)]
	}
	for item, err := range items {
		if err == nil {
			err = l.Passed(item.Entry)
		}
		if err != nil {
			return nil, err
		}
		if !wants(item) {
			continue
		}
		key, err := ledgerkey.AppendRawKey(nil, item.Entry)
		if err != nil {
			return nil, err
		}
		if place := l.cursorAfter(key, item); bytes.Compare(place, l.Place) > 0 {
			keys = append(keys, placedKey{place, key})
		}
		if len(keys) == 2*n {
			trim()
		}
	}
	trim()
	return keys, nil
}
