package store

import (
	"context"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// An Index makes one kind of question fast, at some cost in disk space and in the time to close a ledger.
// A store has none until [Store.AddIndex] or [Network] gives it one.
type Index string

// The indexes.
const (
	// IndexOffers serves [Snapshot.OrderBook] and [txn.Tx.OrderBook].
	IndexOffers Index = "offers"
	// IndexAssets serves a [Filter] with an Asset.
	IndexAssets Index = "assets"
	// IndexSigners serves a [Filter] with a Signer.
	IndexSigners Index = "signers"
	// IndexSponsors serves a [Filter] with a Sponsor.
	IndexSponsors Index = "sponsors"
	// IndexClaimants serves a [Filter] with a Claimant.
	IndexClaimants Index = "claimants"
	// IndexExpiry serves [Snapshot.ScanByExpiry].
	IndexExpiry Index = "expiry"
	// IndexBalances serves a [Filter] with Holders.
	IndexBalances Index = "balances"
	// IndexCode serves a [Filter] with a Wasm.
	IndexCode Index = "code"
)

// IndexStats describe one of a store's indexes.
type IndexStats struct {
	Index Index `json:"name"`
	// Ready is false while the index is being built, or if that was interrupted. Reads do not use it until then.
	Ready bool `json:"ready"`
	// Bytes estimates its size in Pebble's tables, which leaves out the most recent writes.
	Bytes int64 `json:"bytes"`
}

// Indexes lists the store's indexes, in the order of their constants.
func (s *Store) Indexes() (stats []IndexStats, err error) {
	err = s.writer().Reading(context.Background(), func(_ context.Context, v *version.Version) error {
		for kind := range v.Indexes.Kept().All() {
			start := kv.Index.Key(kind.Prefix())
			size, err := v.View.DB().DiskUsage(start, kv.PrefixEnd(start))
			if err != nil {
				return err
			}
			stats = append(stats, IndexStats{Index: Index(kind.String()), Ready: v.Indexes.Whole().Has(kind), Bytes: size})
		}
		return nil
	})
	return stats, err
}

// AddIndex builds an index, which is durable on return, and which every later commit keeps current. It does nothing if
// the store has that index. Snapshots and ledgers that begin after it returns use the index. An unknown name is an error.
//
// It works in small durable steps, and ledgers may close between them. If it is interrupted, the same call goes on from
// the last step. If DropIndex removes the index meanwhile, the error is ErrNoIndex.
func (s *Store) AddIndex(ctx context.Context, name Index) error {
	kind, err := index.Parse(string(name))
	if err != nil {
		return err
	}
	return s.writer().AddIndex(ctx, kind)
}

// DropIndex removes an index, whole or not, durably on return. It does nothing if the store lacks that index.
// Open snapshots and an open ledger go on using it. Its disk space comes back as Pebble compacts.
func (s *Store) DropIndex(ctx context.Context, name Index) error {
	kind, err := index.Parse(string(name))
	if err != nil {
		return err
	}
	return s.writer().DropIndex(ctx, kind)
}
