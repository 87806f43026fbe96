package storedir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// CheckOutside gives fs.ErrExist if a path is in a store's directory, by whatever links it gets there. It is the guard
// of every output. own are stores to keep out of even if they do not exist yet, or have their folders on another disk.
// A hard link needs no guard, since an output is renamed into place.
func CheckOutside(fsys vfs.FS, path string, own ...string) error {
	resolve, routes := filepath.Clean, []string{path}
	if vfs.Root(fsys) == vfs.Default {
		// A .. after a link means one thing to the system and another to filepath, and writers use both.
		cleaned, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		resolve, routes = FollowLinks, append(routes, lineage(cleaned)...)
	}
	var folders []string
	for _, dir := range own {
		d := Dir{fs: fsys, Path: dir}
		folders = append(folders, resolve(dir), resolve(d.Pebble()), resolve(d.Buckets()))
	}
	for _, route := range routes {
		for _, dir := range lineage(resolve(route)) {
			if slices.Contains(folders, dir) || isStore(fsys, dir) {
				return fault.New(fs.ErrExist, "%s is inside the store at %s, which no output may change; choose a place outside it", path, dir)
			}
		}
	}
	return nil
}

// lineage returns a path and the directories above it.
func lineage(path string) []string {
	if parent := filepath.Dir(path); parent != path {
		return append(lineage(parent), path)
	}
	return []string{path}
}

// isStore also knows one that is damaged, unfinished or of a later format.
func isStore(fsys vfs.FS, path string) bool {
	d := Dir{fs: fsys, Path: path}
	has := func(path string) bool {
		_, err := fsys.Stat(path)
		return err == nil
	}
	if has(d.Buckets()) && has(d.Pebble()) {
		return true
	}
	if info, err := fsys.Stat(d.join(formatFile)); err != nil || !info.Mode().IsRegular() {
		return false
	}
	_ = d.checkFormat() // it leaves the number, if it finds one
	return d.format > 0
}

// FollowLinks returns the absolute path that the system would reach, although its last parts may not exist yet.
func FollowLinks(path string) string {
	if working, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = working + string(filepath.Separator) + path
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent, name := filepath.Split(strings.TrimRight(path, string(filepath.Separator))); parent != "" && name != "" {
		return filepath.Join(FollowLinks(parent), name)
	}
	return path
}
