package buckets_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

var ledgerRecord = kv.Manifest.Key(nil)

// commitLedger commits a record that stands for a ledger, which names a bucket and some merges.
func (d *dirOnDisk) commitLedger(named xdr.Hash, merges ...buckets.MergeKey) error {
	batch := d.db.Pebble.NewBatch()
	defer batch.Close()
	storetest.Check(d.t, batch.Set(ledgerRecord, named[:], nil))
	return d.Commit(batch, []xdr.Hash{named}, merges, func(b *pebble.Batch) error { return b.Commit(pebble.Sync) })
}

func (d *dirOnDisk) wantFiles(n int) {
	d.t.Helper()
	d.Wait()
	if names, err := d.drive.List("/buckets"); err != nil || len(names) != n {
		d.t.Fatalf("the directory holds %q (%v), want %d files", names, err, n)
	}
}

func TestOnlyTheHeldBucketsThatACommitNamesAreWritten(t *testing.T) {
	d := openHoldingDir(t, vfs.NewCrashableMem(), 1<<20)
	var changes, dirSyncs atomic.Int32
	d.onEachOp(func(op faultfs.Op) error {
		if op.Kind != faultfs.Read && strings.HasPrefix(op.Path, "/buckets") {
			changes.Add(1)
		}
		if op.Kind == faultfs.Sync && op.Path == "/buckets" {
			dirSyncs.Add(1)
		}
		return nil
	})
	earlier, lostKey := d.merge(liveImage(1), liveImage(2))
	last, _ := d.merge(earlier, liveImage(3))
	_, pendingKey := d.merge(last, liveImage(4))
	if changes.Load() != 0 {
		t.Fatalf("merging made %d changes on the disk", changes.Load())
	}
	storetest.Check(t, d.commitLedger(last.Hash(), pendingKey))
	if dirSyncs.Load() != 1 {
		t.Errorf("the directory was synced %d times, want once", dirSyncs.Load())
	}
	storetest.Check(t, earlier.Verify(t.Context()))

	after := openHoldingDir(t, d.drive.Cut(0, 0), 1<<20)
	after.wantOnly(liveImage(1, 2, 3), liveImage(1, 2, 3, 4))
	if output, _ := after.Merged(pendingKey); output != liveImage(1, 2, 3, 4).Hash() {
		t.Errorf("the named merge is recorded as %x", output)
	}
	if _, done := after.Merged(lostKey); done {
		t.Error("a merge whose output was never written is recorded")
	}
}

func TestNoPowerCutLeavesARecordThatNamesAHeldBucket(t *testing.T) {
	d := openHoldingDir(t, vfs.NewCrashableMem(), 1<<20)
	named, _ := d.merge(liveImage(1), liveImage(2))
	_, key := d.merge(named, liveImage(3))
	var mu sync.Mutex
	var cuts []*vfs.MemFS
	cut := func(faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		cuts = append(cuts, d.drive.Cut(0, 0), d.drive.Cut(50, uint64(len(cuts))))
		return nil
	}
	d.onEachOp(cut)
	storetest.Check(t, d.commitLedger(named.Hash(), key))
	d.hook.Store(nil)
	storetest.Check(t, cut(faultfs.Op{}))
	mu.Lock()
	defer mu.Unlock()
	for i, drive := range cuts {
		after := openHoldingDir(t, drive, 1<<20)
		ledger, err := after.db.Get(ledgerRecord)
		storetest.Check(t, err)
		storetest.Check(t, after.Sweep([]xdr.Hash{named.Hash()}, []buckets.MergeKey{key}))
		if ledger != nil || i >= len(cuts)-2 {
			after.wantOnly(liveImage(1, 2), liveImage(1, 2, 3))
		} else {
			after.wantOnly()
		}
	}
}

func TestHeldBucketsKeepToTheirMemory(t *testing.T) {
	d := openHoldingDir(t, vfs.NewCrashableMem(), 4*int64(len(liveImage(1, 2))))
	holdFour := func() (last *buckets.Bucket) {
		for n := range 4 {
			last, _ = d.merge(liveImage(n), liveImage(9))
		}
		return last
	}
	d.merge(liveImage(1, 2), liveImage(3))
	d.wantFiles(1) // one bucket gets no more than a quarter
	holdFour()
	d.wantFiles(1)
	d.merge(liveImage(5), liveImage(9))
	d.wantFiles(2)

	// Sweeping gives memory back, and so does committing.
	storetest.Check(t, d.Sweep(nil, nil))
	last := holdFour()
	d.wantFiles(0)
	storetest.Check(t, d.commitLedger(last.Hash()))
	d.merge(liveImage(5), liveImage(9))
	d.wantFiles(1)
}

func TestCompressingAHeldBucketBesideItsCommitLeavesOneSoundFile(t *testing.T) {
	for range 20 {
		d := openHoldingDir(t, vfs.NewCrashableMem(), 1<<20)
		b, key := d.merge(liveImage(1), liveImage(2))
		compressed := make(chan error)
		go func() { compressed <- d.Compress(t.Context(), b) }()
		storetest.Check(t, errors.Join(d.commitLedger(b.Hash(), key), <-compressed))
		d.wantOnly(liveImage(1, 2))
		after := openHoldingDir(t, d.drive.Cut(0, 0), 1<<20)
		storetest.Check(t, after.Sweep(nil, []buckets.MergeKey{key}))
		after.wantOnly(liveImage(1, 2))
	}
}

func TestCommitRefusesToNameASweptBucket(t *testing.T) {
	d := openHoldingDir(t, vfs.NewCrashableMem(), 1<<20)
	b, _ := d.merge(liveImage(1), liveImage(2))
	storetest.Check(t, d.Sweep(nil, nil))
	err := d.commitLedger(b.Hash())
	if ledger, _ := d.db.Get(ledgerRecord); !errors.Is(err, fault.ErrCorrupt) || ledger != nil {
		t.Errorf("got %v, and the ledger's record is %x", err, ledger)
	}
}
