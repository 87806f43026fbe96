package buckets_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// accountsFilling returns the accounts from first on whose records take so many MiB.
func accountsFilling(first, mebibytes int) []int {
	accounts := make([]int, mebibytes<<20/len(liveImage(0)))
	for i := range accounts {
		accounts[i] = first + i
	}
	return accounts
}

func largeImage(first, mebibytes int) bucketImage {
	return liveImage(accountsFilling(first, mebibytes)...)
}

func TestLargeBucketsAreCompressedAndKeepTheirHashes(t *testing.T) {
	older, newer := largeImage(0, 9), largeImage(1<<20, 9)
	whole := slices.Concat(older, newer)
	for name, write := range map[string]func(*dirOnDisk) (*buckets.Bucket, []bucketImage){
		"a source that turns out to be large": func(d *dirOnDisk) (*buckets.Bucket, []bucketImage) {
			return d.add(whole), []bucketImage{whole}
		},
		"a merge of two plain files": func(d *dirOnDisk) (*buckets.Bucket, []bucketImage) {
			input := d.add(older)
			if input.Compressed() {
				t.Error("a bucket of 9 MiB is compressed")
			}
			merged, _ := d.merge(input, d.add(newer))
			return merged, []bucketImage{older, newer, whole}
		},
	} {
		d := openHoldingDir(t, vfs.NewCrashableMem(), 32<<20)
		written, all := write(d)
		if !written.Compressed() || written.Hash() != whole.Hash() {
			t.Errorf("%s: compressed is %v and the hash %x, want true and %x", name, written.Compressed(), written.Hash(), whole.Hash())
		}
		d.wantOnly(all...)
	}
}

func TestALargeMergeWithASmallOutputIsSoundOnceItIsCommitted(t *testing.T) {
	d := openHoldingDir(t, vfs.NewCrashableMem(), 32<<20)
	accounts := accountsFilling(0, 17)
	older, newer := d.add(liveImage(accounts...)), d.add(imageOf(xdr.BucketEntryTypeDeadentry, accounts[1:]...))
	merged, key := d.merge(older, newer)
	storetest.Check(t, d.commitLedger(merged.Hash(), key))

	b, err := openDirOnDisk(t, d.drive.Cut(0, 0)).Get(liveImage(accounts[0]).Hash())
	storetest.Check(t, err)
	storetest.Check(t, b.Verify(t.Context()))
}

func TestAPowerCutWhileABucketIsRewrittenCompressedLeavesItWholeOrAbsent(t *testing.T) {
	image, d := largeImage(0, 17), openDirOnDisk(t, vfs.NewCrashableMem())
	var mu sync.Mutex
	var cuts []*vfs.MemFS
	d.onEachOp(func(op faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind != faultfs.Read && op.Kind != faultfs.Write && strings.HasPrefix(op.Path, "/buckets") {
			cuts = append(cuts, d.drive.Cut(50, uint64(len(cuts))))
		}
		return nil
	})
	d.add(image)
	d.hook.Store(nil)
	for _, cut := range cuts {
		after := openDirOnDisk(t, cut)
		if b, err := after.Get(image.Hash()); err == nil {
			storetest.Check(t, b.Verify(t.Context()))
		}
	}
	openDirOnDisk(t, d.drive.Cut(0, 0)).wantOnly(image)
}
