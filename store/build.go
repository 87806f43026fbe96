package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// parallelBuckets is how many buckets are fetched, copied or published at once.
const parallelBuckets = 6

// A builder fills a directory that is not a store yet.
type builder struct{ *engine }

// newBuilder gives a job an empty Pebble, in a directory that is new or that the same job left unfinished.
// An import keeps the Pebble that it left, for the catalog of the buckets that it has verified.
func (s *site) newBuilder(job storedir.Job) (builder, error) {
	if s.dir.Unfinished != job {
		return builder{}, cmp.Or(s.checkFinished(), fault.New(fs.ErrExist, "%s holds a store already, and it is never overwritten; choose a new or empty directory", s.dir.Path))
	}
	if job == storedir.Import {
		if b, err := s.attachNew(false); !errors.Is(err, ErrCorrupt) {
			return b, err
		}
	}
	return s.attachNew(true)
}

func (s *site) attachNew(wipe bool) (builder, error) {
	if err := s.dir.Prepare(wipe); err != nil {
		return builder{}, err
	}
	// The new Pebble must not seem to be behind a spare manifest that is there already.
	var serial uint64
	if spare, err := s.dir.ReadSpare(); err != nil {
		return builder{}, err
	} else if spare != nil {
		serial = spare.Serial
	}
	e, err := s.attach(kv.Config{Create: true, FirstSerial: serial})
	return builder{e}, err
}

// A fetcher adds one bucket to an engine's directory.
type fetcher func(context.Context, xdr.Hash) error

// build makes a store of a ledger from its buckets, which it fetches unless they are there already, and from the records
// and the history in old. Import, Backup and Repair all end here. The manifest is written last, and the directory becomes a store after
// that. After an error the engine is detached.
func (b builder) build(ctx context.Context, ledger, checkpoint *storedir.Spare, old history.Salvage, fetch fetcher) (*head, error) {
	h := newHead(new(ledger.Manifest), ledger.Headers, checkpoint)
	err := b.gather(ctx, h, fetch)
	if err == nil {
		h.Sizes, err = b.fill(ctx, &h.Lists)
	}
	if err == nil {
		err = b.carry(ctx, old, h.Manifest)
	}
	if err == nil {
		err = b.buildIndexes(ctx, h)
	}
	if err == nil {
		h.lists.Pair = h.Lists
		err = b.finish(h)
	}
	if err != nil {
		return nil, b.abandon(err)
	}
	return h, nil
}

// gather gets the buckets of a ledger and of its last checkpoint, and derives its pending merges from them.
func (b builder) gather(ctx context.Context, h *head, fetch fetcher) error {
	err := inParallel(ctx, hashesOf(h.namedFiles()), func(ctx context.Context, hash xdr.Hash) error {
		if held, err := b.buckets.Get(hash); err == nil && held.Verify(ctx) == nil {
			return nil
		}
		return fetch(ctx, hash)
	})
	if err != nil {
		return err
	}
	// No header vouches for an archive's outputs, so an import runs again whichever merges it can.
	return h.Lists.Restart(b.buckets, h.Ledger(), func(output xdr.Hash, needsShadows bool) bool {
		_, err := b.buckets.Get(output)
		return err == nil && (needsShadows || b.dir.Unfinished != storedir.Import)
	})
}

func (b builder) finish(h *head) error {
	// An interrupted job may have left the record of another checkpoint.
	b.savedCheckpoint, b.filedCheckpoint = new(storedir.Spare), new(storedir.Spare)
	batch := b.db.Pebble.NewBatch()
	defer batch.Close()
	if err := b.saveHead(batch, h, len(h.headers)); err != nil {
		return err
	}
	h.view = b.db.NewView()
	// An interrupted job may have fetched the buckets of another ledger.
	if err := b.buckets.Sweep(hashesOf(h.namedFiles()), nil); err != nil {
		return b.db.Explain(err)
	}
	if b.dir.Unfinished == storedir.Backup {
		return nil // it has more to copy
	}
	return b.dir.Finish()
}

// fill replaces Pebble's entries with those of the lists, and measures them.
func (b builder) fill(ctx context.Context, lists *bucketlist.Pair) (sizes storedir.Sizes, err error) {
	progress := b.startStep(ctx, "loading entries", b.sizeOfLists(lists))
	for _, kind := range bucketlist.Kinds {
		err := b.db.Replace(ctx, kv.Load{
			Space: spaceOf(kind),
			Check: rawxdr.CheckEntry,
			Produce: func(add func(key, entry []byte) error) error {
				return b.flatten(ctx, lists, kind, progress, &sizes, add)
			},
		})
		if err != nil {
			return sizes, err
		}
	}
	loaded := head{view: b.db.NewView()}
	defer loaded.view.Unref()
	sizes.Code, err = ledgerend.CodeSize(loaded.view, loaded.getLive)
	return sizes, err
}

// flatten visits a list's entries in key order, and adds its live contract data to sizes.
func (e *engine) flatten(ctx context.Context, lists *bucketlist.Pair, kind bucketlist.Kind, progress *meter, sizes *storedir.Sizes,
	visit func(key, entry []byte) error,
) error {
	return lists[kind].Flatten(ctx, e.buckets, progress.advance, func(key, entry []byte) error {
		if kind == bucketlist.Live && ledgerkey.Type(key) == xdr.LedgerEntryTypeContractData {
			sizes.Data += uint64(len(entry))
		}
		return visit(key, entry)
	})
}

// copyBucket adds a bucket that some store has held, in the form that it had there.
func (e *engine) copyBucket(ctx context.Context, source buckets.Source, compressed bool) error {
	b, err := e.buckets.Add(ctx, source)
	if err != nil || !compressed {
		return err
	}
	return e.buckets.Compress(ctx, b)
}

func inParallel(ctx context.Context, hashes []xdr.Hash, work func(context.Context, xdr.Hash) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBuckets)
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
