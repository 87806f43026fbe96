package remote_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

var quick = remote.Options{Clouds: testenv.Clouds, Timings: remote.Timings{Stall: 10 * time.Second, Backoff: time.Millisecond, MaxBackoff: 5 * time.Millisecond, Attempts: 3}}

func open(t *testing.T, location string, o remote.Options) *remote.Tree {
	t.Helper()
	tree, err := remote.Open(t.Context(), location, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	return tree
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func read(ctx context.Context, tree *remote.Tree, name string) ([]byte, error) {
	file, err := tree.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// writing returns a write function that writes data and then returns result.
func writing(data []byte, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		if _, err := w.Write(data); err != nil {
			return err
		}
		return result
	}
}

func wantContent(t *testing.T, tree *remote.Tree, name string, want []byte) {
	t.Helper()
	if got, err := read(t.Context(), tree, name); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s: got %d bytes and error %v, want the %d stored", name, len(got), err, len(want))
	}
}

func wantSize(t *testing.T, tree *remote.Tree, name string, want int) {
	t.Helper()
	file, err := tree.Open(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if got := file.(interface{ Size() int64 }).Size(); got != int64(want) {
		t.Errorf("%s: the size is %d, want %d", name, got, want)
	}
}

// wantError checks that err matches kind, unless that is nil, and mentions each phrase.
func wantError(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v", err, kind)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q lacks %q", err, phrase)
		}
	}
}

// checkWritable is the contract of every tree that can be written. big is the size of its largest file.
func checkWritable(t *testing.T, location string, big int) {
	ctx := t.Context()
	tree := open(t, location, quick)
	files := map[string][]byte{"empty": {}, "a/b/big.xdr.gz": noise(big), "a/odd name+%41#?.json": []byte("{}"), ".hidden/x": {1}}
	for name, data := range files {
		_, err := tree.Open(ctx, name)
		wantError(t, err, fs.ErrNotExist)
		if has, err := tree.Has(ctx, name); has || err != nil {
			t.Fatalf("Has(%q) before Put = %v, %v", name, has, err)
		}
		if err := tree.Put(ctx, name, writing(data, nil)); err != nil {
			t.Fatal(err)
		}
		if has, err := tree.Has(ctx, name); !has || err != nil {
			t.Fatalf("Has(%q) after Put = %v, %v", name, has, err)
		}
		wantContent(t, tree, name, data)
		wantSize(t, tree, name, len(data))
	}

	// An EOF from the producer is the failure most easily taken for success.
	for _, size := range []int{0, 1000, big} {
		for _, name := range []string{"empty", "never"} {
			wantError(t, tree.Put(ctx, name, writing(noise(size), io.EOF)), io.EOF, name)
		}
	}
	cancelled, cancel := context.WithCancel(ctx)
	wantError(t, tree.Put(cancelled, "never", func(w io.Writer) error {
		cancel()
		for {
			if _, err := w.Write(make([]byte, 1<<16)); err != nil {
				return err
			}
		}
	}), context.Canceled)
	wantContent(t, tree, "empty", nil)

	if err := tree.Put(ctx, "empty", writing([]byte("replaced"), nil)); err != nil {
		t.Fatal(err)
	}
	wantContent(t, tree, "empty", []byte("replaced"))

	for dir, want := range map[string][]string{".": {".hidden/", "a/", "empty"}, "a": {"b/", "odd name+%41#?.json"}} {
		if got, err := tree.List(ctx, dir, 10); err != nil || !slices.Equal(got, want) {
			t.Errorf("List(%q) = %q, %v, want %q", dir, got, err, want)
		}
	}
	wantContent(t, open(t, location+"/.hidden/x", quick), ".", []byte{1})
}

func TestLocal(t *testing.T) {
	t.Run("path", func(t *testing.T) { checkWritable(t, filepath.Join(t.TempDir(), "new", "100% odd"), 1<<20) })
	t.Run("URL", func(t *testing.T) { checkWritable(t, "file://"+filepath.ToSlash(t.TempDir())+"/a%20b", 1<<20) })
}

func TestMissingDirectoryIsNamedAndNotCreated(t *testing.T) {
	root := filepath.Join(t.TempDir(), "typo")
	_, err := open(t, root, quick).Open(t.Context(), "a/b")
	wantError(t, err, fs.ErrNotExist, "there is no directory "+root)
	_, err = os.Stat(root)
	wantError(t, err, fs.ErrNotExist)
}

func TestNamesStayInsideTheTree(t *testing.T) {
	dir := t.TempDir()
	tree := open(t, filepath.Join(dir, "root"), quick)
	if err := os.WriteFile(filepath.Join(dir, "x"), []byte("outside"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"", "../x", "/x", "a//b"} {
		if size := tree.Size(t.Context(), name); size != 0 {
			t.Errorf("%q has a size of %d", name, size)
		}
		_, err := tree.Open(t.Context(), name)
		wantError(t, err, fs.ErrInvalid)
		wantError(t, tree.Put(t.Context(), name, writing(nil, nil)), fs.ErrInvalid)
	}
}

func TestBadLocations(t *testing.T) {
	for location, phrase := range map[string]string{
		"":                             "empty",
		"ftp://me:secret@127.0.0.1/x":  "unknown kind of URL",
		"http://me:secret@127.0.0.1:x": "malformed",
		"s3:///x":                      "no host or bucket",
		"s3://me:secret@bucket":        "from the environment",
		"file://relative/path":         "absolute path",
	} {
		_, err := remote.Open(t.Context(), location, quick)
		wantError(t, err, nil, phrase)
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("error %q shows the password", err)
		}
	}
}
