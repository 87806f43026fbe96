package kv

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// pebbleFS closes two gaps in Pebble's use of files.
type pebbleFS struct{ vfs.FS }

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

// Open stats a table at once: Pebble leaks the file if its own Stat fails.
func (f pebbleFS) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	file, err := f.FS.Open(name, opts...)
	if err != nil || !strings.HasSuffix(name, ".sst") {
		return file, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return tableFile{file, info}, nil
}

func (f pebbleFS) Unwrap() vfs.FS { return f.FS }

type tableFile struct {
	vfs.File
	info vfs.FileInfo
}

func (f tableFile) Stat() (vfs.FileInfo, error) { return f.info, nil }
