package buckets_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A bucketImage is a bucket's bytes as a Source. Tests build each expected output as one, by hand.
type bucketImage []byte

func imageOf(t xdr.BucketEntryType, accounts ...int) (image bucketImage) {
	for _, n := range accounts {
		entry := xdr.BucketEntry{Type: t, LiveEntry: new(sample.Account(n, 1)), DeadEntry: new(sample.Key(sample.Account(n, 1)))}
		image = record.Append(image, sample.XDR(entry))
	}
	return image
}

func liveImage(accounts ...int) bucketImage {
	return imageOf(xdr.BucketEntryTypeLiveentry, accounts...)
}

func (b bucketImage) Hash() xdr.Hash { return sha256.Sum256(b) }
func (b bucketImage) path() string   { return "/buckets/bucket-" + b.Hash().HexString() + ".xdr" }

func (b bucketImage) Open() (buckets.Iterator, error) {
	return buckets.NewReader("an image", bytes.NewReader(b))
}

// A dirOnDisk is a Dir whose disk calls hook, once that is set.
type dirOnDisk struct {
	*buckets.Dir
	t     *testing.T
	drive *faultfs.FS
	hook  atomic.Pointer[faultfs.Hook]

	db *kv.DB
}

func openDirOnDisk(t *testing.T, mem *vfs.MemFS) *dirOnDisk { return openHoldingDir(t, mem, 0) }

// openHoldingDir opens a store's Dir that may hold so many bytes, or a plain Dir for zero.
func openHoldingDir(t *testing.T, mem *vfs.MemFS, memory int64) *dirOnDisk {
	d := &dirOnDisk{t: t}
	d.drive = faultfs.New(mem, func(op faultfs.Op) error {
		if hook := d.hook.Load(); hook != nil {
			return (*hook)(op)
		}
		return nil
	})
	storetest.Check(t, disk.MakeDir(d.drive, "/buckets"))
	db, err := kv.Open(kv.Config{FS: d.drive, Latch: disk.NewLatch(), Dir: "/pebble", Scratch: "/scratch", Memory: 16 << 20, Create: true, Logger: slog.New(slog.DiscardHandler)})
	storetest.Check(t, err)
	d.db = db
	d.Dir, err = buckets.OpenDir(d.drive, "/buckets", db.Pebble)
	storetest.Check(t, err)
	if memory > 0 {
		d.HoldOutputs(memory)
	}
	t.Cleanup(func() {
		d.Wait()
		storetest.Check(t, db.Close())
	})
	return d
}

func (d *dirOnDisk) onEachOp(hook faultfs.Hook) { d.hook.Store(&hook) }

func (d *dirOnDisk) add(image bucketImage) *buckets.Bucket {
	b, err := d.Add(d.t.Context(), image)
	storetest.Check(d.t, err)
	return b
}

func (d *dirOnDisk) merge(older, newer buckets.Source) (*buckets.Bucket, buckets.MergeKey) {
	b, err := d.Merge(d.t.Context(), older, newer, buckets.MergeOptions{})
	storetest.Check(d.t, err)
	return b, buckets.MergeKey{Curr: older.Hash(), Snap: newer.Hash()}
}

// wantOnly checks that the directory holds these buckets, whole, and no other file.
func (d *dirOnDisk) wantOnly(images ...bucketImage) {
	d.t.Helper()
	d.Wait()
	names, err := d.drive.List("/buckets")
	if err != nil || len(names) != len(images) {
		d.t.Fatalf("the directory holds %q (%v), want %d files", names, err, len(images))
	}
	for _, image := range images {
		b, err := d.Get(image.Hash())
		storetest.Check(d.t, err)
		storetest.Check(d.t, b.Verify(d.t.Context()))
	}
}

// A finished merge's output may wait many ledgers before a level takes it.
func TestSweepKeepsAnOutputThatNothingHasResolved(t *testing.T) {
	d := openDirOnDisk(t, vfs.NewCrashableMem())
	_, key := d.merge(d.add(liveImage(1)), d.add(liveImage(2)))
	storetest.Check(t, d.Sweep(nil, []buckets.MergeKey{key}))
	d.wantOnly(liveImage(1, 2))
	storetest.Check(t, d.Sweep(nil, nil))
	d.wantOnly()
}

// A merge can produce the hash of a file that the sweep is about to delete.
func TestSweepDuringAMergeIntoAnUnreferencedBucketLeavesItUsable(t *testing.T) {
	older, newer, output := liveImage(1), liveImage(2), liveImage(1, 2)
	keep := []buckets.MergeKey{{Curr: older.Hash(), Snap: newer.Hash()}}
	// The sweep comes before the merge or at each of its steps, and at last after it.
	for step, during := int64(0), true; during; step++ {
		d := openDirOnDisk(t, vfs.NewCrashableMem())
		d.add(output)
		swept := make(chan error, 1)
		sweep := func() { swept <- d.Sweep(nil, keep) }
		var steps atomic.Int64
		d.onEachOp(func(faultfs.Op) error {
			if steps.Add(1) == step {
				// The merge may hold a lock that the sweep needs, so it is only given a head start.
				go sweep()
				time.Sleep(2 * time.Millisecond)
			}
			return nil
		})
		if step == 0 {
			sweep()
		}
		d.merge(older, newer)
		if during = steps.Swap(step) >= step; !during {
			sweep()
		}
		storetest.Check(t, <-swept)
		d.wantOnly(output)
		after := openDirOnDisk(t, d.drive.Cut(0, 0))
		storetest.Check(t, after.Sweep(nil, keep))
		after.wantOnly(output)
	}
}

// An empty output has no file, but the merge is over and its inputs can go.
func TestMergeWithEmptyOutputReleasesItsInputs(t *testing.T) {
	d := openDirOnDisk(t, vfs.NewCrashableMem())
	output, key := d.merge(d.add(liveImage(1)), d.add(imageOf(xdr.BucketEntryTypeDeadentry, 1)))
	storetest.Check(t, d.Sweep([]xdr.Hash{output.Hash()}, []buckets.MergeKey{key}))
	d.wantOnly()
	if hash, done := d.Merged(key); !done || hash != (xdr.Hash{}) {
		t.Errorf("the merge is recorded as %x, %v; want the empty bucket", hash, done)
	}
}

// A later merge with the same hash must not take the empty file for its output.
func TestFileLeftByAFullDiskIsNeverTrusted(t *testing.T) {
	older, newer, output := liveImage(1), liveImage(2), liveImage(1, 2)
	for _, listed := range []bool{false, true} {
		for _, restart := range []bool{false, true} {
			d := openDirOnDisk(t, vfs.NewCrashableMem())
			d.onEachOp(func(op faultfs.Op) error {
				if op.Kind == faultfs.Write && strings.HasPrefix(op.Path, "/buckets") {
					return syscall.ENOSPC
				}
				return nil
			})
			if _, err := d.Merge(t.Context(), older, newer, buckets.MergeOptions{}); !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("merging on a full disk gave %v", err)
			}
			d.wantOnly()
			d.hook.Store(nil)
			if listed {
				d.add(output)
			}
			storetest.Check(t, disk.WriteFile(d.drive, output.path(), nil))
			if restart {
				d = openDirOnDisk(t, d.drive.Cut(0, 0))
			}
			_, key := d.merge(older, newer)
			storetest.Check(t, d.Sweep(nil, []buckets.MergeKey{key}))
			d.wantOnly(output)
		}
	}
}

// The next start finds a partial file, and must work all the same.
func TestStopWhileWritingABucketOrItsChunkTableIsSurvived(t *testing.T) {
	image := liveImage(1, 2, 3)
	d := openDirOnDisk(t, vfs.NewCrashableMem())
	var cuts []*vfs.MemFS
	var mu sync.Mutex
	d.onEachOp(func(faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		cuts = append(cuts, d.drive.Cut(0, 0), d.drive.Cut(100, 0))
		return nil
	})
	d.add(image)
	d.hook.Store(nil)
	mu.Lock()
	defer mu.Unlock()
	for _, cut := range cuts {
		after := openDirOnDisk(t, cut)
		storetest.Check(t, after.Sweep([]xdr.Hash{image.Hash()}, nil))
		if _, err := after.Get(image.Hash()); errors.Is(err, fault.ErrCorrupt) {
			after.wantOnly()
			after.add(image)
		}
		after.wantOnly(image)
	}
}

func TestSweepLeavesOtherPeoplesFiles(t *testing.T) {
	mem := vfs.NewCrashableMem()
	storetest.Check(t, disk.MakeDir(mem, "/buckets"))
	for _, path := range []string{"/buckets/notes.txt", "/buckets/tmp-7", liveImage(1).path(), liveImage(2).path() + disk.TempSuffix} {
		storetest.Check(t, disk.WriteFile(mem, path, nil))
	}
	d := openDirOnDisk(t, mem)
	storetest.Check(t, d.Sweep(nil, nil))
	d.Wait()
	if names, _ := mem.List("/buckets"); !slices.Equal(names, []string{"notes.txt"}) {
		t.Errorf("the sweep left %q", names)
	}
}
