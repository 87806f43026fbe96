package store

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// Backup copies the last committed ledger and the last checkpoint into a new store in dir, durably on return, and
// returns the ledger's number. Ledgers may close meanwhile.
//
// The copy shares no file with the store and is rebuilt from rehashed buckets, indexes included. The history and the
// node's own records are checked as they are copied, so damage is never copied. dir must be new or empty, or hold an
// interrupted backup; anything else gives fs.ErrExist.
func (s *Store) Backup(ctx context.Context, dir string) (ledger uint32, err error) {
	err = s.pinned(ctx, func(ctx context.Context, h *head) error {
		ledger = h.Ledger()
		if err := s.checkOutside(dir); err != nil {
			return err
		}
		options := Options{FS: s.options.FS, Memory: max(s.options.Memory/4, minMemory), Progress: s.reporter.send, Logger: s.options.Logger}
		copied, err := lock(dir, &options, storedir.Backup)
		if err != nil {
			return err
		}
		err = s.copyTo(ctx, copied, h)
		return cmp.Or(err, copied.dir.Close())
	})
	if err != nil {
		return 0, fmt.Errorf("backing up to %s: %w", dir, err)
	}
	return ledger, nil
}

// checkOutside keeps a backup out of the store's own directory, whose content the store may delete.
func (s *Store) checkOutside(dir string) error {
	_, dir, err := s.options.resolve(dir)
	if err != nil {
		return err
	}
	if path, err := filepath.Rel(s.dir.Path, dir); err == nil && filepath.IsLocal(path) {
		return fault.New(fs.ErrExist, "that is inside the store itself; choose a directory outside %s", s.dir.Path)
	}
	return nil
}

func (s *Store) copyTo(ctx context.Context, to *site, h *head) error {
	b, err := to.newBuilder(storedir.Backup)
	if err != nil {
		return err
	}
	progress := s.startStep(ctx, "copying buckets", s.sizeOf(hashesOf(h.namedFiles())))
	built, err := b.build(ctx, h.spare(0), h.checkpoint, h.view, func(ctx context.Context, hash xdr.Hash) error {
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
	return cmp.Or(b.settle(built), b.detach())
}
