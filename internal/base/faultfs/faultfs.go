// Package faultfs is an in-memory disk for tests, which can watch, delay, fail or drop any operation and cut the power.
package faultfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A Kind is a class of operations.
type Kind string

// The kinds. All but Read change the disk.
const (
	Read   Kind = "read" // also open, list and stat
	Create Kind = "create"
	Link   Kind = "link"
	Write  Kind = "write"
	Sync   Kind = "sync"
	Rename Kind = "rename"
	Remove Kind = "remove"
)

// An Op is an operation that is about to happen. A rename has its new name, and a file the name it was opened by.
type Op struct {
	Kind Kind
	Path string
}

// A Hook runs before each operation, on the caller's goroutine. Its error fails the operation; a failed write stores
// half of its bytes.
type Hook func(Op) error

// ErrLie is what a Hook returns to drop a sync and report success.
var ErrLie = errors.New("the disk lies")

// An FS passes operations to a crashable vfs.MemFS.
type FS struct {
	vfs.FS
	mem  *vfs.MemFS
	hook Hook

	// mu makes each operation atomic: MemFS renames in two steps, and deadlocks if it is cloned during a link.
	mu   sync.Mutex
	open map[io.Closer]string
}

// New puts a hook in front of mem.
func New(mem *vfs.MemFS, hook Hook) *FS {
	return &FS{FS: mem, mem: mem, hook: hook, open: map[io.Closer]string{}}
}

// Cut returns what a power cut would leave now, if the given percentage of unsynced blocks and names survived.
func (f *FS) Cut(percent int, seed uint64) *vfs.MemFS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(seed, 0))})
}

// Handles returns the paths of the files that are open or locked.
func (f *FS) Handles() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Values(f.open))
}

func get[T any](f *FS, kind Kind, path string, op func() (T, error)) (none T, err error) {
	switch err := f.hook(Op{kind, path}); {
	case errors.Is(err, ErrLie):
		return none, nil
	case err != nil:
		return none, &fs.PathError{Op: string(kind), Path: path, Err: err}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return op()
}

func (f *FS) do(kind Kind, path string, op func() error) error {
	_, err := get(f, kind, path, func() (struct{}, error) { return struct{}{}, op() })
	return err
}

func (f *FS) file(kind Kind, path string, open func() (vfs.File, error)) (vfs.File, error) {
	return get(f, kind, path, func() (vfs.File, error) {
		inner, err := open()
		if err != nil {
			return nil, err
		}
		f.open[inner] = path
		return &file{File: inner, handle: handle{f, inner}, path: path}, nil
	})
}

// Create implements vfs.FS.
func (f *FS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.file(Create, name, func() (vfs.File, error) { return f.mem.Create(name, category) })
}

// OpenReadWrite implements vfs.FS.
func (f *FS) OpenReadWrite(name string, category vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	return f.file(Create, name, func() (vfs.File, error) { return f.mem.OpenReadWrite(name, category) })
}

// ReuseForWrite implements vfs.FS.
func (f *FS) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.file(Rename, newName, func() (vfs.File, error) { return f.mem.ReuseForWrite(oldName, newName, category) })
}

// Open implements vfs.FS.
func (f *FS) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	return f.file(Read, name, func() (vfs.File, error) { return f.mem.Open(name) })
}

// OpenDir implements vfs.FS.
func (f *FS) OpenDir(name string) (vfs.File, error) {
	return f.file(Read, name, func() (vfs.File, error) { return f.mem.OpenDir(name) })
}

// List implements vfs.FS.
func (f *FS) List(dir string) ([]string, error) {
	return get(f, Read, dir, func() ([]string, error) { return f.mem.List(dir) })
}

// Stat implements vfs.FS.
func (f *FS) Stat(name string) (vfs.FileInfo, error) {
	return get(f, Read, name, func() (vfs.FileInfo, error) { return f.mem.Stat(name) })
}

// Link implements vfs.FS.
func (f *FS) Link(oldName, newName string) error {
	return f.do(Link, newName, func() error { return f.mem.Link(oldName, newName) })
}

// Rename implements vfs.FS.
func (f *FS) Rename(oldName, newName string) error {
	return f.do(Rename, newName, func() error { return f.mem.Rename(oldName, newName) })
}

// Remove implements vfs.FS.
func (f *FS) Remove(name string) error {
	return f.do(Remove, name, func() error { return f.mem.Remove(name) })
}

// RemoveAll implements vfs.FS.
func (f *FS) RemoveAll(name string) error {
	return f.do(Remove, name, func() error { return f.mem.RemoveAll(name) })
}

// MkdirAll implements vfs.FS.
func (f *FS) MkdirAll(dir string, perm os.FileMode) error {
	return f.do(Create, dir, func() error { return f.mem.MkdirAll(dir, perm) })
}

// Lock implements vfs.FS. The hook does not see it.
func (f *FS) Lock(name string) (io.Closer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	lock, err := f.mem.Lock(name)
	if err != nil {
		return nil, err
	}
	f.open[lock] = name
	return handle{f, lock}, nil
}

// Unwrap implements vfs.FS.
func (f *FS) Unwrap() vfs.FS { return f.mem }

type handle struct {
	fs    *FS
	inner io.Closer
}

func (h handle) Close() error {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	delete(h.fs.open, h.inner)
	return h.inner.Close()
}

type file struct {
	vfs.File
	handle
	path string
}

func (f *file) Close() error    { return f.handle.Close() }
func (f *file) Sync() error     { return f.fs.do(Sync, f.path, f.File.Sync) }
func (f *file) SyncData() error { return f.Sync() }

func (f *file) Stat() (vfs.FileInfo, error) { return get(f.fs, Read, f.path, f.File.Stat) }

func (f *file) Read(p []byte) (int, error) {
	return get(f.fs, Read, f.path, func() (int, error) { return f.File.Read(p) })
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	return get(f.fs, Read, f.path, func() (int, error) { return f.File.ReadAt(p, offset) })
}

func (f *file) Write(p []byte) (int, error) {
	n, err := get(f.fs, Write, f.path, func() (int, error) { return f.File.Write(p) })
	if err != nil {
		f.fs.mu.Lock()
		defer f.fs.mu.Unlock()
		n, _ = f.File.Write(p[:len(p)/2])
	}
	return n, err
}
