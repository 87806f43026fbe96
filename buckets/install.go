package buckets

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// claim gives the caller the sole right to write the files and the catalog records of these hashes, until it calls
// unclaim. Sweep leaves claimed hashes alone.
func (d *Dir) claim(hashes ...xdr.Hash) (unclaim func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for slices.ContainsFunc(hashes, func(hash xdr.Hash) bool { return d.claimed[hash] }) {
		d.unclaimed.Wait()
	}
	for _, hash := range hashes {
		d.claimed[hash] = true
	}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, hash := range hashes {
			delete(d.claimed, hash)
		}
		d.unclaimed.Broadcast()
	}
}

// installFile durably makes a draft the file of its hash, in place of any other.
func (d *Dir) installFile(hash xdr.Hash, draft *draft) (*Bucket, error) {
	defer d.claim(hash)()
	return d.store(hash, draft, nil, pebble.Sync)
}

// installOutput makes a draft the output of a merge. If a sound bucket has that hash already, the draft is not needed.
func (d *Dir) installOutput(hash xdr.Hash, draft *draft, merge MergeKey, durability *pebble.WriteOptions) (*Bucket, error) {
	defer d.claim(hash)()
	existing, err := d.Get(hash)
	known := err == nil
	sound := known && existing.Check() == nil
	switch {
	case d.holdsOutputs && draft.inMemory() && (sound || !known):
		return d.hold(hash, draft, merge), nil
	case sound && !existing.isHeld():
		return existing, d.record(hash, nil, &merge, durability)
	default:
		return d.store(hash, draft, &merge, durability)
	}
}

// store syncs a draft's file and its name, and only then records it, with the merge that gave it if there is one.
func (d *Dir) store(hash xdr.Hash, draft *draft, merge *MergeKey, durability *pebble.WriteOptions) (*Bucket, error) {
	if draft.Size == 0 {
		return &Bucket{}, nil
	}
	if err := d.nameFile(hash, draft); err != nil {
		return nil, fmt.Errorf("storing bucket %x: %w", hash, err)
	}
	if err := d.record(hash, new(draft.layout), merge, durability); err != nil {
		return nil, err
	}
	return d.Get(hash)
}

func (d *Dir) nameFile(hash xdr.Hash, draft *draft) error {
	err := draft.finish()
	if err == nil {
		err = d.fs.Rename(draft.path, d.join(draft.fileName(hash)))
	}
	if err != nil {
		return errors.Join(err, d.fs.Remove(draft.path))
	}
	return disk.SyncDir(d.fs, d.path)
}

// remember sets a bucket's layout, and returns the one that it had. The caller holds d.mu.
func (d *Dir) remember(hash xdr.Hash, l *layout) *layout {
	if d.buckets[hash] == nil {
		d.buckets[hash] = &Bucket{dir: d, hash: hash}
	}
	return d.buckets[hash].layout.Swap(l)
}
