package store_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestBackupIsConsistentWhileLedgersClose(t *testing.T) {
	t.Parallel()
	c := deepChain(t, 40)
	disk := faultfs.New(c.diskAt(t, c.start), soundDisk)
	// Each step of the backup's copying waits for a ledger to close, and so for files to be swept.
	steps := make(chan struct{})
	o := storetest.Options(disk)
	s, err := store.Open(storetest.Dir, o)
	check(t, err)
	defer s.Close()

	var ledger uint32
	var backup errgroup.Group
	backup.Go(func() (err error) {
		ledger, err = s.Backup(store.WithProgress(t.Context(), func(store.Progress) { <-steps }), "/copy")
		return err
	})
	steps <- struct{}{}
	err = c.follow(s, c.start+30, func(uint32) { steps <- struct{}{} })
	close(steps)
	check(t, errors.Join(err, backup.Wait()))

	cut := disk.Cut(0, 0)
	check(t, cut.RemoveAll(storetest.Dir))
	check(t, withStore(cut, "/copy", func(s *store.Store) error {
		stats, err := s.Verify(t.Context())
		if stats.Ledger != c.start || ledger != c.start {
			t.Errorf("Backup gave ledger %d and the copy is at %d, want %d", ledger, stats.Ledger, c.start)
		}
		return err
	}))
	check(t, c.finish(cut, "/copy"))
}

// waysIn returns each call that takes a store's directory. The first three create one.
func waysIn(t *testing.T, c chain) []func(dir string, o *store.Options) error {
	closed := func(s *store.Store, err error) error {
		if err != nil {
			return err
		}
		return s.Close()
	}
	return []func(string, *store.Options) error{
		func(dir string, o *store.Options) error { return closed(store.Import(t.Context(), dir, c.from, o)) },
		func(dir string, o *store.Options) error {
			return closed(store.Genesis(t.Context(), dir, store.Network{Passphrase: "test", Protocol: 23}, o))
		},
		func(dir string, o *store.Options) error {
			s, err := store.Import(t.Context(), t.TempDir(), c.from, o)
			check(t, err)
			defer s.Close()
			_, err = s.Backup(t.Context(), dir)
			return err
		},
		func(dir string, o *store.Options) error { return closed(store.Open(dir, o)) },
		func(dir string, _ *store.Options) error {
			return closed(store.Open(dir, &store.Options{ReadOnly: true}))
		},
		func(dir string, o *store.Options) error {
			_, err := store.Repair(t.Context(), dir, nil, o)
			return err
		},
	}
}

// storeOnDisk opens a store at ledger 31 on the operating system's filesystem.
func storeOnDisk(t *testing.T, c chain) (*store.Store, string) {
	dir := filepath.Join(t.TempDir(), "store")
	s, err := store.Import(t.Context(), dir, c.from, storetest.Options(nil))
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	check(t, c.follow(s, 31, nil))
	return s, dir
}

func TestOpenStoreIsLockedUnderAnyName(t *testing.T) {
	t.Parallel()
	c := smallChain(t, 30)
	s, dir := storeOnDisk(t, c)
	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(dir, link))
	for _, enter := range waysIn(t, c) {
		wantClass(t, enter(link, storetest.Options(nil)), store.ErrLocked, "locked", "another process")
	}
	check(t, errors.Join(c.follow(s, 32, nil), s.Close()))
	check(t, c.finish(vfs.Default, dir))
}

func TestMistypedDirectoryCreatesNothing(t *testing.T) {
	parent := t.TempDir()
	for _, enter := range waysIn(t, smallChain(t, 30))[3:] {
		for _, dir := range []string{parent, filepath.Join(parent, "no", "such")} {
			wantClass(t, enter(dir, storetest.Options(nil)), fs.ErrNotExist, "there is no store")
		}
	}
	if left := pathsIn(t, vfs.Default, parent, ""); len(left) > 0 {
		t.Errorf("%q were created", left)
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	t.Parallel()
	c := smallChain(t, 30)
	s, held := storeOnDisk(t, c)
	check(t, s.Close())
	other := t.TempDir()
	setContent(t, vfs.Default, filepath.Join(other, "notes.txt"), []byte("mine"))
	for _, dir := range []string{held, other} {
		before := treeOf(t, vfs.Default, dir)
		for _, create := range waysIn(t, c)[:3] {
			wantClass(t, create(dir, storetest.Options(nil)), fs.ErrExist, "new or empty directory")
		}
		if !maps.Equal(before, treeOf(t, vfs.Default, dir)) {
			t.Errorf("%s has changed", dir)
		}
	}
}

func TestNewerFormatIsRefusedByNameAndLeftAlone(t *testing.T) {
	t.Parallel()
	c := smallChain(t, 30)
	s, dir := storeOnDisk(t, c)
	check(t, s.Close())
	setContent(t, vfs.Default, filepath.Join(dir, "FORMAT"), fmt.Appendln(nil, "ledgerstore format 99"))
	before := treeOf(t, vfs.Default, dir)
	for _, enter := range waysIn(t, c) {
		wantClass(t, enter(dir, storetest.Options(nil)), store.ErrUnsupported, "format 99", "upgrade")
	}
	if !maps.Equal(before, treeOf(t, vfs.Default, dir)) {
		t.Error("the store has changed")
	}
}
