package kv

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// pebbleFS closes gaps in Pebble's use of files, and marks the reads that fail.
type pebbleFS struct {
	vfs.FS
	db *DB
}

// A readError is the filesystem's own failure, which says nothing about a file's content.
type readError struct{ error }

func (e *readError) Unwrap() error { return e.error }

// failed marks an error of the filesystem. A file that is absent or ends early is Pebble's to judge.
func (db *DB) failed(err error) error {
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	marked := &readError{err}
	db.failedRead.CompareAndSwap(nil, marked)
	return marked
}

// Create syncs the directory on either side of creating a marker. To switch manifests, Pebble creates the manifest,
// creates a marker that names it and removes the old marker, all before one directory sync. A power cut that kept
// only the later steps would leave no manifest to open.
func (f pebbleFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !strings.HasPrefix(f.PathBase(name), "marker.") {
		return f.FS.Create(name, category)
	}
	if err := disk.SyncDir(f.FS, f.PathDir(name)); err != nil {
		return nil, err
	}
	marker, err := f.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	if err := disk.SyncDir(f.FS, f.PathDir(name)); err != nil {
		return nil, errors.Join(err, marker.Close())
	}
	return marker, nil
}

// Open stats the file at once: Pebble leaks a table if its own Stat fails.
func (f pebbleFS) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	file, err := f.FS.Open(name, opts...)
	if err != nil {
		return nil, f.db.failed(err)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, f.db.failed(errors.Join(err, file.Close()))
	}
	return readFile{file, info, f.db}, nil
}

func (f pebbleFS) Stat(name string) (vfs.FileInfo, error) {
	info, err := f.FS.Stat(name)
	return info, f.db.failed(err)
}

// List shows a salvage the directory as it needs to be. Markers are empty files, so their names are all that is lost.
func (f pebbleFS) List(dir string) ([]string, error) {
	names, err := f.FS.List(dir)
	if !f.db.config.Salvage || err != nil {
		return names, err
	}
	slices.Sort(names)
	last := func(prefix string) (found string) {
		for _, name := range names {
			if strings.HasPrefix(name, prefix) && len(name) >= len(found) {
				found = name
			}
		}
		return found
	}
	if manifest := last("MANIFEST-"); manifest != "" && last("marker.manifest.") == "" {
		names = append(names, "marker.manifest.000001."+manifest)
	}
	if last("marker.format-version.") == "" {
		names = append(names, "marker.format-version.000001."+pebbleFormat.String())
	}
	return slices.DeleteFunc(names, func(name string) bool { return f.db.config.SkipLogs && strings.HasSuffix(name, ".log") }), nil
}

// Lock does nothing: the store's own lock covers Pebble's directory.
func (f pebbleFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f pebbleFS) Unwrap() vfs.FS { return f.FS }

type readFile struct {
	vfs.File
	info vfs.FileInfo
	db   *DB
}

func (f readFile) Stat() (vfs.FileInfo, error) { return f.info, nil }

func (f readFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	return n, f.db.failed(err)
}

func (f readFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	return n, f.db.failed(err)
}
