package store_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func wantSameHeaders(t *testing.T, got, want store.Archive, checkpoint uint32) {
	t.Helper()
	read := func(from store.Archive) []byte {
		file, err := from.Open(t.Context(), archive.HeadersPath(checkpoint))
		check(t, err)
		defer file.Close()
		unzipped, err := gzip.NewReader(file)
		check(t, err)
		content, err := io.ReadAll(unzipped)
		check(t, err)
		return content
	}
	if !bytes.Equal(read(got), read(want)) {
		t.Errorf("the headers of checkpoint %d differ from the chain's", checkpoint)
	}
}

// wantPublishes checks that the store in dir publishes a checkpoint from which a replica reaches the chain's end.
func (c chain) wantPublishes(t *testing.T, drive vfs.FS, dir string, checkpoint uint32) {
	t.Helper()
	published := new(storetest.Archive)
	check(t, withStore(drive, dir, func(s *store.Store) error {
		_, err := s.Publish(t.Context(), published)
		return err
	}))
	wantSameHeaders(t, published, c.from.Archive, checkpoint)
	replica, err := store.Import(t.Context(), "/replica", store.Checkpoint{Archive: published}, storetest.Options(vfs.NewMem()))
	check(t, err)
	if replica.Sequence() != checkpoint {
		t.Errorf("it published ledger %d, want %d", replica.Sequence(), checkpoint)
	}
	check(t, errors.Join(c.follow(replica, c.last, nil), replica.Close()))
}

func TestTheLastCheckpointIsPublishedAtAnyLedger(t *testing.T) {
	t.Parallel()
	c := busyChain(t)
	for _, ledger := range []uint32{64, 126, 127, 133} {
		at := c.stopAt(t, ledger, byKill, nil)
		c.wantPublishes(t, at.copy(), storetest.Dir, at.checkpoint)
	}
}

func TestTheLastCheckpointOutlastsABackupAndARebuild(t *testing.T) {
	t.Parallel()
	at := busyChain(t).stopAt(t, 133, byClose, nil)
	drive := at.copy()
	check(t, withStore(drive, storetest.Dir, func(s *store.Store) error {
		_, err := s.Backup(t.Context(), "/copy")
		return err
	}))
	at.wantPublishes(t, drive, "/copy", 127)

	// Opening writes the file again, and the repair then has no other record.
	check(t, disk.Remove(drive, storetest.Dir+"/CHECKPOINT"))
	check(t, errors.Join(withStore(drive, storetest.Dir, verified), drive.RemoveAll(pebbleDir)))
	repaired(t, drive, nil)
	at.wantPublishes(t, drive, storetest.Dir, 127)
}

func TestALostBucketOfTheCheckpointAloneCostsNoLedger(t *testing.T) {
	t.Parallel()
	c := busyChain(t)
	lost := bucketPath(xdr.Hash(manifestOf(t, c.stopAt(t, 127, byClose, nil).drive).Lists[bucketlist.Live][0].Curr))
	at := c.stopAt(t, 133, byClose, nil)
	check(t, disk.Remove(at.drive, lost))
	check(t, at.opensWhole(at.drive, false))
	wantClass(t, readOnly(at.copy(), verified), store.ErrCorrupt, "level 0 curr of checkpoint 127")

	mended := at.copy()
	if stats := repaired(t, mended, c.from.Archive); !slices.ContainsFunc(stats.Fetched, func(h xdr.Hash) bool { return strings.Contains(lost, h.HexString()) }) {
		t.Errorf("the repair did %+v", stats)
	}
	c.wantPublishes(t, mended, storetest.Dir, 127)

	without := at.copy()
	repaired(t, without, nil)
	wantClass(t, withStore(without, storetest.Dir, func(s *store.Store) error {
		check(t, verified(s))
		_, err := s.Publish(t.Context(), new(storetest.Archive))
		return err
	}), fault.ErrNoCheckpoint, "the next one is ledger 191")
	_, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(without), store.ToCheckpoint)
	wantClass(t, err, store.ErrCorrupt, "no checkpoint")
}

func TestGoingBackLeavesNoSpareOfALedgerThatWasGivenUp(t *testing.T) {
	t.Parallel()
	at := generated(t, chaintest.Plan{Start: 63, Ledgers: 6, Keys: 60}).stopAt(t, 67, byClose, nil)
	drive := faultfs.New(at.copy(), soundDisk)
	var killed *vfs.MemFS
	o := storetest.Options(drive)
	ctx := store.WithProgress(t.Context(), func(p store.Progress) {
		if p.Step == "finishing merges" {
			killed = drive.Cut(100, 0)
		}
	})
	_, err := store.Repair(ctx, storetest.Dir, nil, o, store.ToCheckpoint)
	check(t, err)
	for _, path := range []string{sparePath, sparePath + ".1"} {
		harmed := faultfs.New(killed, soundDisk).Cut(100, 0)
		check(t, disk.Remove(harmed, path))
		if stats := repaired(t, harmed, nil); stats.Ledger != 63 {
			t.Errorf("without %s, the repair did %+v", path, stats)
		}
	}
}

func TestPublishingContinuesOnlyTheStoresOwnChain(t *testing.T) {
	t.Parallel()
	plan := chaintest.Plan{Start: 63, Ledgers: 192, Keys: 10, Transactions: 1}
	ours := chaintest.Generate(t, plan)
	plan.Seed++
	theirs := chaintest.Generate(t, plan)
	importAt := func(c *chaintest.Chain, ledger uint32) *store.Store {
		s, err := store.Import(t.Context(), storetest.Dir, store.Checkpoint{Archive: c.Checkpoint().Archive, Ledger: ledger}, storetest.Options(vfs.NewMem()))
		check(t, err)
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
	followed := ours.Import(t)
	check(t, errorOf(followed.Follow(t.Context(), ours.Between(64, 255), store.FollowOptions{})))
	followed.Crash()
	check(t, errorOf(followed.Backup(t.Context(), "/copy")))
	backup, err := store.Open("/copy", storetest.Options(followed.FS))
	check(t, err)
	defer backup.Close()
	for name, c := range map[string]struct {
		first, second *store.Store
		refusal       string
	}{
		"the same checkpoint":          {importAt(ours, 255), followed.Store, ""},
		"the one before":               {importAt(ours, 63), importAt(ours, 127), ""},
		"the one after":                {importAt(ours, 127), importAt(ours, 63), ""},
		"one that the store passed":    {importAt(ours, 127), followed.Store, ""},
		"the same from its backup":     {importAt(ours, 63), backup, ""},
		"one that the store never saw": {importAt(ours, 63), importAt(ours, 255), "may hold another history"},
		"another chain, level":         {importAt(theirs, 255), followed.Store, "holds another history"},
		"another chain, just behind":   {importAt(theirs, 191), followed.Store, "holds another history"},
		"another chain, far behind":    {importAt(theirs, 63), followed.Store, "may hold another history"},
		"another chain, far ahead":     {importAt(theirs, 255), importAt(ours, 63), "may hold another history"},
	} {
		t.Run(name, func(t *testing.T) {
			to := new(storetest.Archive)
			check(t, errorOf(c.first.Publish(t.Context(), to)))
			if c.refusal == "" {
				check(t, errorOf(c.second.Publish(t.Context(), to)))
			} else {
				wantClass(t, errorOf(c.second.Publish(t.Context(), unwritable{to})), store.ErrHashMismatch, c.refusal)
			}
		})
	}
}

type unwritable struct{ store.WritableArchive }

func (unwritable) Put(context.Context, string, func(io.Writer) error) error {
	return errors.New("it was written to")
}
