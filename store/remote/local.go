package remote

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// local is a tree on this machine.
type local struct {
	root string
	top  string // root, or its nearest ancestor that existed at the start: the last directory to sync
}

func openLocal(root string) (*local, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	top := root
	for !exists(top) && top != filepath.Dir(top) {
		top = filepath.Dir(top)
	}
	return &local{root: root, top: top}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (l *local) path(name string) string { return filepath.Join(l.root, filepath.FromSlash(name)) }

// explain drops the path, which the caller adds, and tells a missing tree from a missing file.
func (l *local) explain(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) && name != Self && !exists(l.root) {
		return fmt.Errorf("there is no directory %s: %w", l.root, fs.ErrNotExist)
	}
	if wrapper, ok := errors.AsType[*fs.PathError](err); ok {
		return wrapper.Err
	}
	return err
}

// get is never asked to resume, as no local failure is transient.
func (l *local) get(ctx context.Context, name string, _ int64) (download, error) {
	f, err := os.Open(l.path(name))
	if err != nil {
		return download{}, l.explain(name, err)
	}
	d := download{body: interruptible(ctx, f)}
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		d.length = info.Size()
	}
	return d, nil
}

func (l *local) stat(_ context.Context, name string) error {
	info, err := os.Stat(l.path(name))
	if err == nil && info.IsDir() {
		return fs.ErrNotExist // as in a bucket, where only files exist
	}
	return l.explain(name, err)
}

func (l *local) list(_ context.Context, dir string, limit int) ([]string, error) {
	entries, err := os.ReadDir(l.path(dir))
	if err != nil {
		return nil, l.explain(dir, err)
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		if names[i] = entry.Name(); entry.IsDir() {
			names[i] += "/"
		}
	}
	return firstSorted(names, limit), nil
}

func firstSorted(names []string, limit int) []string {
	slices.Sort(names)
	return names[:min(limit, len(names))]
}

func (l *local) put(ctx context.Context, name string, write func(io.Writer) error) error {
	path := l.path(name)
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	temp := filepath.Join(dir, ".tmp-"+rand.Text())
	err := writeSynced(ctx, temp, write)
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	// Any directory on the way may be new, made by this call or by one that has not synced it yet.
	for ; ; dir = filepath.Dir(dir) {
		if err := disk.SyncDir(vfs.Default, dir); err != nil || len(dir) <= len(l.top) {
			return err
		}
	}
}

func writeSynced(ctx context.Context, path string, write func(io.Writer) error) error {
	created, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	f := interruptible(ctx, created)
	defer f.Close()
	if err := writeBuffered(f, write); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return errors.Join(f.Close(), ctx.Err())
}

func writeBuffered(w io.Writer, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	if err := write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

// interruptibleFile closes when its context ends, which also wakes a read that waits on a FIFO.
type interruptibleFile struct {
	*os.File
	stop func() bool
}

func interruptible(ctx context.Context, f *os.File) interruptibleFile {
	return interruptibleFile{f, context.AfterFunc(ctx, func() { _ = f.Close() })}
}

func (f interruptibleFile) Close() error {
	if !f.stop() {
		return nil
	}
	return f.File.Close()
}
