//go:build unix

package store_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func forReading(fsys vfs.FS) *store.Options {
	o := storetest.Options(fsys)
	o.ReadOnly = true
	return o
}

func closedStoreOnDisk(t *testing.T) string {
	s, dir := storeOnDisk(t, smallChain(t, 30))
	check(t, s.Close())
	return dir
}

func TestReadersShareAStore(t *testing.T) {
	t.Parallel()
	c := smallChain(t, 30)
	for dir, fsys := range map[string]vfs.FS{closedStoreOnDisk(t): vfs.Default, storetest.Dir: faultfs.New(c.diskAt(t, c.start), soundDisk)} {
		var readers []*store.Store
		for range 3 {
			s, err := store.Open(dir, forReading(fsys))
			check(t, err)
			readers = append(readers, s)
		}
		for _, s := range readers {
			_, err := store.Open(dir, storetest.Options(fsys))
			wantClass(t, err, store.ErrLocked, "for reading")
			_, err = s.Verify(t.Context())
			check(t, errors.Join(err, s.Close()))
		}
		writer, err := store.Open(dir, storetest.Options(fsys))
		check(t, err)
		_, err = store.Open(dir, forReading(fsys))
		wantClass(t, err, store.ErrLocked)
		check(t, writer.Close())
	}
}

const lockVariable = "LEDGERSTORE_TEST_LOCK"

// lockAsFormat1 takes the lock in another process, with the call that format 1's release makes.
func lockAsFormat1(t *testing.T, dir string) (locked bool, release func()) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestReadersAndFormat1ExcludeEachOther$")
	cmd.Env = append(os.Environ(), lockVariable+"="+filepath.Join(dir, "LOCK"))
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stdout, err := cmd.StdoutPipe()
	check(t, errors.Join(err, cmd.Start()))
	line, err := bufio.NewReader(stdout).ReadString('\n')
	check(t, err)
	return line == "true\n", func() { check(t, errors.Join(stdin.Close(), cmd.Wait())) }
}

func TestReadersAndFormat1ExcludeEachOther(t *testing.T) {
	if path := os.Getenv(lockVariable); path != "" {
		lock, err := vfs.Default.Lock(path)
		fmt.Println(err == nil)
		if _, _ = io.Copy(io.Discard, os.Stdin); err == nil {
			check(t, lock.Close())
		}
		return
	}
	t.Parallel()
	dir := closedStoreOnDisk(t)
	check(t, os.Remove(filepath.Join(dir, "LOCK"))) // as a copy may lack it
	first, err := store.Open(dir, forReading(nil))
	check(t, err)
	second, err := store.Open(dir, forReading(nil))
	check(t, err)
	// Neither a refused writer nor a reader that leaves may drop the process's lock.
	_, err = store.Open(dir, nil)
	wantClass(t, err, store.ErrLocked)
	check(t, first.Close())
	locked, release := lockAsFormat1(t, dir)
	if release(); locked {
		t.Error("format 1's lock was taken beside a reader")
	}
	check(t, second.Close())

	locked, release = lockAsFormat1(t, dir)
	defer release()
	if !locked {
		t.Fatal("the lock outlasts its readers")
	}
	for _, o := range []*store.Options{forReading(nil), nil} {
		_, err := store.Open(dir, o)
		if wantClass(t, err, store.ErrLocked); strings.Contains(err.Error(), "for reading") {
			t.Errorf("a writer is taken for a reader: %v", err)
		}
	}
}

func TestReadingWritesNothing(t *testing.T) {
	t.Parallel()
	dir := closedStoreOnDisk(t)
	list := func() map[string]string {
		files := map[string]string{}
		check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				files[path] = fmt.Sprint(info.Size(), info.ModTime())
			}
			return err
		}))
		return files
	}
	before := list()
	s, err := store.Open(dir, forReading(nil))
	check(t, err)
	_, err = s.Verify(t.Context())
	check(t, errors.Join(err, s.Close()))
	if after := list(); !maps.Equal(before, after) {
		t.Errorf("the files were\n%v\nand are\n%v", before, after)
	}

	c := smallChain(t, 30)
	s, err = store.Open(storetest.Dir, forReading(faultfs.New(c.diskAt(t, c.start), func(op faultfs.Op) error {
		if op.Kind != faultfs.Read {
			t.Errorf("a reader did a %s of %s", op.Kind, op.Path)
		}
		return nil
	})))
	check(t, err)
	_, err = s.Verify(t.Context())
	check(t, errors.Join(err, s.Close()))
}

func TestWithProgressKeepsCallsApart(t *testing.T) {
	t.Parallel()
	o := forReading(nil)
	s, err := store.Open(closedStoreOnDisk(t), o)
	check(t, err)
	defer s.Close()
	verifying, copying := map[string]bool{}, map[string]bool{}
	verified := make(chan error)
	go func() {
		_, err := s.Verify(store.WithProgress(t.Context(), func(now store.Progress) { verifying[now.Step] = true }))
		verified <- err
	}()
	_, err = s.Backup(store.WithProgress(t.Context(), func(now store.Progress) { copying[now.Step] = true }), t.TempDir())
	check(t, errors.Join(err, <-verified))
	if !verifying["comparing entries"] || verifying["copying buckets"] || !copying["loading entries"] || copying["comparing entries"] {
		t.Errorf("Verify heard of %v, and Backup of %v", verifying, copying)
	}
}
