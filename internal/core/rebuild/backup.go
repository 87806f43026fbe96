package rebuild

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// Backup copies a version of an open store into a new store at a path.
func Backup(ctx context.Context, from *version.Storage, v *version.Version, path string) error {
	// This comes first, since later ledgers overwrite it.
	meta, err := from.ReadMeta(v.Last.Hash)
	if err = cmp.Or(err, checkOutside(from.Directory, path)); err != nil {
		return err
	}
	options := version.Options{FS: from.FS, Memory: max(budget.Backup.Of(from.Memory), budget.Least), Logger: from.Logger}
	to, err := version.Lock(path, options, storedir.Backup)
	if err != nil {
		return err
	}
	if to.Unfinished == storedir.None {
		to.ReadOnly = true
		return cmp.Or(checkCopy(ctx, to, v), to.Close())
	}
	return cmp.Or(copyVersion(ctx, from, v, meta, to), to.Close())
}

// checkOutside keeps a backup out of every store, but lets path be one itself, as an earlier backup is.
func checkOutside(own *version.Directory, path string) error {
	resolved, err := own.Resolve(path)
	if err == nil && resolved == own.Path {
		err = fault.New(fs.ErrExist, "that is the store itself; choose a directory outside it")
	}
	for _, route := range []string{resolved, path} {
		err = cmp.Or(err, storedir.CheckOutside(own.FS, filepath.Join(route, ".."), own.Path))
	}
	return err
}

// checkCopy accepts the store in a directory if it has all that a backup of v would.
func checkCopy(ctx context.Context, dir *version.Directory, v *version.Version) error {
	s, has, err := dir.Load()
	if err != nil {
		return err
	}
	sameSettings := has.Indexes.Kept() == v.Indexes.Kept() && has.Past().Keep() == v.Past().Keep()
	if !sameSettings || has.Last.Hash != v.Last.Hash || has.Records != v.Records || has.Past().Oldest() > v.Past().Oldest() {
		err = fault.New(fs.ErrExist, "%s holds a store already, at ledger %d, and it is never overwritten; choose a new or empty directory", dir.Path, has.Ledger())
	} else {
		_, err = s.Verify(ctx, has)
	}
	return cmp.Or(err, s.Detach())
}

func copyVersion(ctx context.Context, from *version.Storage, v *version.Version, meta []byte, to *version.Directory) error {
	if _, err := v.Past().Verify(ctx); err != nil {
		return err
	}
	meter := progress.Start(ctx, "copying buckets", from.SizeOf(version.HashesOf(v.NamedFiles())...))
	s, _, err := plan{
		job: storedir.Backup, ledger: v.Spare(0), checkpoint: v.Checkpoint, old: history.Salvage{History: v.Past()},
		fetch: eachBucket(func(ctx context.Context, s *version.Storage, hash xdr.Hash) error {
			bucket, err := from.Files.Get(hash)
			if err != nil {
				return err
			}
			defer meter.Advance(bucket.Size())
			return copyBucket(ctx, s, bucket, bucket.Compressed())
		}),
		beforeSwitch: func(s *version.Storage, copied *version.Version) error {
			err := from.CopyChain(to.Dir)
			if err == nil && meta != nil {
				err = to.WriteMeta(xdr.Hash{}, v.Last.Hash, meta)
			}
			return cmp.Or(err, s.Settle(copied))
		},
	}.run(ctx, to)
	if err != nil {
		return err
	}
	return s.Detach()
}
