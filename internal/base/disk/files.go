// Package disk holds the durable file operations that vfs.FS lacks, and a latch that stops all writing at the first failure.
package disk

import (
	"errors"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// TempSuffix ends the name of a file that Replace has not finished.
const TempSuffix = ".partial"

// SyncDir makes a directory's entries durable.
func SyncDir(fsys vfs.FS, dir string) error {
	d, err := fsys.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// MakeDir durably creates dir and any missing parents.
func MakeDir(fsys vfs.FS, dir string) error {
	parent := fsys.PathDir(dir)
	if parent == dir {
		return nil
	}
	if _, err := fsys.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := MakeDir(fsys, parent); err != nil {
			return err
		}
	}
	if err := fsys.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return SyncDir(fsys, parent)
}

// WriteFile durably replaces a file's content, whole or not at all.
func WriteFile(fsys vfs.FS, path string, content []byte) error {
	return Replace(fsys, path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// Replace is WriteFile for content that is streamed. The writer may overwrite the bytes that it is given.
func Replace(fsys vfs.FS, path string, write func(io.Writer) error) error {
	return ReplaceVia(fsys, path+TempSuffix, path, write)
}

// ReplaceVia is Replace with the caller's name for the temporary file, which must be on path's filesystem.
func ReplaceVia(fsys vfs.FS, temp, path string, write func(io.Writer) error) error {
	file, err := Create(fsys, temp)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Finish()
	} else {
		_ = file.Close()
	}
	if err == nil {
		err = fsys.Rename(temp, path)
	}
	if err != nil {
		_ = fsys.Remove(temp)
		return err
	}
	return SyncDir(fsys, fsys.PathDir(path))
}

// ReadFile returns at most limit bytes of a file.
func ReadFile(fsys vfs.FS, path string, limit int64) ([]byte, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// Remove durably removes a file, if it exists.
func Remove(fsys vfs.FS, path string) error {
	if err := fsys.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return SyncDir(fsys, fsys.PathDir(path))
}

// Size returns the total size of the files directly in dir.
func Size(fsys vfs.FS, dir string) (total int64, err error) {
	names, err := fsys.List(dir)
	if err != nil {
		return 0, err
	}
	for _, name := range names {
		switch info, err := fsys.Stat(fsys.PathJoin(dir, name)); {
		case errors.Is(err, fs.ErrNotExist): // deleted since the listing
		case err != nil:
			return 0, err
		case !info.IsDir():
			total += info.Size()
		}
	}
	return total, nil
}
