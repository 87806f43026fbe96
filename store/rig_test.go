package store_test

// What the tests of crashes, failing disks and damage share.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

const (
	bucketsDir = storetest.Dir + "/buckets"
	pebbleDir  = storetest.Dir + "/pebble"
	sparePath  = storetest.Dir + "/SPARE"
)

// A chain is a state to import and the ledgers after it. A store that reaches the last has matched every header.
type chain struct {
	from        store.Checkpoint
	metas       chaintest.Metas
	start, last uint32
}

func generated(t *testing.T, plan chaintest.Plan) chain {
	c := chaintest.Generate(t, plan)
	return chain{from: c.Checkpoint(), metas: c.Metas, start: c.Start, last: c.Last}
}

// smallChain has few entries, so a sweep can afford many points on it. It ends at ledger 33, just after a spill of
// levels 0 to 2.
func smallChain(t *testing.T, start uint32) chain {
	return generated(t, chaintest.Plan{Start: start, Ledgers: 33 - start, Keys: 60})
}

// deepChain fills every level of both lists. It starts at a checkpoint, and its first ledger spills levels 0 to 3.
func deepChain(t *testing.T, ledgers uint32) chain { return generated(t, deepPlan(ledgers)) }

func deepPlan(ledgers uint32) chaintest.Plan {
	return chaintest.Plan{Start: chaintest.DeepStart, Ledgers: ledgers, Keys: 1200, Transactions: 12}
}

func (c chain) meta(t *testing.T, ledger uint32) (closed xdr.LedgerCloseMeta) {
	check(t, closed.UnmarshalBinary(c.metas[ledger-c.start-1]))
	return closed
}

// follow applies the chain up to a ledger, unless the store is past it.
func (c chain) follow(s *store.Store, until uint32, committed func(uint32)) error {
	at, err := ledgerOf(s)
	if err != nil || at >= until {
		return err
	}
	o := store.FollowOptions{Until: until}
	if committed != nil {
		o.Committed = func(ledger uint32, _ time.Duration) { committed(ledger) }
	}
	_, err = s.Follow(context.Background(), c.metas[at-c.start:], o)
	return err
}

// diskAt returns a disk with a closed store at a ledger, whose merges have finished.
func (c chain) diskAt(t *testing.T, ledger uint32) *vfs.MemFS {
	drive := vfs.NewCrashableMem()
	s, err := store.Import(t.Context(), storetest.Dir, c.from, storetest.Options(drive))
	check(t, err)
	check(t, errors.Join(c.follow(s, ledger, nil), compacted(s), s.Close()))
	check(t, errors.Join(disk.SyncDir(drive, bucketsDir), disk.SyncDir(drive, pebbleDir)))
	return copyDisk(drive)
}

// crashedAt returns a disk whose store lost power after following from one ledger, where it was closed, to another.
func (c chain) crashedAt(t *testing.T, closed, crashed uint32) (cut *vfs.MemFS) {
	drive := faultfs.New(c.diskAt(t, closed), soundDisk)
	check(t, withStore(drive, storetest.Dir, func(s *store.Store) error {
		err := c.follow(s, crashed, nil)
		cut = drive.Cut(0, 0)
		return err
	}))
	return cut
}

// finish takes the store in dir to the chain's end, where it must be sound and hold no file that it does not need.
func (c chain) finish(drive vfs.FS, dir string) error {
	return withStore(drive, dir, func(s *store.Store) error {
		if err := errors.Join(c.follow(s, c.last, nil), compacted(s)); err != nil {
			return err
		}
		stats, err := s.Verify(context.Background())
		if err != nil {
			return err
		}
		names, err := drive.List(dir + "/buckets")
		if err == nil && (len(names) != stats.Buckets || stats.Ledger != c.last) {
			err = fmt.Errorf("ended at ledger %d of %d, with %d buckets in the files %q", stats.Ledger, c.last, stats.Buckets, names)
		}
		return err
	})
}

func soundDisk(faultfs.Op) error { return nil }

func copyDisk(drive *vfs.MemFS) *vfs.MemFS { return faultfs.New(drive, soundDisk).Cut(0, 0) }

// withStore makes the writer's caches tiny in a store that opens at an odd ledger, so that sweeps try both sizes.
func withStore(drive vfs.FS, dir string, work func(*store.Store) error) error {
	s, err := store.Open(dir, storetest.Options(drive))
	if err != nil {
		return err
	}
	if s.Sequence()%2 == 1 {
		(*writer.Writer)(s).Recent().Resize(2<<10, 64)
	}
	return errors.Join(work(s), s.Close())
}

func openStore(t *testing.T, drive vfs.FS) *store.Store {
	t.Helper()
	s, err := store.Open(storetest.Dir, storetest.Options(drive))
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func ledgerOf(s *store.Store) (uint32, error) {
	snapshot, err := s.Snapshot()
	if err != nil {
		return 0, err
	}
	defer snapshot.Close()
	return snapshot.Sequence(), nil
}

func compacted(s *store.Store) error {
	_, err := s.Compact(context.Background(), store.CompactOptions{})
	return err
}

func verified(s *store.Store) error {
	_, err := s.Verify(context.Background())
	return err
}

// wantClass fails the test unless err is of the class and mentions each of the words.
func wantClass(t *testing.T, err, class error, words ...string) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got %v, want an error of the class %q", err, class)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("the error does not mention %q: %v", word, err)
		}
	}
}

// unlessHung gives up on work that hangs, and shows where.
func unlessHung(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-time.After(time.Minute):
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
		panic("a call hangs")
	}
}

// pathsIn lists a directory's files that end in suffix, sorted.
func pathsIn(t *testing.T, drive vfs.FS, dir, suffix string) (paths []string) {
	t.Helper()
	names, err := drive.List(dir)
	check(t, err)
	for _, name := range slices.Sorted(slices.Values(names)) {
		if strings.HasSuffix(name, suffix) {
			paths = append(paths, drive.PathJoin(dir, name))
		}
	}
	return paths
}

func contentOf(t *testing.T, drive vfs.FS, path string) []byte {
	t.Helper()
	content, err := disk.ReadFile(drive, path, math.MaxInt64)
	check(t, err)
	return content
}

func setContent(t *testing.T, drive vfs.FS, path string, content []byte) {
	t.Helper()
	check(t, disk.WriteFile(drive, path, slices.Clone(content)))
}

// treeOf returns the content of each file below dir.
func treeOf(t *testing.T, drive vfs.FS, dir string) map[string]string {
	tree := map[string]string{}
	for _, path := range pathsIn(t, drive, dir, "") {
		info, err := drive.Stat(path)
		check(t, err)
		if !info.IsDir() {
			tree[path] = string(contentOf(t, drive, path))
			continue
		}
		for below, content := range treeOf(t, drive, path) {
			tree[below] = content
		}
	}
	return tree
}

// manifestOf returns the manifest of a closed store.
func manifestOf(t *testing.T, drive vfs.FS) *storedir.Manifest {
	t.Helper()
	spare, err := storedir.DecodeSpare(contentOf(t, drive, sparePath))
	check(t, err)
	return &spare.Manifest
}

func bucketPath(hash xdr.Hash) string { return bucketsDir + "/bucket-" + hash.HexString() + ".xdr" }

// outputPaths returns a closed store's bucket files that no level holds: the outputs of its merges.
func outputPaths(t *testing.T, drive vfs.FS) []string {
	paths := pathsIn(t, drive, bucketsDir, ".xdr")
	for _, list := range manifestOf(t, drive).Lists {
		for _, hash := range list.Buckets() {
			paths = slices.DeleteFunc(paths, func(path string) bool { return path == bucketPath(hash) })
		}
	}
	if len(paths) == 0 {
		t.Fatal("the store has no merge output")
	}
	return paths
}

type archiveFunc func(ctx context.Context, name string) (io.ReadCloser, error)

func (f archiveFunc) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	return f(ctx, name)
}
