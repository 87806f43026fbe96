package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

// local is a tree on this machine.
type local struct {
	root string
	top  string // root, or its nearest ancestor that existed at the start: the last directory to sync

	sweeping sync.Mutex
	swept    bool // the leftovers of killed writers have been removed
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
	if errors.Is(err, fs.ErrNotExist) && name != transfer.Self && !exists(l.root) {
		return fmt.Errorf("there is no directory %s: %w", l.root, fs.ErrNotExist)
	}
	if wrapper, ok := errors.AsType[*fs.PathError](err); ok {
		return wrapper.Err
	}
	return err
}

// Get is never asked to resume, as no local failure is transient.
func (l *local) Get(ctx context.Context, name string, _ int64) (transfer.Download, error) {
	f, err := os.Open(l.path(name))
	if err != nil {
		return transfer.Download{}, l.explain(name, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = f.Close() })
	d := transfer.Download{Body: interruptibleFile{f, stop}}
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		d.Length = info.Size()
	}
	return d, nil
}

func (l *local) Stat(_ context.Context, name string) error {
	info, err := os.Stat(l.path(name))
	if err == nil && info.IsDir() {
		return fs.ErrNotExist // as in a bucket, where only files exist
	}
	return l.explain(name, err)
}

func (l *local) List(_ context.Context, dir string, limit int) ([]string, error) {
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
	return transfer.FirstSorted(names, limit), nil
}

// interruptibleFile closes when its context ends, which also wakes a read that waits on a FIFO.
type interruptibleFile struct {
	*os.File
	stop func() bool
}

func (f interruptibleFile) Close() error {
	if !f.stop() {
		return nil
	}
	return f.File.Close()
}
