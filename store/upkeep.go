package store

import (
	"context"
	"fmt"
	"io"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/core/publish"
	"github.com/ledgerstore/ledgerstore/internal/core/rebuild"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
)

// Stats describe a store at one moment.
type Stats struct {
	// BucketBytes and PebbleBytes are the sizes of the files on disk.
	BucketBytes, PebbleBytes int64
	// Merges is the number that are running in the background.
	Merges int
}

// Stats measures the store without reading its entries.
func (s *Store) Stats() (stats Stats, err error) {
	storage := s.writer().Storage()
	err = s.writer().Reading(context.Background(), func(_ context.Context, v *version.Version) (err error) {
		stats.Merges = v.Running.Merging()
		if stats.BucketBytes, err = disk.Size(storage.FS, storage.Buckets()); err != nil {
			return err
		}
		stats.PebbleBytes, err = disk.Size(storage.FS, storage.Pebble())
		return err
	})
	return stats, err
}

// CompactOptions are the settings of [Store.Compact].
type CompactOptions struct {
	// Compress rewrites the plain bucket files in Snappy's framed format. Those of over 16 MiB are written so anyway,
	// unless an older release wrote them.
	Compress bool
}

// CompactStats are a store's [Stats] on either side of [Store.Compact].
type CompactStats struct{ Before, After Stats }

// Compact finishes the pending merges, deletes unneeded files and compacts Pebble, durably on return. No level and no
// hash changes, and ledgers may close meanwhile. A store can grow by it, since a finished merge's output is one more file.
func (s *Store) Compact(ctx context.Context, o CompactOptions) (stats CompactStats, err error) {
	if stats.Before, err = s.Stats(); err != nil {
		return stats, err
	}
	if err = s.writer().FinishMerges(ctx); err == nil && o.Compress {
		err = s.writer().CompressFiles(ctx)
	}
	if err == nil {
		err = s.writer().CompactPebble(ctx)
	}
	if err == nil {
		stats.After, err = s.Stats()
	}
	return stats, err
}

// VerifyStats say what [Store.Verify] has checked.
type VerifyStats struct {
	Ledger          uint32
	Buckets         int
	LiveEntries     int64
	ArchivedEntries int64
}

// Verify rehashes every bucket of the last committed ledger and of the last checkpoint, checks Pebble's tables, the
// stored headers, the history, the indexes and the node's own records, and compares Pebble's entries with the buckets'.
// Damage gives ErrCorrupt, which names each damaged bucket. It changes nothing, and ledgers may close meanwhile.
func (s *Store) Verify(ctx context.Context) (stats VerifyStats, err error) {
	err = s.writer().Reading(ctx, func(ctx context.Context, v *version.Version) error {
		checked, err := s.writer().Storage().Verify(ctx, v)
		stats = VerifyStats(checked)
		return err
	})
	return stats, err
}

// Backup copies the last committed ledger and the last checkpoint into a new store in dir, durably on return, and
// returns the ledger's number. Ledgers may close meanwhile.
//
// The copy shares no file with the store and is rebuilt from rehashed buckets, indexes included. The history and the
// node's own records are checked as they are copied, so damage is never copied. dir must be new or empty, or hold an
// interrupted backup, and must not be inside a store. If it holds a sound copy of this very ledger already, there is
// nothing to do. Anything else gives fs.ErrExist.
func (s *Store) Backup(ctx context.Context, dir string) (ledger uint32, err error) {
	err = s.writer().Reading(ctx, func(ctx context.Context, v *version.Version) error {
		ledger = v.Ledger()
		return rebuild.Backup(ctx, s.writer().Storage(), v, dir)
	})
	if err != nil {
		return 0, fmt.Errorf("backing up to %s: %w", dir, err)
	}
	return ledger, nil
}

// A WritableArchive is an [Archive] that takes new files.
type WritableArchive interface {
	Archive
	// Has reports whether a file exists.
	Has(ctx context.Context, name string) (bool, error)
	// Put stores what write gives as a file, whole or not at all, durably on return. It may call write again to retry.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
}

// Publish writes the store's last checkpoint to an archive and returns its number. The store may be at any later ledger.
// It writes the buckets that the archive lacks, then the headers, and the state files last, so a reader never finds
// half a checkpoint. It writes no transactions. Ledgers may close meanwhile.
// An archive holds the outputs of the merges from before protocol 12, so Publish runs those that are not at hand.
//
// A checkpoint that is suspect gives ErrSuspect. The archive must be empty or hold this very chain. Its headers show that if its newest ledger is a checkpoint that the
// store has passed, or if they reach the one to publish. Any other archive gives ErrHashMismatch, and is left as it is.
func (s *Store) Publish(ctx context.Context, to WritableArchive) (ledger uint32, err error) {
	err = s.writer().Reading(ctx, func(ctx context.Context, v *version.Version) error {
		ledger, err = publish.Checkpoint(ctx, s.writer().Storage(), v, v.Ledger(), to)
		return err
	})
	return ledger, err
}
