package writer

// Upkeep changes a store between its ledgers. Each step takes the turn, and leaves a new version of the same ledger.

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// amend commits a batch, which may be nil, with an edit of the manifest, and shows both to readers.
func (w *Writer) amend(batch *pebble.Batch, edit func(*version.Version)) error {
	next := w.current.Successor()
	edit(next)
	if err := w.storage.Save(batch, next, 0); err != nil {
		return err
	}
	readersCare := next.History != w.current.History || next.Indexes.Whole() != w.current.Indexes.Whole()
	if w.install(next); readersCare {
		w.announce(next.Ledger(), 0)
	}
	return nil
}

// SetRecord durably writes one of the node's records, or deletes it if value is nil.
func (w *Writer) SetRecord(key, value []byte) error {
	if err := overlay.CheckRecord(key, value); err != nil {
		return err
	}
	return w.writing(context.Background(), func(context.Context) error {
		before, err := overlay.CommittedRecord(w.current.View, key)
		if err != nil {
			return err
		}
		batch := w.storage.DB.Pebble.NewBatch()
		defer batch.Close()
		if value == nil {
			err = batch.Delete(kv.Record.Key(key), nil)
		} else {
			err = batch.Set(kv.Record.Key(key), value, nil)
		}
		if err != nil {
			return err
		}
		return w.amend(batch, func(v *version.Version) { v.Records.Replace(key, before, value) })
	})
}

// SetRetention stores a wider window at once, and leaves a narrower one to the next commit.
func (w *Writer) SetRetention(keep history.Retention, trim bool) error {
	return w.writing(context.Background(), func(context.Context) error {
		past := w.current.Past()
		stored := past.Keep()
		if keep.Covers(stored) {
			if w.narrowed = nil; keep == stored {
				return nil
			}
			return w.amend(nil, func(v *version.Version) { v.History = past.Keeping(keep).State })
		}
		if !trim && keep != (history.Retention{}) {
			if count, err := past.Outside(keep); err != nil {
				return err
			} else if count > 0 {
				return fault.New(fault.ErrWouldTrim, "a window of %v would drop %d of the stored ledgers, which the setting %v keeps; nothing was changed", keep, count, stored)
			}
		}
		w.narrowed = &keep
		return nil
	})
}

// AddIndex builds an index in durable steps, between which ledgers may close.
func (w *Writer) AddIndex(ctx context.Context, kind index.Kind) (err error) {
	var build *version.IndexBuild
	for whole := false; !whole && err == nil; {
		err = w.writing(ctx, func(context.Context) error {
			records := w.current.Indexes
			switch whole = records.Whole().Has(kind); {
			case whole:
				return nil
			case build == nil:
				build = w.storage.StartIndex(ctx, kind)
			case !records.Kept().Has(kind):
				return fault.New(fault.ErrNoIndex, "it was dropped meanwhile")
			}
			return build.Step(w.current.View, records.Next(kind), func(terms *pebble.Batch, next []byte) error {
				whole = next == nil
				return w.amend(terms, func(v *version.Version) { v.Indexes = records.With(kind, next) })
			})
		})
	}
	if err == nil && build != nil {
		err = w.whileOpen(ctx, func(context.Context) error { return w.storage.DB.Flush() }) // so that its size shows
	}
	if err != nil {
		return fmt.Errorf("adding the index %s: %w", kind, err)
	}
	return nil
}

// DropIndex removes an index, whole or not.
func (w *Writer) DropIndex(ctx context.Context, kind index.Kind) error {
	return w.writing(ctx, func(context.Context) error {
		if !w.current.Indexes.Kept().Has(kind) {
			return nil
		}
		batch, start := w.storage.DB.Pebble.NewBatch(), kv.Index.Key(kind.Prefix())
		defer batch.Close()
		if err := batch.DeleteRange(start, kv.PrefixEnd(start), nil); err != nil {
			return err
		}
		if err := w.amend(batch, func(v *version.Version) { v.Indexes = v.Indexes.Without(kind) }); err != nil {
			return err
		}
		return w.storage.DB.Flush() // a range deletion slows reads while it is in the memtable
	})
}

// FinishMerges waits for the pending merges, and makes their results durable.
func (w *Writer) FinishMerges(ctx context.Context) error {
	if w.storage.ReadOnly {
		return version.ErrReadOnly
	}
	return w.Reading(ctx, func(ctx context.Context, v *version.Version) error {
		progress.Start(ctx, "finishing merges", 0)
		return cmp.Or(v.Running.Finish(ctx), w.storage.SaveMerges(v))
	})
}

// CompressFiles rewrites the bucket files in Snappy's framed format.
func (w *Writer) CompressFiles(ctx context.Context) error {
	return w.Reading(ctx, func(ctx context.Context, v *version.Version) error {
		s := w.storage
		meter := progress.Start(ctx, "compressing buckets", s.SizeOf(version.HashesOf(s.FilesOf(v))...))
		return s.EachFile(s.FilesOf(v), func(b *buckets.Bucket) error {
			defer meter.Advance(b.Size())
			return s.Files.Compress(ctx, b)
		})
	})
}

// CompactPebble deletes the files that nothing needs, and rewrites Pebble into its last level.
func (w *Writer) CompactPebble(ctx context.Context) error {
	// A view keeps old values and old tables alive, so the current version gets a new one on either side.
	renew := func(context.Context) error {
		defer w.storage.Files.Wait()
		w.install(w.current.Successor())
		return w.sweep()
	}
	return w.whileOpen(ctx, func(ctx context.Context) error {
		if err := w.writing(ctx, renew); err != nil {
			return err
		}
		progress.Start(ctx, "compacting Pebble", 0)
		if err := w.storage.DB.Compact(ctx); err != nil {
			return err
		}
		return cmp.Or(w.writing(ctx, renew), w.storage.DB.WaitForDeletions(ctx))
	})
}
