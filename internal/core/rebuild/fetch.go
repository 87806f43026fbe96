package rebuild

// This file gets an archive's buckets.

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
)

const (
	// diskPerFetched is the disk that a byte of an archive's gzip comes to take: as a bucket, in the output of its merge,
	// and in Pebble. docs/performance.md has the sizes that it comes from.
	diskPerFetched = 4
	sizingTime     = 5 * time.Second
)

// A sizer is an archive that can tell a file's length without sending it. Zero means that it does not know.
type sizer interface {
	Size(ctx context.Context, name string) int64
}

// fetch adds some of the archive's buckets to a storage, if its disk has room for them.
func (c Checkpoint) fetch(ctx context.Context, s *version.Storage, hashes []xdr.Hash) error {
	if len(hashes) == 0 {
		return nil
	}
	meter := progress.Start(ctx, "fetching buckets", 0)
	if err := c.checkRoom(ctx, s, hashes); err != nil {
		return err
	}
	return version.InParallel(ctx, hashes, func(ctx context.Context, hash xdr.Hash) error {
		_, err := s.Files.Add(ctx, archive.Bucket(ctx, c.Archive, hash, meter))
		if errors.Is(err, fault.ErrCorrupt) || errors.Is(err, fault.ErrHashMismatch) || errors.Is(err, fs.ErrNotExist) {
			err = fault.New(fault.ErrBadArchive, "%w", err)
		}
		return err
	})
}

func (c Checkpoint) checkRoom(ctx context.Context, s *version.Storage, hashes []xdr.Hash) error {
	files, canTell := c.Archive.(sizer)
	free := s.FreeBytes()
	if !canTell || free == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sizingTime)
	defer cancel()
	var download atomic.Int64
	_ = version.InParallel(ctx, hashes, func(ctx context.Context, hash xdr.Hash) error { // a file of unknown size counts for nothing
		download.Add(files.Size(ctx, archive.BucketPath(hash)))
		return nil
	})
	if need := download.Load() * diskPerFetched; need > *free {
		return fault.New(fault.ErrNoRoom, "the checkpoint needs about %s of disk for its download of %s, but %s has only %s free; nothing was downloaded",
			humanize.IBytes(uint64(need)), humanize.IBytes(uint64(download.Load())), s.Path, humanize.IBytes(uint64(*free)))
	}
	return nil
}
