package version

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Storage is a directory's open Pebble and bucket files. Its first failed write freezes both.
type Storage struct {
	*Directory
	Latch *disk.Latch
	DB    *kv.DB
	Files *buckets.Dir
	// Queue is nil until a publisher starts.
	Queue atomic.Pointer[Queue]

	// The last checkpoint as Pebble and as the file have it, so that each is written only when it changes.
	savedCheckpoint, filedCheckpoint *storedir.Spare
}

// attach opens Pebble and the bucket files.
func (d *Directory) attach(config kv.Config) (_ *Storage, err error) {
	s := &Storage{Directory: d, Latch: disk.NewLatch()}
	if s.DB, err = d.OpenPebble(s.Latch, config); err != nil {
		return nil, err
	}
	if s.Files, err = buckets.OpenDir(s.Latch.Reporting(d.FS), d.Buckets(), s.DB.Pebble); err != nil {
		return nil, s.Abandon(s.DB.Explain(err))
	}
	s.Files.HoldOutputs(budget.HeldBuckets.Of(d.Memory))
	return s, nil
}

// Detach closes Pebble and the bucket files, and leaves the directory locked.
func (s *Storage) Detach() error {
	s.DB.Drain()
	if s.Files != nil {
		s.Files.Wait()
	}
	return s.DB.Close()
}

// Abandon detaches after an error, and returns what caused it.
func (s *Storage) Abandon(err error) error {
	err = s.Explain(err)
	_ = s.Detach()
	return err
}

// Explain puts a failed write first: once writes are dropped, any other error is only its consequence.
func (s *Storage) Explain(err error) error {
	if failure := s.Latch.Err(); err != nil && failure != nil && !errors.Is(err, failure) {
		return failure
	}
	return err
}

// ledgerFiles lists the bucket files of a ledger, with the outputs of the merges that have finished since.
func (s *Storage) ledgerFiles(v *Version) []bucketlist.Reference {
	files, merges := v.Lists.References()
	for place, key := range merges {
		if output, done := s.Files.Merged(key); done && output != (xdr.Hash{}) {
			files = append(files, bucketlist.Reference{Place: place, Hash: output})
		}
	}
	return files
}

// FilesOf lists every bucket file of a ledger and of its last checkpoint.
func (s *Storage) FilesOf(v *Version) []bucketlist.Reference {
	return append(s.ledgerFiles(v), CheckpointFiles(v.Checkpoint)...)
}

// EachFile visits each distinct bucket. It goes on past damage, so that one error names all of it.
func (s *Storage) EachFile(files []bucketlist.Reference, visit func(*buckets.Bucket) error) (damage error) {
	seen := map[xdr.Hash]bool{}
	for _, file := range files {
		if seen[file.Hash] {
			continue
		}
		seen[file.Hash] = true
		b, err := s.Files.Get(file.Hash)
		if err == nil {
			err = visit(b)
		}
		if errors.Is(err, fault.ErrCorrupt) {
			damage = errors.Join(damage, fmt.Errorf("%v: %w", file.Place, err))
		} else if err != nil {
			return err
		}
	}
	return damage
}

// InParallel fetches, copies or publishes several buckets at once.
func InParallel(ctx context.Context, hashes []xdr.Hash, work func(context.Context, xdr.Hash) error) error {
	const atOnce = 6
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, hash := range hashes {
		group.Go(func() error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			return work(ctx, hash)
		})
	}
	return group.Wait()
}

// SizeOf returns the uncompressed size of the given buckets. One that is unknown fails when it is read.
func (s *Storage) SizeOf(hashes ...xdr.Hash) (total int64) {
	for _, hash := range hashes {
		if b, err := s.Files.Get(hash); err == nil {
			total += b.Size()
		}
	}
	return total
}

// A Walk reads the entries that a ledger's buckets hold, and adds up their part of the state's size.
type Walk struct {
	files    *buckets.Dir
	lists    *bucketlist.Pair
	meter    *progress.Meter
	dataSize uint64
}

// NewWalk starts a step of progress that covers both lists.
func (s *Storage) NewWalk(ctx context.Context, step string, lists *bucketlist.Pair) *Walk {
	size := s.SizeOf(append(lists[bucketlist.Live].Buckets(), lists[bucketlist.Hot].Buckets()...)...)
	return &Walk{files: s.Files, lists: lists, meter: progress.Start(ctx, step, size)}
}

// Each visits one list's entries in key order.
func (w *Walk) Each(ctx context.Context, kind bucketlist.Kind, visit func(key, entry []byte) error) error {
	return w.lists[kind].Flatten(ctx, w.files, w.meter.Advance, func(key, entry []byte) error {
		if kind == bucketlist.Live && ledgerkey.Type(key) == xdr.LedgerEntryTypeContractData {
			w.dataSize += uint64(len(entry))
		}
		return visit(key, entry)
	})
}

// Sizes returns the state's size once the live list has been walked. view has that list's code and settings.
func (w *Walk) Sizes(view *kv.View) (storedir.Sizes, error) {
	code, err := ledgerend.CodeSize(view, view.GetLive)
	return storedir.Sizes{Data: w.dataSize, Code: code}, err
}
