package query

import (
	"bytes"
	"iter"
	"math"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/lowest"
	"github.com/ledgerstore/ledgerstore/store"
)

// sortBatch is how many keys one pass over some contracts puts in order.
const sortBatch = 1 << 15

// soonest yields the live entries that expire within the listing's time, the soonest first.
func (l listing) soonest() iter.Seq2[store.RawItem, error] {
	now := l.source.Snapshot.Sequence()
	filter := store.ExpiryFilter{From: now, Until: now + min(l.query.Within.Ledgers, math.MaxUint32-now), Passed: l.passed}
	if l.query.Cursor != nil {
		if ledger, keyHash := l.query.Cursor.split(); ledger >= now {
			filter.From, filter.After = ledger, new(xdr.Hash(keyHash))
		}
	}
	return l.source.Snapshot.ScanByExpiry(filter)
}

// soonestOf yields the wanted ones of some items: the archived ones, and then the others by their last ledger.
// To bound its memory, it reads the items once for each batch of that many.
func (l listing) soonestOf(items iter.Seq2[store.RawItem, error], batch int) iter.Seq2[store.RawItem, error] {
	return func(yield func(store.RawItem, error) bool) {
		for after := l.query.Cursor; ; {
			keys, err := l.firstKeys(items, after, batch)
			if err != nil {
				yield(store.RawItem{}, err)
				return
			}
			for _, next := range keys {
				if item, err := l.source.Snapshot.LookupRaw(next.key); !yield(item, err) || err != nil {
					return
				}
			}
			if len(keys) < batch {
				return
			}
			after = keys[len(keys)-1].cursor
		}
	}
}

// A rankedKey is a key with its cursor, which sorts as the listing does.
type rankedKey struct{ cursor, key []byte }

// firstKeys returns, in order, the first n wanted keys behind a cursor.
func (l listing) firstKeys(items iter.Seq2[store.RawItem, error], after Cursor, n int) ([]rankedKey, error) {
	first := lowest.New(n, func(a, b rankedKey) int { return bytes.Compare(a.cursor, b.cursor) })
	for item, err := range items {
		if err == nil {
			err = l.passed(item.Entry)
		}
		if err != nil {
			return nil, err
		}
		if !l.wants(item) {
			continue
		}
		key, err := ledgerkey.AppendRawKey(nil, item.Entry)
		if err != nil {
			return nil, err
		}
		if cursor := l.query.cursorAfter(key, item); bytes.Compare(cursor, after) > 0 {
			first.Add(rankedKey{cursor, key})
		}
	}
	return first.Sorted(), nil
}
