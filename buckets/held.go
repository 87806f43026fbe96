package buckets

// A store's shallow levels are rewritten every few ledgers, and syncing each version would cost more than merging it.
// So a store's Dir holds a small merge output in memory, where it can be read and merged like any other bucket.
// The disk hears of it only when a ledger that names it is committed. A crash loses nothing but the merge's work.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// maxHeld is the size of the largest bucket in memory. A commit would wait too long for a larger one to be written,
// so its merge writes it in the background instead.
const maxHeld = 4 << 20

// HoldOutputs makes the Dir keep small merge outputs in memory, up to the given number of bytes in all. The result of
// a merge is then not durable until it is named in a call of [Dir.Commit]. Call it before the Dir's first use.
func (d *Dir) HoldOutputs(memory int64) {
	d.holdsOutputs, d.memoryPerBucket = true, min(memory/4, maxHeld)
	d.memoryLeft.Store(memory)
}

// takeMemory reports whether a draft may keep more bytes in memory, and if so counts them.
func (d *Dir) takeMemory(size int) bool {
	for {
		left := d.memoryLeft.Load()
		if int64(size) > left {
			return false
		}
		if d.memoryLeft.CompareAndSwap(left, left-int64(size)) {
			return true
		}
	}
}

// hold makes a draft that is in memory the output of a merge, without writing anything.
func (d *Dir) hold(hash xdr.Hash, draft *draft, merge MergeKey) *Bucket {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.merged[merge] = mergeResult{output: hash}
	if draft.Size == 0 {
		return &Bucket{}
	}
	if d.buckets[hash] == nil {
		d.remember(hash, new(draft.layout))
		d.buckets[hash].held, draft.held = draft.held, nil
	}
	return d.buckets[hash]
}

// release gives up a bucket's memory, if it has any. Open readers go on using it. The caller holds d.mu.
func (d *Dir) release(b *Bucket) {
	d.memoryLeft.Add(int64(len(b.held)))
	b.held = nil
}

// Commit calls apply, which must commit the batch durably. It first writes those of the named buckets and merges that
// are only in memory, and adds their catalog records to the batch. Until it returns, every [Dir.Sweep] must keep them.
func (d *Dir) Commit(batch *pebble.Batch, named []xdr.Hash, merges []MergeKey, apply func(*pebble.Batch) error) error {
	results := d.unrecorded(merges)
	named = slices.Clone(named)
	var err error
	for key, output := range results {
		named, err = append(named, output), errors.Join(err, setMerge(batch, key, output))
	}
	if err != nil {
		return err
	}
	held, unclaim, err := d.claimHeld(named)
	if err != nil {
		return err
	}
	defer unclaim()
	for _, b := range held {
		if err := setLayout(batch, b.hash, b.describe()); err != nil {
			return err
		}
	}
	if err := d.writeHeld(held); err != nil {
		return fmt.Errorf("storing buckets: %w", err)
	}
	if err := apply(batch); err != nil {
		return err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	for _, b := range held {
		d.release(b)
	}
	for key, output := range results {
		d.merged[key] = mergeResult{output: output, recorded: true}
	}
	return nil
}

// unrecorded returns the outputs of those merges that have finished and that the catalog lacks.
func (d *Dir) unrecorded(merges []MergeKey) map[MergeKey]xdr.Hash {
	d.mu.RLock()
	defer d.mu.RUnlock()
	outputs := map[MergeKey]xdr.Hash{}
	for _, key := range merges {
		if result, done := d.merged[key]; done && !result.recorded {
			outputs[key] = result.output
		}
	}
	return outputs
}

// claimHeld claims those of the named buckets that are in memory. It refuses a name that the Dir does not know.
func (d *Dir) claimHeld(named []xdr.Hash) (held []*Bucket, unclaim func(), err error) {
	var hashes []xdr.Hash
	for _, hash := range named {
		b, err := d.Get(hash)
		if err != nil {
			return nil, nil, err
		}
		if b.isHeld() && !slices.Contains(held, b) {
			held, hashes = append(held, b), append(hashes, hash)
		}
	}
	unclaim = d.claim(hashes...)
	// Whoever had the claim before may have written the bucket.
	return slices.DeleteFunc(held, func(b *Bucket) bool { return !b.isHeld() }), unclaim, nil
}

// writeHeld makes files of held buckets. They are created under their final names, which is safe because a file that
// the catalog lacks is never trusted. That lets the files and the directory all be synced at the same time.
func (d *Dir) writeHeld(held []*Bucket) error {
	if len(held) == 0 {
		return nil
	}
	var syncs errgroup.Group
	for _, b := range held {
		out, err := disk.Create(d.fs, d.join(b.describe().fileName(b.hash)))
		if err != nil {
			_ = syncs.Wait()
			return err
		}
		syncs.Go(func() error { return b.writeTo(out) })
	}
	syncs.Go(func() error { return disk.SyncDir(d.fs, d.path) })
	return syncs.Wait()
}

// writeTo writes a bucket's content to out, which it syncs and closes.
func (b *Bucket) writeTo(out *disk.Stream) error {
	content, err := b.openFile()
	if err == nil {
		// Copying keeps the held bytes from a vfs.File, which may overwrite what it is given.
		err = errors.Join(content.copyTo(context.Background(), out), content.Close())
	}
	if err != nil {
		_ = out.Close()
		return err
	}
	return out.Finish()
}

func (b *Bucket) isHeld() bool {
	if b.dir == nil {
		return false
	}
	b.dir.mu.RLock()
	defer b.dir.mu.RUnlock()
	return b.held != nil
}
