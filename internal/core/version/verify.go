package version

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
)

// VerifyStats are a store.VerifyStats.
type VerifyStats struct {
	Ledger                       uint32
	Buckets                      int
	LiveEntries, ArchivedEntries int64
}

// Verify rehashes a ledger's buckets, and checks all that Pebble has of it.
func (s *Storage) Verify(ctx context.Context, v *Version) (VerifyStats, error) {
	if s.ReadOnly { // a writer needs its cache for the ledgers that close meanwhile
		defer s.DB.SpareCache()()
	}
	// Hashing is the shorter job, so the comparison alone reports progress.
	var hashing errgroup.Group
	var hashed int
	hashing.Go(func() error {
		return s.EachFile(s.FilesOf(v), func(b *buckets.Bucket) error {
			hashed++
			return b.Verify(ctx)
		})
	})
	stats, err := s.VerifyPebble(ctx, v)
	// A damaged bucket stops the comparison too, but only hashing names them all.
	damage := hashing.Wait()
	if stats.Buckets = hashed; errors.Is(damage, fault.ErrCorrupt) {
		return stats, errors.Join(damage, s.DB.CheckTables(ctx))
	}
	return stats, cmp.Or(damage, err)
}

// VerifyPebble is the half of Verify that takes the buckets for sound.
func (s *Storage) VerifyPebble(ctx context.Context, v *Version) (stats VerifyStats, err error) {
	stats.Ledger = v.Ledger()
	if err := s.DB.CheckTables(ctx); err != nil {
		return stats, err
	}
	if _, err := ReadHeaders(v.View, v.Manifest); err != nil {
		return stats, err
	}
	if err := v.EachRecord(ctx, v.View, func(_, _ []byte) error { return nil }); err != nil {
		return stats, err
	}
	if _, err := v.Past().Verify(ctx); err != nil {
		return stats, err
	}
	walk := s.NewWalk(ctx, "comparing entries", &v.Lists)
	if stats.LiveEntries, err = v.compare(ctx, walk, bucketlist.Live); err != nil {
		return stats, err
	}
	if stats.ArchivedEntries, err = v.compare(ctx, walk, bucketlist.Hot); err != nil {
		return stats, err
	}
	// Nothing reads an index that is not whole.
	for kind := range v.Indexes.Whole().All() {
		progress.Start(ctx, "checking the index "+kind.String(), 0)
		if err := kind.Verify(ctx, v.View); err != nil {
			return stats, err
		}
	}
	sizes, err := walk.Sizes(v.View)
	if err == nil && sizes != v.Sizes && !v.OutgrewGuess() {
		err = s.DB.Damaged("its manifest's state size is %+v but the entries add up to %+v", v.Sizes, sizes)
	}
	return stats, err
}

// compare counts one list's entries, which must be the same in Pebble and in the buckets.
func (v *Version) compare(ctx context.Context, walk *Walk, kind bucketlist.Kind) (entries int64, err error) {
	err = v.Beside(ctx, walk, kind, func(key, stored, listed []byte) error {
		var how string
		switch {
		case listed == nil:
			how = "holds, unlike the buckets,"
		case stored == nil:
			how = "lacks"
		case !bytes.Equal(stored, listed):
			how = "has a wrong value for"
		default:
			entries++
			return nil
		}
		return v.View.DB().Damaged("it %s %s", how, ledgerkey.Describe(key))
	})
	return entries, err
}

// Beside walks one list's entries in Pebble and in some buckets, side by side. A side that lacks a key has nil.
// The bytes are lent.
func (v *Version) Beside(ctx context.Context, walk *Walk, kind bucketlist.Kind, visit func(key, stored, listed []byte) error) error {
	pebble := v.View.Prefetch(SpaceOf(kind))
	defer pebble.Close()
	spaced, stored, err := pebble.Next()
	// reach visits the stored entries up to a listed one, or all the rest if key is nil.
	reach := func(key, listed []byte) error {
		for ; err == nil && spaced != nil; spaced, stored, err = pebble.Next() {
			order := bytes.Compare(spaced[1:], key)
			if order > 0 && key != nil {
				break
			}
			var beside []byte
			if order == 0 {
				beside = listed
			}
			if err := visit(spaced[1:], stored, beside); err != nil {
				return err
			}
			if order == 0 {
				spaced, stored, err = pebble.Next()
				return err
			}
		}
		if err != nil || key == nil {
			return err
		}
		return visit(key, nil, listed)
	}
	if err := walk.Each(ctx, kind, reach); err != nil {
		return err
	}
	return reach(nil, nil)
}
