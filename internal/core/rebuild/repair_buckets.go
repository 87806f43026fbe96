package rebuild

// This file is the part of a repair that finds a sound file for each bucket.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

type soundFile struct {
	archive.Stream
	compressed bool
}

// mendBuckets makes sure that there is a sound file for each bucket that no merge can make again. It tries the archive
// for a merge's output too, since one that needed shadows cannot be made again once they are gone.
func (r *Repair) mendBuckets(ctx context.Context) (lost error) {
	if err := r.dir.Prepare(false); err != nil {
		return err
	}
	meter := progress.Start(ctx, "hashing buckets", 0)
	files, _ := r.last.Manifest.Lists.References()
	missing, err := r.obtain(ctx, files, meter)
	if err != nil {
		return err
	}
	for _, file := range files {
		if cause := missing[file]; cause != nil {
			lost = errors.Join(lost, r.explainLoss(&r.last.Manifest, file, cause))
		}
	}
	if lost != nil {
		return r.giveUp(lost)
	}
	// The last ledger does not need its checkpoints, and the next one comes soon.
	if missing, err = r.obtain(ctx, version.CheckpointFiles(r.checkpoint), meter); len(missing) == 0 {
		return err
	}
	for _, cause := range missing {
		if r.NoGap && r.Archive != nil && !errors.Is(cause, fs.ErrNotExist) {
			return cause // the archive may have it later
		}
	}
	r.checkpoint = r.checkpoint.Only(func(c *storedir.Spare) bool {
		files, _ := c.Manifest.Lists.References()
		whole := !slices.ContainsFunc(files, func(file bucketlist.Reference) bool { _, found := r.sound[file.Hash]; return !found })
		if !whole {
			r.dir.Logger.Warn("a bucket of a checkpoint is lost, so the store cannot publish that one or go back to it", "checkpoint", c.Manifest.Ledger())
		}
		return whole
	})
	return nil
}

// obtain finds or fetches a sound file for each bucket, and returns the reason for each that it cannot.
func (r *Repair) obtain(ctx context.Context, files []bucketlist.Reference, meter *progress.Meter) (map[bucketlist.Reference]error, error) {
	missing := map[bucketlist.Reference]error{}
	for _, file := range files {
		found, err := r.findSound(ctx, file.Hash, meter)
		if err != nil {
			return nil, err
		}
		if found {
			continue
		}
		cause := errors.New("no archive was given")
		if r.Archive != nil {
			cause = r.fetch(ctx, archive.Bucket(ctx, r.Archive, file.Hash, meter))
		}
		if cause == nil {
			r.Fetched = append(r.Fetched, file.Hash)
			_, err = r.findSound(ctx, file.Hash, meter)
		} else if err = context.Cause(ctx); errors.Is(cause, fault.ErrFailed) {
			err = cause
		} else {
			missing[file] = cause
		}
		if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// explainLoss describes a file that is not to be had. It returns nil if a merge can make it again.
func (r *Repair) explainLoss(m *storedir.Manifest, file bucketlist.Reference, cause error) error {
	loss := fmt.Errorf("%v: %s is missing or damaged, and %w", file.Place, r.bucketPath(file.Hash), cause)
	if !file.IsOutput() {
		return loss
	}
	needsShadows, err := m.Lists.NeedsShadows(r.protocolOf, m.Ledger(), file.Place)
	if err != nil || !needsShadows {
		return err
	}
	return fmt.Errorf("%w; its merge is from before protocol 12 and cannot run again, because its shadows are gone", loss)
}

// protocolOf reads a sound file's protocol. A file that is lost is reported by itself, so any answer will do for it.
func (r *Repair) protocolOf(hash xdr.Hash) (uint32, error) {
	file, found := r.sound[hash]
	if !found && hash != (xdr.Hash{}) {
		return protocol.NoShadows, nil
	}
	if !found {
		return 0, nil
	}
	records, err := file.Open()
	if err != nil {
		return 0, err
	}
	defer records.Close()
	return uint32(records.Metadata().LedgerVersion), nil
}

func (r *Repair) bucketPath(hash xdr.Hash) string {
	return r.dir.FS.PathJoin(r.dir.Buckets(), "bucket-"+hash.HexString()+".xdr")
}

// findSound looks for a file, plain or compressed, whose content has the given hash.
func (r *Repair) findSound(ctx context.Context, hash xdr.Hash, meter *progress.Meter) (bool, error) {
	if _, found := r.sound[hash]; found {
		return true, nil
	}
	for _, suffix := range []string{"", ".sz"} {
		path := r.bucketPath(hash) + suffix
		open := func() (io.ReadCloser, error) { return r.dir.FS.Open(path) }
		file := archive.NewStream(hash, path, open, meter)
		err := archive.WriteChecked(ctx, io.Discard, file)
		if err == nil {
			r.sound[hash] = soundFile{file, suffix != ""}
			return true, nil
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fault.ErrCorrupt) && !errors.Is(err, fault.ErrHashMismatch) {
			return false, err
		}
	}
	return false, nil
}

func (r *Repair) fetch(ctx context.Context, b archive.Stream) error {
	return disk.Replace(disk.NewLatch().Reporting(r.dir.FS), r.bucketPath(b.Hash()), func(w io.Writer) error { return archive.WriteChecked(ctx, w, b) })
}

// adopt has the catalog list a sound file. An output without one is left out, to be merged again.
func (r *Repair) adopt(ctx context.Context, s *version.Storage, hash xdr.Hash) error {
	file, found := r.sound[hash]
	if !found {
		return nil
	}
	return copyBucket(ctx, s, file, file.compressed)
}
