package store_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/golang/snappy"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// eachHarm damages a copy of the disk in each way at each of the files, or at a seeded sample of them.
func eachHarm(t *testing.T, sound *vfs.MemFS, paths []string, sample int, test func(t *testing.T, drive *vfs.MemFS, path string)) {
	rng, cases := rand.New(rand.NewPCG(4, 4)), 0
	for _, harm := range []string{"flip", "cut", "empty", "swap", "delete"} {
		if harm == "swap" && len(paths) < 2 {
			continue
		}
		order := rng.Perm(len(paths))
		if !vectors.All() {
			order = order[:min(sample, len(order))]
		}
		for _, i := range order {
			drive, path := copyDisk(sound), paths[i]
			content := contentOf(t, drive, path)
			switch other := paths[(i+1)%len(paths)]; harm {
			case "flip":
				flipBit(t, drive, path, rng.IntN(len(content)))
			case "cut":
				setContent(t, drive, path, content[:rng.IntN(len(content))])
			case "empty":
				setContent(t, drive, path, nil)
			case "swap":
				setContent(t, drive, path, contentOf(t, drive, other))
				setContent(t, drive, other, content)
			case "delete":
				check(t, disk.Remove(drive, path))
			}
			cases++
			t.Run(harm+" "+drive.PathBase(path), func(t *testing.T) { test(t, drive, path) })
		}
	}
	t.Logf("%d cases of damage", cases)
}

func readOnly(drive vfs.FS, work func(*store.Store) error) error {
	o := storetest.Options(drive)
	o.ReadOnly = true
	s, err := store.Open(storetest.Dir, o)
	if err != nil {
		return err
	}
	return errors.Join(work(s), s.Close())
}

func repaired(t *testing.T, drive vfs.FS, archive store.Archive) store.RepairStats {
	t.Helper()
	stats, err := store.Repair(t.Context(), storetest.Dir, archive, storetest.Options(drive))
	check(t, err)
	return stats
}

// wantUnmendable checks that Repair gives up and changes no byte.
func wantUnmendable(t *testing.T, drive vfs.FS, archive store.Archive, words ...string) {
	t.Helper()
	before := treeOf(t, drive, storetest.Dir)
	_, err := store.Repair(t.Context(), storetest.Dir, archive, storetest.Options(drive))
	wantClass(t, err, store.ErrCorrupt, append(words, "nothing was deleted")...)
	if !maps.Equal(before, treeOf(t, drive, storetest.Dir)) {
		t.Fatal("a repair that gave up has changed the store")
	}
}

// followOrRefuse follows a damaged store, which must match every header or stop at the damage.
func followOrRefuse(t *testing.T, c chain, drive vfs.FS) {
	t.Helper()
	err := unlessHung(func() error {
		return withStore(drive, storetest.Dir, func(s *store.Store) error { return errors.Join(c.follow(s, c.last, nil), compacted(s)) })
	})
	if err != nil {
		wantClass(t, err, store.ErrCorrupt)
	}
}

func TestDamagedBucketsAreNamedAndMended(t *testing.T) {
	t.Parallel()
	c := deepChain(t, 4)
	for name, suffix := range map[string]string{"plain": ".xdr", "compressed": ".xdr.sz"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sound := c.diskAt(t, c.start)
			outputs := outputPaths(t, sound)
			check(t, withStore(sound, storetest.Dir, func(s *store.Store) error {
				_, err := s.Compact(t.Context(), store.CompactOptions{Compress: name == "compressed"})
				return err
			}))
			check(t, disk.SyncDir(sound, bucketsDir))
			eachHarm(t, sound, pathsIn(t, sound, bucketsDir, suffix), 1, func(t *testing.T, drive *vfs.MemFS, path string) {
				hash := strings.TrimSuffix(strings.TrimPrefix(drive.PathBase(path), "bucket-"), suffix)
				if name == "compressed" && unsnappiesTo(drive, path, hash) {
					t.Skip("the flip gave another encoding of the same bytes")
				}
				wantClass(t, readOnly(drive, verified), store.ErrCorrupt, path, " level ", "expected hash "+hash)
				followOrRefuse(t, c, copyDisk(drive))
				if !slices.Contains(outputs, strings.TrimSuffix(path, ".sz")) {
					wantUnmendable(t, drive, nil, hash)
				}
				if stats := repaired(t, drive, c.from.Archive); stats.Rebuilt || len(stats.Fetched)+stats.MergesRerun == 0 {
					t.Errorf("the repair did %+v", stats)
				}
				check(t, readOnly(drive, verified))
				check(t, c.finish(drive, storetest.Dir))
			})
		})
	}
}

func unsnappiesTo(drive vfs.FS, path, hash string) bool {
	file, err := drive.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, snappy.NewReader(file))
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == hash
}

// itemsOf returns every entry of both lists.
func itemsOf(s *store.Store) (items []store.Item, err error) {
	snapshot, err := s.Snapshot()
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	for item, err := range snapshot.Scan(store.Filter{}) {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

func sameItem(a, b store.Item) bool {
	return a.Status == b.Status && a.LiveUntil == b.LiveUntil && bytes.Equal(sample.XDR(a.Entry), sample.XDR(b.Entry))
}

// wantTruthOrDamage checks that each query gives the right answer or ErrCorrupt.
func wantTruthOrDamage(t *testing.T, s *store.Store, want []store.Item) error {
	got, err := itemsOf(s)
	if err == nil && !slices.EqualFunc(got, want, sameItem) || err != nil && !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("a scan gave %d of %d entries, and %v", len(got), len(want), err)
	}
	snapshot, err := s.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	for _, item := range want {
		got, err := snapshot.Lookup(sample.Key(item.Entry))
		if err == nil && (got.Status == store.Absent || !sameItem(got, item)) || err != nil && !errors.Is(err, store.ErrCorrupt) {
			t.Errorf("a look-up of an entry that is %v gave %v and %v", item.Status, got.Status, err)
			break
		}
	}
	return nil
}

func TestDamagedTablesAreNamedAndRebuilt(t *testing.T) {
	t.Parallel()
	c := deepChain(t, 4)
	for name, at := range map[string]uint32{"imported": c.start, "closed": c.start + 1, "crashed": c.start + 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sound := vfs.NewCrashableMem()
			s, err := store.Import(t.Context(), storetest.Dir, c.from, storetest.Options(sound))
			check(t, err)
			check(t, errors.Join(c.follow(s, min(at, c.start+1), nil), s.Close()))
			if name == "crashed" { // with its last ledger only in the log
				running := faultfs.New(sound, soundDisk)
				check(t, withStore(running, storetest.Dir, func(s *store.Store) error {
					return c.follow(s, at, func(uint32) { sound = running.Cut(0, 0) })
				}))
			}
			want, err := itemsOf(openStore(t, copyDisk(sound)))
			check(t, err)
			eachHarm(t, sound, tablesOf(t, sound), 1, func(t *testing.T, drive *vfs.MemFS, _ string) {
				wantClass(t, readOnly(drive, verified), store.ErrCorrupt, pebbleDir)
				if err := readOnly(drive, func(s *store.Store) error { return wantTruthOrDamage(t, s, want) }); err != nil {
					wantClass(t, err, store.ErrCorrupt)
				}
				// An operator often learns of the damage by following.
				followed := copyDisk(drive)
				followOrRefuse(t, c, followed)
				if stats := repaired(t, followed, nil); stats.Ledger < at {
					t.Errorf("after following, the repair did %+v", stats)
				}
				check(t, c.finish(followed, storetest.Dir))
				// Replaying a crashed store's log may compact away a table whose damage is in a filter.
				if stats := repaired(t, drive, nil); !stats.Rebuilt && name != "crashed" || stats.Ledger != at {
					t.Errorf("the repair did %+v, want Pebble rebuilt at ledger %d", stats, at)
				}
				check(t, c.finish(drive, storetest.Dir))
			})
		})
	}
}

// tablesOf returns the tables that Pebble uses. A crash leaves others.
func tablesOf(t *testing.T, drive *vfs.MemFS) []string {
	return slices.DeleteFunc(pathsIn(t, drive, pebbleDir, ".sst"), func(path string) bool {
		without := copyDisk(drive)
		check(t, without.Remove(path))
		return readOnly(without, func(*store.Store) error { return nil }) == nil
	})
}

func TestVerifyFindsAFlipAnywhereInATable(t *testing.T) {
	t.Parallel()
	c := smallChain(t, 30)
	sound, cases := c.diskAt(t, 31), 0
	for _, path := range tablesOf(t, sound) {
		for offset := len(contentOf(t, sound, path)) - 1; offset >= 0; offset -= sweepStride(211, false) + 2 {
			drive := copyDisk(sound)
			flipBit(t, drive, path, offset)
			if err := readOnly(drive, verified); !errors.Is(err, store.ErrCorrupt) || !strings.Contains(err.Error(), path) {
				t.Errorf("a flip at offset %d of %s gave %v", offset, path, err)
			}
			cases++
		}
	}
	t.Logf("%d cases of damage", cases)
}

func TestRepairRebuildsPebbleFromNothing(t *testing.T) {
	c := smallChain(t, 30)
	for _, suffix := range []string{"", ".sst", ".log"} {
		drive := c.diskAt(t, 31)
		for _, path := range pathsIn(t, drive, pebbleDir, suffix) {
			check(t, drive.Remove(path))
		}
		if suffix == "" {
			check(t, drive.Remove(pebbleDir))
		}
		if stats := repaired(t, drive, nil); stats.Ledger != 31 || stats.Rebuilt != (suffix != ".log") {
			t.Errorf("without *%s, the repair did %+v", suffix, stats)
		}
		check(t, c.finish(drive, storetest.Dir))
	}
}

func TestRepairOfASoundStoreDoesNothing(t *testing.T) {
	c := smallChain(t, 30)
	drive := c.crashedAt(t, 30, 32)
	if stats := repaired(t, drive, nil); stats.Ledger != 32 || stats.Rebuilt || len(stats.Fetched)+stats.MergesRerun > 0 {
		t.Errorf("the repair did %+v", stats)
	}
	check(t, c.finish(drive, storetest.Dir))
}

func TestRepairLeavesWhatItCannotMend(t *testing.T) {
	c := smallChain(t, 30)
	t.Run("a store without Pebble's manifest or a spare", func(t *testing.T) {
		drive := c.crashedAt(t, 30, 32)
		check(t, errors.Join(drive.Remove(sparePath), drive.Remove(sparePath+".1")))
		for _, path := range pathsIn(t, drive, pebbleDir, "") {
			if strings.Contains(path, "/MANIFEST") {
				flipBit(t, drive, path, 10)
			}
		}
		wantUnmendable(t, drive, c.from.Archive)
	})
	t.Run("a bucket that the archive lacks", func(t *testing.T) {
		drive := c.diskAt(t, 30)
		hash := xdr.Hash(manifestOf(t, drive).Lists[bucketlist.Live][0].Curr)
		flipBit(t, drive, bucketPath(hash), 30)
		wantUnmendable(t, drive, chaintest.FS{Files: os.DirFS(t.TempDir())}, hash.HexString(), "live level 0 curr")
	})
}

func TestDamageIsNeverMergedOrBackedUp(t *testing.T) {
	c := deepChain(t, 4)
	drive := c.diskAt(t, c.start)
	// The next ledger spills this bucket into a merge. The flip is too far from the end for Open to see.
	path := bucketPath(xdr.Hash(manifestOf(t, drive).Lists[bucketlist.Live][3].Curr))
	flipBit(t, drive, path, 100)
	s := openStore(t, drive)
	_, err := s.Backup(t.Context(), "/copy")
	wantClass(t, err, store.ErrCorrupt, path)
	if _, err := store.Open("/copy", storetest.Options(drive)); err == nil {
		t.Error("the failed backup opens")
	}
	wantClass(t, errors.Join(c.follow(s, c.start+1, nil), compacted(s)), store.ErrCorrupt, path)
	wantClass(t, c.follow(s, c.last, nil), store.ErrCorrupt, path)
}

// A lost or swapped file must stop Open. Dropping the merge that needs it would give a wrong hash many ledgers later.
func TestOpenNamesAFuturesLostFileAndKeepsTheFuture(t *testing.T) {
	c := smallChain(t, 1)
	sound := c.diskAt(t, 31)
	paths := pathsIn(t, sound, bucketsDir, ".xdr")
	for i, path := range paths {
		for _, swap := range []bool{false, true} {
			drive := copyDisk(sound)
			check(t, drive.Remove(path))
			if swap {
				setContent(t, drive, path, contentOf(t, sound, paths[(i+1)%len(paths)]))
			}
			_, err := store.Open(storetest.Dir, storetest.Options(drive))
			wantClass(t, err, store.ErrCorrupt, path)
			setContent(t, drive, path, contentOf(t, sound, path))
			check(t, withStore(drive, storetest.Dir, verified))
			if manifestOf(t, drive).Lists != manifestOf(t, sound).Lists {
				t.Fatal("the failed Open has changed the lists")
			}
		}
	}
}

// An archived entry that reads as absent could be created again, so a failed read must reach the caller.
func TestFailingHotArchiveReadIsAnErrorNotAnAbsence(t *testing.T) {
	c := deepChain(t, 1)
	sound := c.diskAt(t, c.start)
	items, err := itemsOf(openStore(t, copyDisk(sound)))
	check(t, err)
	key := sample.Key(items[slices.IndexFunc(items, func(item store.Item) bool { return item.Status == store.Archived })].Entry)

	var broken atomic.Bool
	s := openStore(t, faultfs.New(sound, func(op faultfs.Op) error {
		if op.Kind == faultfs.Read && broken.Load() {
			return syscall.EIO
		}
		return nil
	}))
	snapshot, err := s.Snapshot()
	check(t, err)
	defer snapshot.Close()
	ledger, err := s.Begin(c.start + 1)
	check(t, err)
	tx, err := ledger.Begin()
	check(t, err)
	// This caches the live list's answer, so that only the hot archive's read is left to fail.
	if _, found, err := snapshot.Get(key); found || err != nil {
		t.Fatalf("the live list gave %v and %v", found, err)
	}
	broken.Store(true)
	_, err = snapshot.Lookup(key)
	wantClass(t, err, syscall.EIO)
	_, _, err = tx.GetArchived(key)
	wantClass(t, err, syscall.EIO)
	_, err = tx.Restore(key, c.start+100)
	wantClass(t, err, syscall.EIO)
}
