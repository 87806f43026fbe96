package store

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// Backup copies the last committed ledger and the last checkpoint into a new store in dir, durably on return, and
// returns the ledger's number. Ledgers may close meanwhile.
//
// The copy shares no file with the store and is rebuilt from rehashed buckets, indexes included. The history and the
// node's own records are checked as they are copied, so damage is never copied. dir must be new or empty, or hold an
// interrupted backup, and must not be inside a store. If it holds a sound copy of this very ledger already, there is
// nothing to do. Anything else gives fs.ErrExist.
func (s *Store) Backup(ctx context.Context, dir string) (ledger uint32, err error) {
	err = s.pinned(ctx, func(ctx context.Context, h *head) error {
		ledger = h.Ledger()
		// This comes first, since later ledgers overwrite it.
		meta, err := s.dir.ReadMeta(h.Last.Hash)
		if err = cmp.Or(err, s.checkOutside(dir)); err != nil {
			return err
		}
		options := Options{FS: s.options.FS, Memory: max(s.options.Memory/4, minMemory), Progress: s.reporter.send, Logger: s.options.Logger}
		copied, err := lock(dir, &options, storedir.Backup)
		if err != nil {
			return err
		}
		if copied.dir.Unfinished == storedir.None {
			return cmp.Or(copied.dir.Close(), checkCopy(ctx, dir, options, h))
		}
		err = s.copyTo(ctx, copied, h, meta)
		return cmp.Or(err, copied.dir.Close())
	})
	if err != nil {
		return 0, fmt.Errorf("backing up to %s: %w", dir, err)
	}
	return ledger, nil
}

// checkOutside keeps a backup out of every store, but lets dir be one itself, as an earlier backup is.
func (s *Store) checkOutside(dir string) error {
	_, resolved, err := s.options.resolve(dir)
	if err == nil && resolved == s.dir.Path {
		err = fault.New(fs.ErrExist, "that is the store itself; choose a directory outside it")
	}
	for _, path := range []string{resolved, dir} {
		err = cmp.Or(err, storedir.CheckOutside(s.options.FS, filepath.Join(path, ".."), s.dir.Path))
	}
	return err
}

// checkCopy accepts the store in dir if it has all that a backup of h would.
func checkCopy(ctx context.Context, dir string, options Options, h *head) error {
	options.ReadOnly = true
	other, err := Open(dir, &options)
	if err != nil {
		return err
	}
	if has := other.head; has.Last.Hash != h.Last.Hash || has.Records != h.Records || has.history().Oldest() > h.history().Oldest() {
		err = fault.New(fs.ErrExist, "%s holds a store already, at ledger %d, and it is never overwritten; choose a new or empty directory", dir, has.Ledger())
	} else {
		_, err = other.Verify(ctx)
	}
	return cmp.Or(err, other.Close())
}

func (s *Store) copyTo(ctx context.Context, to *site, h *head, meta []byte) error {
	b, err := to.newBuilder(storedir.Backup)
	if err != nil {
		return err
	}
	if _, err := h.history().Verify(ctx); err != nil {
		return b.abandon(err)
	}
	progress := s.startStep(ctx, "copying buckets", s.sizeOf(hashesOf(h.namedFiles())))
	built, err := b.build(ctx, h.spare(0), h.checkpoint, history.Salvage{History: h.history()}, func(ctx context.Context, hash xdr.Hash) error {
		bucket, err := s.buckets.Get(hash)
		if err != nil {
			return err
		}
		defer progress.advance(bucket.Size())
		return b.copyBucket(ctx, bucket, bucket.Compressed())
	})
	if err != nil {
		return err
	}
	err = cmp.Or(b.settle(built), b.detach(), s.dir.CopyChain(to.dir))
	if err == nil && meta != nil {
		err = cmp.Or(to.dir.WriteMeta(xdr.Hash{}, h.Last.Hash, meta), to.dir.SyncMeta())
	}
	if err != nil {
		return err
	}
	return to.dir.Finish()
}
