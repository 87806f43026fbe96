package store

import (
	"cmp"
	"context"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// CompactOptions are the settings of [Store.Compact].
type CompactOptions struct {
	// Compress rewrites the bucket files in Snappy's framed format. Files of later merges are plain again.
	Compress bool
}

// Stats describe a store at one moment.
type Stats struct {
	// BucketBytes and PebbleBytes are the sizes of the files on disk.
	BucketBytes, PebbleBytes int64
	// Merges is the number that are running in the background.
	Merges int
}

// CompactStats are a store's [Stats] on either side of [Store.Compact].
type CompactStats struct{ Before, After Stats }

// Stats measures the store without reading its entries.
func (s *Store) Stats() (stats Stats, err error) {
	err = s.pinned(context.Background(), func(_ context.Context, h *head) (err error) {
		stats.Merges = h.lists.Merging()
		if stats.BucketBytes, err = disk.Size(s.options.FS, s.dir.Buckets()); err != nil {
			return err
		}
		stats.PebbleBytes, err = disk.Size(s.options.FS, s.dir.Pebble())
		return err
	})
	return stats, err
}

// Compact finishes the pending merges, deletes unneeded files and compacts Pebble, durably on return. No level and no
// hash changes, and ledgers may close meanwhile. A store can grow by it, since a finished merge's output is one more file.
func (s *Store) Compact(ctx context.Context, o CompactOptions) (stats CompactStats, err error) {
	if s.options.ReadOnly {
		return stats, errReadOnly
	}
	if stats.Before, err = s.Stats(); err != nil {
		return stats, err
	}
	if err = s.finishMerges(ctx); err == nil && o.Compress {
		err = s.pinned(ctx, s.compress)
	}
	if err == nil {
		err = s.during(ctx, s.compactPebble)
	}
	if err == nil {
		stats.After, err = s.Stats()
	}
	return stats, err
}

func (s *Store) finishMerges(ctx context.Context) error {
	return s.pinned(ctx, func(ctx context.Context, h *head) error {
		s.startStep(ctx, "finishing merges", 0)
		lists := h.lists
		return cmp.Or(lists.Finish(ctx), s.saveMerges(h))
	})
}

func (s *Store) compress(ctx context.Context, h *head) error {
	progress := s.startStep(ctx, "compressing buckets", s.sizeOf(hashesOf(s.allFilesOf(h))))
	return s.eachFile(s.allFilesOf(h), func(b *buckets.Bucket) error {
		defer progress.advance(b.Size())
		return s.buckets.Compress(ctx, b)
	})
}

func (s *Store) compactPebble(ctx context.Context) error {
	// A view keeps old versions and old tables alive, so the head gets a new one on either side.
	err := s.writing(ctx, func(context.Context) error {
		defer s.buckets.Wait()
		s.publish(new(*s.head))
		return s.sweep()
	})
	if err != nil {
		return err
	}
	s.startStep(ctx, "compacting Pebble", 0)
	if err := s.db.Compact(ctx); err != nil {
		return err
	}
	err = s.writing(ctx, func(context.Context) error {
		s.publish(new(*s.head))
		return nil
	})
	return cmp.Or(err, s.db.WaitForDeletions(ctx))
}
