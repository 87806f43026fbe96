package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// VerifyStats say what [Store.Verify] has checked.
type VerifyStats struct {
	Ledger          uint32
	Buckets         int
	LiveEntries     int64
	ArchivedEntries int64
}

// Verify rehashes every bucket of the last committed ledger and of the last checkpoint, checks Pebble's tables, the
// stored headers, the history, the indexes and the node's own records, and compares Pebble's entries with the buckets'.
// Damage gives ErrCorrupt, which names each damaged bucket. It changes nothing, and ledgers may close meanwhile.
func (s *Store) Verify(ctx context.Context) (stats VerifyStats, err error) {
	err = s.pinned(ctx, func(ctx context.Context, h *head) error {
		stats.Ledger = h.Ledger()
		// Hashing is the shorter job, so the comparison alone reports progress.
		var hashing errgroup.Group
		hashing.Go(func() error {
			return s.eachFile(s.allFilesOf(h), func(b *buckets.Bucket) error {
				stats.Buckets++
				return b.Verify(ctx)
			})
		})
		err := s.verifyPebble(ctx, h, &stats)
		// A damaged bucket stops the comparison too, but only hashing names them all.
		damage := hashing.Wait()
		if errors.Is(damage, ErrCorrupt) {
			return errors.Join(damage, s.db.CheckTables(ctx))
		}
		return cmp.Or(damage, err)
	})
	return stats, err
}

func (e *engine) verifyPebble(ctx context.Context, h *head, stats *VerifyStats) (err error) {
	if err := e.db.CheckTables(ctx); err != nil {
		return err
	}
	if _, err := loadHeaders(h.view, h.Manifest); err != nil {
		return err
	}
	if err := verifyCarried(ctx, h); err != nil {
		return err
	}
	progress := e.startStep(ctx, "comparing entries", e.sizeOfLists(&h.Lists))
	var sizes storedir.Sizes
	if stats.LiveEntries, err = e.compare(ctx, h, bucketlist.Live, progress, &sizes); err != nil {
		return err
	}
	if stats.ArchivedEntries, err = e.compare(ctx, h, bucketlist.Hot, progress, &sizes); err != nil {
		return err
	}
	if err := e.verifyIndexes(ctx, h); err != nil {
		return err
	}
	if sizes.Code, err = ledgerend.CodeSize(h.view, h.getLive); err == nil && sizes != h.Sizes && !h.outgrewGuess() {
		err = e.db.Damaged("its manifest's state size is %+v but the entries add up to %+v", h.Sizes, sizes)
	}
	return err
}

// compare walks one list's entries in Pebble and in the buckets, side by side.
func (e *engine) compare(ctx context.Context, h *head, kind bucketlist.Kind, progress *meter, sizes *storedir.Sizes) (entries int64, err error) {
	stored := h.view.Prefetch(spaceOf(kind))
	defer stored.Close()
	differs := func(how string, key []byte) error {
		return e.db.Damaged("it %s %s", how, ledgerkey.Describe(key))
	}
	// expect takes Pebble's next entry, of which there must be none if key is nil.
	expect := func(key, entry []byte) error {
		storedKey, storedEntry, err := stored.Next()
		switch {
		case err != nil || key == nil && storedKey == nil:
			return err
		case storedKey != nil && (key == nil || bytes.Compare(storedKey[1:], key) < 0):
			return differs("holds, unlike the buckets,", storedKey[1:])
		case storedKey == nil || !bytes.Equal(storedKey[1:], key):
			return differs("lacks", key)
		case !bytes.Equal(storedEntry, entry):
			return differs("has a wrong value for", key)
		}
		entries++
		return nil
	}
	if err := e.flatten(ctx, &h.Lists, kind, progress, sizes, expect); err != nil {
		return entries, err
	}
	return entries, expect(nil, nil)
}
