package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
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
)

// IndexStats describe one of a store's indexes.
type IndexStats struct {
	Index Index
	// Ready is false while the index is being built, or if that was interrupted. Reads do not use it until then.
	Ready bool
	// Bytes estimates its size in Pebble's tables, which leaves out the most recent writes.
	Bytes int64
}

// Indexes lists the store's indexes, in the order of their constants.
func (s *Store) Indexes() (stats []IndexStats, err error) {
	err = s.pinned(context.Background(), func(_ context.Context, h *head) error {
		for kind := range h.Indexes.Kept().All() {
			start := kv.Index.Key(kind.Prefix())
			size, err := s.db.DiskUsage(start, kv.PrefixEnd(start))
			if err != nil {
				return err
			}
			stats = append(stats, IndexStats{Index: Index(kind.String()), Ready: h.Indexes.Whole().Has(kind), Bytes: size})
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
	var progress *indexMeter
	for whole := false; !whole && err == nil; {
		err = s.writing(ctx, func(context.Context) (err error) {
			records := s.head.Indexes
			switch whole = records.Whole().Has(kind); {
			case whole:
				return nil
			case progress == nil:
				progress = s.startIndexing(ctx, kind)
			case !records.Kept().Has(kind):
				return fault.New(ErrNoIndex, "it was dropped meanwhile")
			}
			return s.indexStep(s.head.view, kind, records.Next(kind), progress, func(batch *pebble.Batch, next []byte) error {
				whole = next == nil
				return s.recordIndexes(batch, records.With(kind, next))
			})
		})
	}
	if err == nil && progress != nil {
		err = s.during(ctx, func(context.Context) error { return s.db.Flush() }) // so that Indexes has its size
	}
	if err != nil {
		return fmt.Errorf("adding the index %s: %w", kind, err)
	}
	return nil
}

// DropIndex removes an index, whole or not, durably on return. It does nothing if the store lacks that index.
// Open snapshots and an open ledger go on using it. Its disk space comes back as Pebble compacts.
func (s *Store) DropIndex(ctx context.Context, name Index) error {
	kind, err := index.Parse(string(name))
	if err != nil {
		return err
	}
	return s.writing(ctx, func(context.Context) error {
		if !s.head.Indexes.Kept().Has(kind) {
			return nil
		}
		batch, start := s.db.Pebble.NewBatch(), kv.Index.Key(kind.Prefix())
		defer batch.Close()
		if err := batch.DeleteRange(start, kv.PrefixEnd(start), nil); err != nil {
			return err
		}
		if err := s.recordIndexes(batch, s.head.Indexes.Without(kind)); err != nil {
			return err
		}
		return s.db.Flush() // a range deletion slows reads while it is in the memtable
	})
}

// recordIndexes commits a batch with the records of the indexes that it leaves, and shows both to readers.
func (s *Store) recordIndexes(batch *pebble.Batch, records index.Records) error {
	next := *s.head
	next.Manifest = new(*next.Manifest)
	next.Indexes = records
	if err := s.saveHead(batch, &next, 0); err != nil {
		return s.latch.Trip(err)
	}
	s.publish(&next)
	return nil
}

// indexRecords returns the records of a store that has no entries yet, so its indexes are whole.
func indexRecords(names []Index) (records index.Records, err error) {
	for _, name := range names {
		kind, unknown := index.Parse(string(name))
		records, err = records.With(kind, nil), errors.Join(err, unknown)
	}
	return records, err
}
