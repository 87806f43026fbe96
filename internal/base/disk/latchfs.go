package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Reporting wraps inner so that the failed change, and each later one, returns the latch's error.
func (l *Latch) Reporting(inner vfs.FS) vfs.FS { return &latchedFS{FS: inner, latch: l} }

// Silent wraps inner so that the failed change, and each later one, seems to succeed.
func (l *Latch) Silent(inner vfs.FS) vfs.FS { return &latchedFS{FS: inner, latch: l, silent: true} }

// LatchOf returns the latch of a filesystem from Reporting or Silent. Any other gets a new latch, which nothing trips.
func LatchOf(fsys vfs.FS) *Latch {
	if latched, ok := fsys.(*latchedFS); ok {
		return latched.latch
	}
	return NewLatch()
}

type latchedFS struct {
	vfs.FS
	latch  *Latch
	silent bool
}

// change runs one mutation unless the latch has tripped, and trips it if the mutation fails. "No such file" is returned
// without tripping it, since a caller may expect that. From creating a file it is a failure: the directory has gone.
func (f *latchedFS) change(verb, name string, mutate func() error) error {
	err := f.latch.Err()
	if err == nil {
		if err = mutate(); err == nil || verb != "create" && errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if !errors.As(err, new(*fs.PathError)) {
			err = fmt.Errorf("%s %s: %w", verb, name, err)
		}
		err = f.latch.Trip(err)
	}
	if f.silent {
		return nil
	}
	return err
}

func (f *latchedFS) open(verb, name string, open func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	err := f.change(verb, name, func() (err error) {
		file, err = open()
		return err
	})
	if err == nil && file == nil {
		file, err = vfs.NewMem().Create("dropped", vfs.WriteCategoryUnspecified)
	}
	if err != nil {
		return nil, err
	}
	return &latchedFile{File: file, fs: f, name: name}, nil
}

func (f *latchedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.open("create", name, func() (vfs.File, error) { return f.FS.Create(name, category) })
}

func (f *latchedFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	return f.open("create", name, func() (vfs.File, error) { return f.FS.OpenReadWrite(name, category, opts...) })
}

func (f *latchedFS) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.open("create", newName, func() (vfs.File, error) { return f.FS.ReuseForWrite(oldName, newName, category) })
}

// OpenDir counts as a change because a directory is opened only to sync it.
func (f *latchedFS) OpenDir(name string) (vfs.File, error) {
	return f.open("open", name, func() (vfs.File, error) { return f.FS.OpenDir(name) })
}

// Link does not trip the latch: some filesystems have no links, and Pebble then copies.
func (f *latchedFS) Link(oldName, newName string) error {
	if err := f.latch.Err(); err != nil {
		return err
	}
	return f.FS.Link(oldName, newName)
}

func (f *latchedFS) Remove(name string) error {
	return f.change("remove", name, func() error { return f.FS.Remove(name) })
}

func (f *latchedFS) RemoveAll(name string) error {
	return f.change("remove", name, func() error { return f.FS.RemoveAll(name) })
}

func (f *latchedFS) Rename(oldName, newName string) error {
	return f.change("rename", oldName, func() error { return f.FS.Rename(oldName, newName) })
}

func (f *latchedFS) MkdirAll(dir string, perm os.FileMode) error {
	return f.change("create", dir, func() error { return f.FS.MkdirAll(dir, perm) })
}

// List treats a failure like that of a write, if the filesystem is silent. When a listing fails late in Pebble's Open,
// Pebble leaves goroutines running on memory that it has freed.
func (f *latchedFS) List(dir string) ([]string, error) {
	names, err := f.FS.List(dir)
	if err == nil || !f.silent || errors.Is(err, fs.ErrNotExist) {
		return names, err
	}
	_ = f.latch.Trip(err)
	return nil, nil
}

func (f *latchedFS) Unwrap() vfs.FS { return f.FS }

type latchedFile struct {
	vfs.File
	fs   *latchedFS
	name string
}

func (f *latchedFile) Write(p []byte) (int, error) {
	return f.write(p, func() (int, error) { return f.File.Write(p) })
}

func (f *latchedFile) WriteAt(p []byte, offset int64) (int, error) {
	return f.write(p, func() (int, error) { return f.File.WriteAt(p, offset) })
}

func (f *latchedFile) write(p []byte, write func() (int, error)) (int, error) {
	err := f.fs.change("write", f.name, func() error {
		_, err := write()
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// Stat counts as a change because Pebble panics if it fails on a log that is being reused.
func (f *latchedFile) Stat() (info vfs.FileInfo, err error) {
	err = f.fs.change("stat", f.name, func() (err error) {
		info, err = f.File.Stat()
		return err
	})
	if err == nil && info == nil {
		return vfs.NewMemFile(nil).Stat()
	}
	return info, err
}

// Preallocate is only a hint, so its failure is not one of the store's.
func (f *latchedFile) Preallocate(offset, length int64) error {
	if f.fs.latch.Err() == nil {
		_ = f.File.Preallocate(offset, length)
	}
	return nil
}

func (f *latchedFile) Sync() error     { return f.fs.change("sync", f.name, f.File.Sync) }
func (f *latchedFile) SyncData() error { return f.fs.change("sync", f.name, f.File.SyncData) }

func (f *latchedFile) SyncTo(length int64) (fullSync bool, err error) {
	err = f.fs.change("sync", f.name, func() (err error) {
		fullSync, err = f.File.SyncTo(length)
		return err
	})
	return fullSync, err
}

// Close releases the handle even after a failure.
func (f *latchedFile) Close() error {
	err := f.File.Close()
	if err == nil {
		return nil
	}
	return f.fs.change("close", f.name, func() error { return err })
}
