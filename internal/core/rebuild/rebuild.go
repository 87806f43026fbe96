// Package rebuild makes Pebble hold the state of a set of buckets, carries over what buckets cannot give, and switches to
// the result atomically. [Checkpoint.Import], [Backup] and [Repair] build a new Pebble, and a [Jump] changes an open one.
package rebuild

import (
	"cmp"
	"context"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A plan says what to rebuild, and from what.
type plan struct {
	job                storedir.Job
	ledger, checkpoint *storedir.Spare
	// fetch adds the buckets that the new storage lacks.
	fetch func(context.Context, *version.Storage, []xdr.Hash) error
	// old is the history to carry over. Its view has the node's records too, and is nil if the ledger has neither.
	old history.Salvage
	// beforeSwitch, unless nil, adds what else the folder needs before it becomes a store.
	beforeSwitch func(*version.Storage, *version.Version) error
}

// run fills a folder that the job has marked as unfinished. The manifest is written last, and the folder becomes a
// store after that. After an error the storage is detached.
func (p plan) run(ctx context.Context, dir *version.Directory) (*version.Storage, *version.Version, error) {
	s, err := dir.CreateStorage(p.job)
	if err != nil {
		return nil, nil, err
	}
	v := version.New(new(p.ledger.Manifest), p.ledger.Headers, p.checkpoint)
	for _, step := range []func(context.Context, *version.Storage, *version.Version) error{p.gather, fill, p.carry, buildIndexes, p.finish} {
		if err := step(ctx, s, v); err != nil {
			return nil, nil, s.Abandon(err)
		}
	}
	return s, v, nil
}

// gather gets the buckets of the ledger and of its last checkpoint, and derives its pending merges from them.
func (p plan) gather(ctx context.Context, s *version.Storage, v *version.Version) error {
	hashes := version.HashesOf(v.NamedFiles())
	sound := make([]bool, len(hashes))
	err := version.InParallel(ctx, hashes, func(ctx context.Context, hash xdr.Hash) error {
		held, err := s.Files.Get(hash)
		// An open store's files are checked as they are read, but those that an interrupted job left may not be whole.
		sound[slices.Index(hashes, hash)] = err == nil && (p.job == storedir.None || held.Verify(ctx) == nil)
		return nil
	})
	var lacking []xdr.Hash
	for i, hash := range hashes {
		if !sound[i] {
			lacking = append(lacking, hash)
		}
	}
	if err == nil {
		err = p.fetch(ctx, s, lacking)
	}
	if err != nil {
		return err
	}
	// No header vouches for an archive's outputs, so an import or a jump runs again whichever merges it can.
	return s.RestartMerges(v, func(output xdr.Hash, needsShadows bool) bool {
		_, err := s.Files.Get(output)
		return err == nil && (needsShadows || p.job == storedir.Backup || p.job == storedir.Repair)
	})
}

// fill replaces Pebble's entries with those of the lists, and measures them.
func fill(ctx context.Context, s *version.Storage, v *version.Version) (err error) {
	walk := s.NewWalk(ctx, "loading entries", &v.Lists)
	for _, kind := range bucketlist.Kinds {
		produce := func(add func(key, entry []byte) error) error { return walk.Each(ctx, kind, add) }
		if err := s.DB.Replace(ctx, kv.Load{Space: version.SpaceOf(kind), Check: rawxdr.CheckEntry, Produce: produce}); err != nil {
			return err
		}
	}
	loaded := s.DB.NewView()
	defer loaded.Unref()
	v.Sizes, err = walk.Sizes(loaded)
	return err
}

// carry copies the node's records and the history.
func (p plan) carry(ctx context.Context, s *version.Storage, v *version.Version) error {
	if v.HasRecords() {
		produce := func(add func(key, value []byte) error) error { return v.EachRecord(ctx, p.old.View, add) }
		if err := s.DB.Replace(ctx, kv.Load{Space: kv.Record, Produce: produce}); err != nil {
			return err
		}
	}
	if !v.HasPast() {
		return nil
	}
	return p.old.CopyTo(ctx, s.DB)
}

// buildIndexes builds each index that the manifest names, in full.
func buildIndexes(ctx context.Context, s *version.Storage, v *version.Version) error {
	if len(v.Indexes) == 0 {
		return nil
	}
	for kind := range v.Indexes.Kept().All() {
		build := s.StartIndex(ctx, kind)
		for from := kind.Sources()[0]; from != nil; {
			view := s.DB.NewView()
			err := build.Step(view, from, func(terms *pebble.Batch, next []byte) error {
				from = next
				return cmp.Or(context.Cause(ctx), s.DB.Commit(terms, pebble.NoSync))
			})
			if view.Unref(); err != nil {
				return err
			}
		}
		v.Indexes = v.Indexes.With(kind, nil)
	}
	// These batches carry no marks, so the loss of their log would not show.
	return s.DB.Flush()
}

func (p plan) finish(_ context.Context, s *version.Storage, v *version.Version) error {
	if err := s.Save(nil, v, len(v.HeaderChain)); err != nil {
		return err
	}
	v.View = s.DB.NewView()
	// An interrupted job may have fetched the buckets of another ledger.
	if err := s.Files.Sweep(version.HashesOf(v.NamedFiles()), nil); err != nil {
		return s.DB.Explain(err)
	}
	if p.beforeSwitch != nil {
		if err := p.beforeSwitch(s, v); err != nil {
			return err
		}
	}
	return s.Finish()
}

// eachBucket makes a plan's fetch from a function that adds one bucket.
func eachBucket(add func(context.Context, *version.Storage, xdr.Hash) error) func(context.Context, *version.Storage, []xdr.Hash) error {
	return func(ctx context.Context, s *version.Storage, hashes []xdr.Hash) error {
		return version.InParallel(ctx, hashes, func(ctx context.Context, hash xdr.Hash) error { return add(ctx, s, hash) })
	}
}

// copyBucket adds a bucket that some store has held, in the form that it had there.
func copyBucket(ctx context.Context, to *version.Storage, source buckets.Source, compressed bool) error {
	b, err := to.Files.Add(ctx, source)
	if err != nil || !compressed {
		return err
	}
	return to.Files.Compress(ctx, b)
}
