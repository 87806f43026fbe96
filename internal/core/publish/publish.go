// Package publish writes a store's last checkpoint to a history archive.
package publish

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
)

// An Archive is a store.WritableArchive.
type Archive interface {
	archive.Files
	Has(ctx context.Context, name string) (bool, error)
	Put(ctx context.Context, name string, write func(io.Writer) error) error
}

// Checkpoint writes the newest checkpoint of a version that is not past a ledger, and returns its number.
func Checkpoint(ctx context.Context, s *version.Storage, last *version.Version, upTo uint32, to Archive) (uint32, error) {
	chosen := last.Checkpoint.UpTo(upTo)
	if chosen == nil {
		return 0, fault.New(fault.ErrNoCheckpoint, "ledger %d is not a checkpoint, and the store has kept none; the next one is ledger %d",
			last.Ledger(), archive.Checkpoint(last.Ledger()+1))
	}
	v := version.New(&chosen.Manifest, chosen.Headers, nil)
	if err := last.Trust.Err(); err != nil && v.Ledger() > last.Trust.Confirmed {
		return 0, fmt.Errorf("cannot publish checkpoint %d: %w", v.Ledger(), err)
	}
	return v.Ledger(), publication{storage: s, checkpoint: v, last: last, unstored: map[xdr.Hash]mergeWriter{}}.put(ctx, to)
}

// A publication is a checkpoint on its way to an archive.
type publication struct {
	storage    *version.Storage
	checkpoint *version.Version
	last       *version.Version // whose files, and whose merges' outputs, stay on disk meanwhile
	// unstored are the outputs of merges that are not on disk.
	unstored map[xdr.Hash]mergeWriter
}

func (p publication) put(ctx context.Context, to Archive) error {
	v, ledger := p.checkpoint, p.checkpoint.Ledger()
	newest, err := newestOf(ctx, to, v)
	if err != nil {
		return err
	}
	// An archive that is ahead of a queued checkpoint is tied to the store by a later one.
	tie := v
	if later := p.last.Checkpoint.UpTo(newest); later != nil && later.Manifest.Ledger() > ledger {
		tie = version.New(&later.Manifest, later.Headers, nil)
	}
	if err := cmp.Or(checkState(ctx, to, v), checkChain(ctx, p.storage.Directory, to, tie, newest)); err != nil {
		return err
	}
	state := archive.State{Ledger: ledger, Passphrase: v.Passphrase}
	if state.Lists, err = p.lists(ctx); err != nil {
		return err
	}
	files, _ := state.Lists.References()
	if err := p.putBuckets(ctx, to, version.HashesOf(files)); err != nil {
		return err
	}
	if err := to.Put(ctx, archive.HeadersPath(ledger), func(w io.Writer) error { return archive.WriteHeaders(w, v.HeaderChain) }); err != nil {
		return err
	}
	writeState := func(w io.Writer) error { return archive.WriteState(w, state, v.Protocol() >= protocol.HotArchive) }
	if err := to.Put(ctx, archive.StatePath(ledger), writeState); err != nil || newest > ledger {
		return err
	}
	return to.Put(ctx, archive.NewestStatePath, writeState)
}

type mergeWriter func(context.Context, io.Writer) (xdr.Hash, error)

func (p publication) lists(ctx context.Context) (bucketlist.Pair, error) {
	_, kept := p.last.Lists.References()
	return p.checkpoint.Lists.ForPublishing(p.storage.Files, p.checkpoint.Ledger(), func(place bucketlist.Place, key buckets.MergeKey) (xdr.Hash, error) {
		if output, done := p.storage.Files.Merged(key); done && kept[place] == key {
			return output, nil
		}
		progress.Start(ctx, "finishing merges", 0)
		// The merge runs once for the file's name, and again for its content.
		write := p.merger(key, bucketlist.MergeOptions(place.Level, p.checkpoint.Protocol()))
		output, err := write(ctx, io.Discard)
		if err != nil {
			return output, fmt.Errorf("%v: %w", place, err)
		}
		p.unstored[output] = write
		return output, nil
	})
}

func (p publication) merger(key buckets.MergeKey, o buckets.MergeOptions) mergeWriter {
	return func(ctx context.Context, w io.Writer) (xdr.Hash, error) {
		var inputs []buckets.Iterator
		for _, hash := range append([]xdr.Hash{key.Curr, key.Snap}, key.Shadows.Hashes()...) {
			b, err := p.storage.Files.Get(hash)
			if err != nil {
				return xdr.Hash{}, err
			}
			records, err := b.Open()
			if err != nil {
				return xdr.Hash{}, err
			}
			defer records.Close()
			inputs = append(inputs, records)
		}
		return buckets.Merge(ctx, w, inputs[0], inputs[1], o, inputs[2:]...)
	}
}

func (p publication) putBuckets(ctx context.Context, to Archive, hashes []xdr.Hash) error {
	meter := progress.Start(ctx, "publishing buckets", p.storage.SizeOf(hashes...))
	return version.InParallel(ctx, hashes, func(ctx context.Context, hash xdr.Hash) error {
		defer meter.Advance(p.storage.SizeOf(hash))
		if held, err := to.Has(ctx, archive.BucketPath(hash)); held || err != nil {
			return err
		}
		return to.Put(ctx, archive.BucketPath(hash), func(w io.Writer) error {
			zipped := gzip.NewWriter(w)
			if err := p.writeBucket(ctx, zipped, hash); err != nil {
				return err
			}
			return zipped.Close()
		})
	})
}

func (p publication) writeBucket(ctx context.Context, w io.Writer, hash xdr.Hash) error {
	if write := p.unstored[hash]; write != nil {
		_, err := write(ctx, w)
		return err
	}
	b, err := p.storage.Files.Get(hash)
	if err != nil {
		return err
	}
	return archive.WriteChecked(ctx, w, b)
}
