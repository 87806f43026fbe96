package store

import (
	"context"
	"errors"
	"io/fs"

	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/fault"
	"github.com/ledgerstore/ledgerstore/internal/kv"
	"github.com/ledgerstore/ledgerstore/internal/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/manifest"
	"github.com/ledgerstore/ledgerstore/internal/storedir"
	"github.com/ledgerstore/ledgerstore/internal/xdrcodec"
)

// parallelBuckets is how many buckets are fetched, copied or published at once.
const parallelBuckets = 6

// create gives a job an empty Pebble, in a directory that is new or that the same job left unfinished.
// An import keeps the Pebble that it left, for the catalog of the buckets that it has verified.
func (s *Store) create(job storedir.Job) error {
	switch s.dir.Unfinished {
	case job:
	case storedir.None:
		return fault.New(fs.ErrExist, "%s holds a store already, and it is never overwritten; choose a new or empty directory", s.dir.Path)
	default:
		return s.unfinished()
	}
	if job == storedir.Import {
		if err := s.attachNew(false); !errors.Is(err, ErrCorrupt) {
			return err
		}
		s.reset()
	}
	return s.attachNew(true)
}

func (s *Store) attachNew(wipe bool) error {
	if err := s.dir.Prepare(wipe); err != nil {
		return err
	}
	return s.attach(kv.Config{Create: true})
}

// reset lets go of a Pebble that has turned out to be damaged, before anyone else has seen the store.
func (s *Store) reset() {
	_ = s.detach()
	s.db, s.buckets, s.head, s.sealed = nil, nil, nil, nil
}

// build makes a store of a ledger from its buckets, which fetch adds to the store unless they are there already.
// Import, Backup and Repair all end here. The manifest is written last, and the directory becomes a store after that.
func (s *Store) build(ctx context.Context, ledger *manifest.Spare, fetch func(context.Context, xdr.Hash) error) error {
	m := ledger.Manifest
	files, _ := m.Lists.References()
	hashes := hashesOf(files)
	err := inParallel(ctx, hashes, func(ctx context.Context, hash xdr.Hash) error {
		if b, err := s.buckets.Get(hash); err == nil && b.Verify(ctx) == nil {
			return nil
		}
		return fetch(ctx, hash)
	})
	if err != nil {
		return err
	}
	// No header vouches for an archive's outputs, so an import runs again whichever merges it can.
	keep := func(output xdr.Hash, legacy bool) bool {
		_, err := s.buckets.Get(output)
		return err == nil && (legacy || s.dir.Unfinished != storedir.Import)
	}
	if err := m.Lists.Restart(s.buckets, m.Ledger(), keep); err != nil {
		return err
	}
	if m.Sizes, err = s.fill(ctx, &m.Lists); err != nil {
		return err
	}
	h := newHead(&m, ledger.Headers)
	batch := s.db.Pebble.NewBatch()
	defer batch.Close()
	if err := s.saveHead(batch, h, len(h.headers)); err != nil {
		return err
	}
	s.publish(h)
	if err := s.sweep(); err != nil {
		return err
	}
	return s.dir.Finish()
}

// fill replaces Pebble's entries with those of the lists, and measures them.
func (s *Store) fill(ctx context.Context, lists *bucketlist.Pair) (sizes manifest.Sizes, err error) {
	progress := s.startStep("loading entries", s.sizeOfLists(lists))
	for _, kind := range bucketlist.Kinds {
		err := s.db.Replace(ctx, s.dir.Scratch(), kv.Load{
			Space: spaceOf(kind),
			Check: xdrcodec.CheckEntry,
			Produce: func(add func(key, entry []byte) error) error {
				return s.flatten(ctx, lists, kind, progress, &sizes, add)
			},
		})
		if err != nil {
			return sizes, err
		}
	}
	loaded := head{view: s.db.NewView()}
	defer loaded.view.Unref()
	sizes.Code, err = ledgerend.CodeSize(loaded.view, loaded.getLive)
	return sizes, err
}

// flatten visits a list's entries in key order, and adds its live contract data to sizes.
func (s *Store) flatten(ctx context.Context, lists *bucketlist.Pair, kind bucketlist.Kind, progress *meter, sizes *manifest.Sizes,
	visit func(key, entry []byte) error,
) error {
	return lists[kind].Flatten(ctx, s.buckets, progress.advance, func(key, entry []byte) error {
		if kind == bucketlist.Live && ledgerkey.Type(key) == xdr.LedgerEntryTypeContractData {
			sizes.Data += uint64(len(entry))
		}
		return visit(key, entry)
	})
}

// copyBucket adds a bucket that some store has held, in the form that it had there.
func (s *Store) copyBucket(ctx context.Context, source buckets.Source, compressed bool) error {
	b, err := s.buckets.Add(ctx, source)
	if err != nil || !compressed {
		return err
	}
	return s.buckets.Compress(ctx, b)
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
