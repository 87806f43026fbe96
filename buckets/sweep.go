package buckets

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

const tempPrefix = "tmp-"

// Sweep deletes every bucket but the given ones and the outputs of the given merges, which may still be running,
// and forgets all other merges. Keep every bucket that a durable record of yours names, or that a running merge reads.
// The disk space is freed in the background.
func (d *Dir) Sweep(keep []xdr.Hash, keepMerges []MergeKey) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	needed := make(map[xdr.Hash]bool, len(keep)+len(keepMerges))
	for _, hash := range keep {
		needed[hash] = true
	}
	var staleMerges []MergeKey
	for key, result := range d.merged {
		if slices.Contains(keepMerges, key) {
			needed[result.output] = true
			continue
		}
		if result.recorded {
			staleMerges = append(staleMerges, key)
		}
		delete(d.merged, key)
	}
	var staleBuckets []xdr.Hash
	var staleFiles []string
	for hash, b := range d.buckets {
		if needed[hash] || d.claimed[hash] {
			continue
		}
		if b.held == nil {
			staleBuckets = append(staleBuckets, hash)
			staleFiles = append(staleFiles, b.describe().fileName(hash))
		}
		d.release(b)
		delete(d.buckets, hash)
	}
	if err := d.removeFromCatalog(staleBuckets, staleMerges); err != nil {
		return err
	}
	for _, name := range d.leftovers {
		if !d.owns(name) {
			staleFiles = append(staleFiles, name)
		}
	}
	d.leftovers = nil
	for _, name := range staleFiles {
		if err := d.delete(name); err != nil {
			return err
		}
	}
	return nil
}

// delete renames a file at once, since a merge may give the same hash again. Removing it is slow, so that is left to
// a goroutine.
func (d *Dir) delete(name string) error {
	trash := d.tempPath()
	if err := d.fs.Rename(d.join(name), trash); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("deleting %s: %w", d.join(name), err)
	}
	// A file that stays is a leftover for the next process.
	d.deletions.Go(func() { _ = d.fs.Remove(trash) })
	return nil
}

// owns reports whether a file name belongs to a bucket that is listed or about to be.
func (d *Dir) owns(name string) bool {
	for hash := range d.claimed {
		if strings.Contains(name, hash.HexString()) {
			return true
		}
	}
	for hash, b := range d.buckets {
		if b.held == nil && name == b.describe().fileName(hash) {
			return true
		}
	}
	return false
}

// findLeftovers notes the files that a crash left unlisted. Files of other names are not the Dir's to delete.
func (d *Dir) findLeftovers() error {
	names, err := d.fs.List(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("listing the buckets: %w", err)
	}
	for _, name := range names {
		number, isTemp := strings.CutPrefix(name, tempPrefix)
		if n, err := strconv.ParseUint(number, 10, 64); isTemp && err == nil {
			d.tempNames.Store(max(d.tempNames.Load(), n))
			d.leftovers = append(d.leftovers, name)
		} else if isBucketName(name) && !d.owns(name) {
			d.leftovers = append(d.leftovers, name)
		}
	}
	return nil
}

// isBucketName reports whether a file is a bucket, or the part of one that a repair was fetching.
func isBucketName(name string) bool {
	name = strings.TrimSuffix(name, disk.TempSuffix)
	return strings.HasPrefix(name, "bucket-") && strings.HasSuffix(strings.TrimSuffix(name, ".sz"), ".xdr")
}
