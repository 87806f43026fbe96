package query

import (
	"bytes"
	"context"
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

// eachSoonest visits the wanted entries of the listing's contracts: the archived ones, and then the others by their last
// ledger. To bound its memory, it reads them all once for each batch of that many.
func (l listing) eachSoonest(ctx context.Context, batch int, visit func(store.RawItem) error) error {
	for after := l.query.Cursor; ; {
		keys, err := l.firstKeys(ctx, after, batch)
		for _, next := range keys {
			if err == nil {
				after, err = next.cursor, l.source.visitKey(ctx, next.key, visit)
			}
		}
		if err != nil || len(keys) < batch {
			return err
		}
	}
}

// A rankedKey is a key with its cursor, which sorts as the listing does.
type rankedKey struct{ cursor, key []byte }

// firstKeys returns, in order, the first n wanted keys behind a cursor.
func (l listing) firstKeys(ctx context.Context, after Cursor, n int) ([]rankedKey, error) {
	first := lowest.New(n, func(a, b rankedKey) int { return bytes.Compare(a.cursor, b.cursor) })
	err := l.source.eachNeeded(ctx, l.query.Contracts, nil, l.passed, func(item store.RawItem) error {
		if err := l.passed(item.Entry); err != nil || !l.wants(item) {
			return err
		}
		key, err := ledgerkey.AppendRawKey(nil, item.Entry)
		if cursor := l.query.cursorAfter(key, item); bytes.Compare(cursor, after) > 0 {
			first.Add(rankedKey{cursor, key})
		}
		return err
	})
	return first.Sorted(), err
}
