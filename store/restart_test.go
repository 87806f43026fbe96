package store_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// watchBuckets returns a disk and a function that lists the bucket files that have been written on it.
func watchBuckets(mem *vfs.MemFS) (*faultfs.FS, func() []string) {
	var written sync.Map
	disk := faultfs.New(mem, func(op faultfs.Op) error {
		if (op.Kind == faultfs.Rename || op.Kind == faultfs.Create) && strings.HasPrefix(op.Path, bucketsDir+"/bucket-") {
			written.Store(op.Path, true)
		}
		return nil
	})
	return disk, func() (paths []string) {
		for path := range written.Range {
			paths = append(paths, path.(string))
		}
		slices.Sort(paths)
		return paths
	}
}

func futuresIn(t *testing.T, disk vfs.FS, state futurebucket.State) (n int) {
	for _, list := range manifestOf(t, disk).Lists {
		for _, level := range list {
			if level.Next.State == state {
				n++
			}
		}
	}
	return n
}

// Half an import does not open, and the second attempt keeps each bucket that the first one verified.
func TestInterruptedImportResumesWithoutFetchingOrWritingTwice(t *testing.T) {
	c := deepChain(t, 2)
	var mu sync.Mutex
	fetched, limit := map[string]bool{}, 20
	from := c.from
	from.Archive = archiveFunc(func(ctx context.Context, name string) (io.ReadCloser, error) {
		mu.Lock()
		defer mu.Unlock()
		if len(fetched) == limit {
			return nil, io.ErrClosedPipe
		}
		fetched[name] = true
		return c.from.Archive.Open(ctx, name)
	})
	first := vfs.NewCrashableMem()
	_, err := store.Import(t.Context(), storetest.Dir, from, storetest.Options(first))
	wantClass(t, err, io.ErrClosedPipe)
	if _, err := store.Open(storetest.Dir, storetest.Options(first)); !errors.Is(err, store.ErrUnfinished) {
		t.Fatalf("opening half an import gave %v", err)
	}

	disk, written := watchBuckets(copyDisk(first))
	kept := pathsIn(t, disk, bucketsDir, ".xdr")
	fetched, limit = map[string]bool{}, -1
	s, err := store.Import(t.Context(), storetest.Dir, from, storetest.Options(disk))
	check(t, err)
	check(t, s.Close())
	if len(kept) < 10 {
		t.Fatalf("only %d buckets were kept", len(kept))
	}
	for _, list := range manifestOf(t, disk).Lists {
		for _, hash := range list.Buckets() {
			had := hash == xdr.Hash{} || slices.Contains(kept, bucketPath(hash))
			if fetched[archive.BucketPath(hash)] == had || slices.Contains(written(), bucketPath(hash)) == had {
				t.Errorf("bucket %x: kept is %v, and so is fetched or written", hash, had)
			}
		}
	}
	check(t, c.finish(disk, storetest.Dir))
}

// An archive leaves pending merges out, so the import must work them out from the levels.
func TestImportOfClearedFuturesRestartsTheMerges(t *testing.T) {
	t.Parallel()
	c := deepChain(t, 64)
	file, err := c.from.Archive.Open(t.Context(), archive.StatePath(c.start))
	check(t, err)
	defer file.Close()
	state, err := archive.ReadState(file)
	check(t, err)
	if _, merges := state.Lists.References(); len(merges) > 0 {
		t.Fatal("the archive's futures are not clear")
	}
	disk := c.diskAt(t, c.start)
	if futuresIn(t, disk, futurebucket.StateHashInputs) < 10 {
		t.Error("the import has not restarted every level's merge")
	}
	check(t, c.finish(disk, storetest.Dir))
}

func TestMergesResumeFromInputsAndAreNeverRedone(t *testing.T) {
	c := deepChain(t, 4)
	want := outputPaths(t, c.diskAt(t, c.start))

	// No merge gets to read its inputs before the power is cut.
	var imported atomic.Bool
	first := faultfs.New(vfs.NewCrashableMem(), func(op faultfs.Op) error {
		if op.Kind == faultfs.Remove && strings.HasSuffix(op.Path, "UNFINISHED") {
			imported.Store(true)
		}
		if imported.Load() && op.Kind == faultfs.Read && strings.HasPrefix(op.Path, bucketsDir+"/") {
			return syscall.EIO
		}
		return nil
	})
	s, err := store.Import(t.Context(), storetest.Dir, c.from, storetest.Options(first))
	check(t, err)
	check(t, s.Close())

	// reopen returns the files written by opening a disk after a power cut and finishing its merges.
	disk := first
	reopen := func() []string {
		var written func() []string
		disk, written = watchBuckets(disk.Cut(0, 0))
		check(t, withStore(disk, storetest.Dir, compacted))
		return written()
	}
	if got := reopen(); !slices.Equal(got, want) {
		t.Errorf("from input hashes: wrote %q, want %q", got, want)
	}
	if got := reopen(); len(got) > 0 || futuresIn(t, disk, futurebucket.StateHashOutput) > 0 {
		t.Errorf("from input hashes with finished merges: wrote %q", got)
	}
	check(t, withStore(disk, storetest.Dir, func(s *store.Store) error {
		for stats, _ := s.Stats(); stats.Merges > 0; stats, _ = s.Stats() {
			runtime.Gosched()
		}
		return errors.Join(c.follow(s, c.start+1, nil), compacted(s))
	}))
	if got := reopen(); len(got) > 0 || futuresIn(t, disk, futurebucket.StateHashOutput) == 0 {
		t.Errorf("from output hashes: wrote %q", got)
	}
	check(t, c.finish(disk, storetest.Dir))
}

func TestSealedLedgerResumesFromItsRun(t *testing.T) {
	c := smallChain(t, 30)
	disk := faultfs.New(c.diskAt(t, 30), soundDisk)
	s := openStore(t, disk)
	ledger, err := s.Begin(31)
	check(t, err)
	_, err = ledger.Update(transactionsOf(t, c)[31])
	check(t, err)
	sealed, err := s.Seal(t.Context(), ledger, ledger.Protocol())
	check(t, err)

	// A repair keeps the saved run, and forgets the results of its merges.
	repaired := disk.Cut(0, 0)
	_, err = store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(repaired))
	check(t, err)
	after, written := watchBuckets(repaired)
	check(t, withStore(after, storetest.Dir, func(s *store.Store) error {
		return s.Pending().Commit(c.meta(t, 31).LedgerHeaderHistoryEntry().Header)
	}))
	if levelZero := manifestOf(t, after).Lists[bucketlist.Live][0]; !slices.Contains(written(), bucketPath(xdr.Hash(levelZero.Curr))) {
		t.Error("the run was not merged again")
	}
	check(t, c.finish(after, storetest.Dir))

	after, written = watchBuckets(disk.Cut(0, 0))
	if openStore(t, after).Pending() == nil || len(written()) > 0 {
		t.Errorf("after Seal has returned, opening lost the ledger or wrote %q", written())
	}
	check(t, sealed.Abort())
	if openStore(t, disk.Cut(0, 0)).Pending() != nil {
		t.Error("an aborted ledger is back")
	}
}

// Each merge that a crash cuts short starts again from its inputs, and must give the same bucket.
func TestCrashAtEveryLedgerWithMergesInFlightChangesNoHash(t *testing.T) {
	t.Parallel()
	c := deepChain(t, 34)
	disk := c.diskAt(t, c.start)
	for ledger := c.start + 1; ledger < c.last; ledger++ {
		running := faultfs.New(disk, soundDisk)
		check(t, withStore(running, storetest.Dir, func(s *store.Store) error {
			return c.follow(s, ledger, func(uint32) { disk = running.Cut(0, 0) })
		}))
	}
	check(t, c.finish(disk, storetest.Dir))
}

// The newest buckets cannot be fetched from an archive, so they must never exist only in memory.
func TestLevelZeroOfBothListsIsOnDiskAtCommit(t *testing.T) {
	c := deepChain(t, 3)
	disk := c.crashedAt(t, c.start, c.last)
	files := pathsIn(t, disk, bucketsDir, ".xdr")
	check(t, withStore(disk, storetest.Dir, verified))
	m := manifestOf(t, disk)
	for _, kind := range bucketlist.Kinds {
		if path := bucketPath(xdr.Hash(m.Lists[kind][0].Curr)); m.Ledger() != c.last || !slices.Contains(files, path) {
			t.Errorf("at ledger %d, the crash left no %s for %v", m.Ledger(), path, kind)
		}
	}
}

// That includes the inputs and outputs of pending merges, which no level holds.
func TestCleanUpKeepsAllThatTheStoredStateNames(t *testing.T) {
	c := smallChain(t, 1)
	disk := c.diskAt(t, 1)
	for ledger := uint32(2); ledger <= c.last; ledger++ {
		check(t, withStore(disk, storetest.Dir, func(s *store.Store) error { return errors.Join(c.follow(s, ledger, nil), compacted(s)) }))
		present := pathsIn(t, disk, bucketsDir, ".xdr")
		files, merges := manifestOf(t, disk).Lists.References()
		for key := range maps.Values(merges) {
			files = append(files, bucketlist.Reference{Hash: key.Curr}, bucketlist.Reference{Hash: key.Snap})
		}
		for _, file := range files {
			if file.Hash != (xdr.Hash{}) && !slices.Contains(present, bucketPath(file.Hash)) {
				t.Fatalf("ledger %d: bucket %x is gone", ledger, file.Hash)
			}
		}
	}
}

func TestFollowingDeletesUnneededBuckets(t *testing.T) {
	t.Parallel()
	c := deepChain(t, 100)
	disk, written := watchBuckets(c.diskAt(t, c.start))
	s := openStore(t, disk)
	// Each level has a curr, a snap and an output. The last checkpoint has its own of the four levels that spill here.
	const most = (3*bucketlist.Levels + 2*4) * len(bucketlist.Kinds)
	check(t, c.follow(s, c.last, func(ledger uint32) {
		if n := len(pathsIn(t, disk, bucketsDir, ".xdr")); n > most {
			t.Fatalf("ledger %d has %d bucket files", ledger, n)
		}
	}))
	check(t, s.Close())
	if left := pathsIn(t, disk, bucketsDir, ""); len(left) > most || len(written()) < 2*most {
		t.Errorf("of %d files written, %d are left", len(written()), len(left))
	}
}

func TestOpenLedgerLeavesNoTraceAfterACrash(t *testing.T) {
	node := storetest.Genesis(t, 23)
	_, err := node.Next().Update(storetest.Put(sample.Account(1, 5)))
	check(t, err)
	node.Crash()
	node.Write()
	if item := node.Lookup(sample.Account(1, 5)); item.Status != store.Absent {
		t.Errorf("the entry is %v", item.Status)
	}
}
