package store_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// sealFixtureLedger is the workload of testdata/format1: it writes an account, and data that soon expires. The
// fixtures of later formats add transactions to it.
func sealFixtureLedger(t *testing.T, s *store.Store, more ...func(*txn.Tx) error) *store.Sealed {
	n := s.Sequence() + 1
	ledger, err := s.Begin(n)
	check(t, err)
	data := sample.Data(int(n%3), fmt.Sprint("key", n), sample.Persistent, "value")
	if n%4 == 0 {
		data.Data.ContractData.Durability = sample.Temporary
	}
	_, err = ledger.Update(storetest.Put(sample.Account(int(n%7), int64(n)), data, sample.TTL(data, n+5)))
	check(t, err)
	for _, work := range more {
		_, err = ledger.Update(work)
		check(t, err)
	}
	sealed, err := s.Seal(t.Context(), ledger, 25)
	check(t, err)
	return sealed
}

// The fixture was written by the first release and is never regenerated. It is at ledger 42 with ledger 43 sealed, and
// has both lists, compressed and plain buckets, finished merges, and one into live level 1 that has yet to run.
// hashes.txt has the bucket list hashes of ledgers 43 to 140, from a run of that release that was never interrupted.
func TestFormat1OpensVerifiesAndContinues(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	check(t, os.CopyFS(dir, os.DirFS("testdata/format1/store")))
	recorded, err := os.ReadFile("testdata/format1/hashes.txt")
	check(t, err)

	verify := func(s *store.Store, want store.VerifyStats) {
		t.Helper()
		got, err := s.Verify(t.Context())
		if got.Buckets = 0; err != nil || got != want {
			t.Fatalf("Verify gave %+v and %v, want %+v", got, err, want)
		}
		check(t, s.Close())
	}
	before := treeOf(t, vfs.Default, dir)
	s, err := store.Open(dir, &store.Options{ReadOnly: true})
	check(t, err)
	verify(s, store.VerifyStats{Ledger: 42, LiveEntries: 30, ArchivedEntries: 26})
	if !maps.Equal(treeOf(t, vfs.Default, dir), before) {
		t.Error("opening to read changed the store")
	}

	s, err = store.Open(dir, nil)
	check(t, err)
	if stamp := contentOf(t, vfs.Default, dir+"/FORMAT"); string(stamp) != "ledgerstore format 3\n" {
		t.Errorf("opening to write left the stamp %q", stamp)
	}
	sealed := s.Pending()
	for i, want := range strings.Fields(string(recorded)) {
		if i > 0 {
			sealed = sealFixtureLedger(t, s)
		}
		if sealed == nil || sealed.BucketListHash().HexString() != want {
			t.Fatalf("ledger %d is not sealed with the hash %s", 43+i, want)
		}
		check(t, sealed.Commit(sealed.Header()))
	}
	verify(s, store.VerifyStats{Ledger: 140, LiveEntries: 28, ArchivedEntries: 101})
}

func TestMigrationSurvivesAPowerCutAtEveryWrite(t *testing.T) {
	fixture := vfs.NewCrashableMem()
	check(t, errors.Join(disk.MakeDir(fixture, pebbleDir), disk.MakeDir(fixture, bucketsDir)))
	for path, content := range treeOf(t, vfs.Default, "testdata/format1/store") {
		setContent(t, fixture, strings.TrimPrefix(path, "testdata/format1"), []byte(content))
	}
	var mu sync.Mutex
	var cuts []*vfs.MemFS
	var drive *faultfs.FS
	drive = faultfs.New(fixture, func(op faultfs.Op) error {
		if op.Kind != faultfs.Read {
			mu.Lock()
			defer mu.Unlock()
			cuts = append(cuts, drive.Cut(50*(len(cuts)%2), uint64(len(cuts))))
		}
		return nil
	})
	check(t, withStore(drive, storetest.Dir, func(*store.Store) error { return nil }))
	for i, cut := range cuts {
		check(t, withStore(cut, storetest.Dir, func(s *store.Store) error {
			if s.Sequence() != 42 || s.Pending() == nil {
				t.Errorf("cut %d: the store is at ledger %d, or has lost its sealed one", i, s.Sequence())
			}
			return verified(s)
		}))
		if format := manifestOf(t, cut).Format; format != 3 {
			t.Errorf("cut %d: the manifest has format %d", i, format)
		}
	}
}

func TestFormat1IsRepaired(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"pebble", "SPARE", "FORMAT"} {
		dir := filepath.Join(t.TempDir(), "store")
		check(t, errors.Join(os.CopyFS(dir, os.DirFS("testdata/format1/store")), os.RemoveAll(filepath.Join(dir, lost))))
		stats, err := store.Repair(t.Context(), dir, nil, nil)
		if err != nil || stats.Ledger != 42 || stats.Rebuilt != (lost == "pebble") {
			t.Fatalf("without %s, the repair gave %+v and %v", lost, stats, err)
		}
		check(t, withStore(vfs.Default, dir, func(s *store.Store) error {
			if sealed := s.Pending() != nil; sealed == stats.Rebuilt {
				t.Errorf("without %s, a ledger is sealed: %v", lost, sealed)
			}
			return verified(s)
		}))
	}
}
