package bucketlist_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/pace"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

const version = 25

var check = storetest.Check

// Each level spills a quarter as often as the one above it, as in stellar-core's levelShouldSpill.
func ExampleSpills() {
	for level := range 3 {
		var ledgers []uint32
		for ledger := uint32(1); len(ledgers) < 3; ledger++ {
			if bucketlist.Spills(ledger, level) {
				ledgers = append(ledgers, ledger)
			}
		}
		fmt.Println("level", level, "spills in ledgers", ledgers)
	}
	// Output:
	// level 0 spills in ledgers [2 4 6]
	// level 1 spills in ledgers [8 16 24]
	// level 2 spills in ledgers [32 64 96]
}

func openDir(t *testing.T) *buckets.Dir {
	fs := vfs.NewMem()
	catalog, err := pebble.Open("catalog", &pebble.Options{FS: fs})
	check(t, err)
	t.Cleanup(func() { check(t, catalog.Close()) })
	dir, err := buckets.OpenDir(fs, "/", catalog)
	check(t, err)
	return dir
}

func addBucket(t *testing.T, dir *buckets.Dir, records ...xdr.BucketEntry) bucketlist.Hash {
	source, err := buckets.NewSource(version, records)
	check(t, err)
	bucket, err := dir.Add(t.Context(), source)
	check(t, err)
	return bucketlist.Hash(bucket.Hash())
}

func account(n int, balance int64) xdr.BucketEntry {
	return xdr.BucketEntry{Type: xdr.BucketEntryTypeLiveentry, LiveEntry: new(sample.Account(n, balance))}
}

func TestABucketSinksThroughTheLevels(t *testing.T) {
	dir, pacer := openDir(t), pace.New()
	var lists bucketlist.Running
	live, bucket := &lists.Pair[bucketlist.Live], addBucket(t, dir, account(1, 10))
	live[0].Curr = bucket // as ledger 1 leaves it

	// A merge with an empty bucket changes nothing, so the hash stays the same on the way down.
	places := map[uint32]*bucketlist.Hash{2: &live[0].Snap, 4: &live[1].Curr, 8: &live[1].Snap, 16: &live[2].Curr}
	for ledger := uint32(2); ledger <= 16; ledger++ {
		check(t, lists.Start(t.Context(), dir, pacer, version))
		check(t, lists.Spill(t.Context(), dir, bucketlist.Live, ledger))
		if place := places[ledger]; place != nil && *place != bucket {
			t.Errorf("after ledger %d the bucket is not in its place: %v", ledger, live[:3])
		}
	}
	check(t, lists.Finish(t.Context()))
}

func TestTheStateIsTheNewestRecordOfEachKey(t *testing.T) {
	dir := openDir(t)
	var list bucketlist.List
	list[3].Snap = addBucket(t, dir, account(1, 10), account(2, 20), account(3, 30))
	list[0].Curr = addBucket(t, dir, account(1, 11), xdr.BucketEntry{Type: xdr.BucketEntryTypeDeadentry, DeadEntry: new(sample.Key(sample.Account(2, 0)))})

	var balances []xdr.Int64
	check(t, list.Flatten(t.Context(), dir, func(int64) {}, func(_, raw []byte) error {
		var entry xdr.LedgerEntry
		check(t, entry.UnmarshalBinary(raw))
		balances = append(balances, entry.Data.Account.Balance)
		return nil
	}))
	if !slices.Equal(balances, []xdr.Int64{11, 30}) {
		t.Errorf("the balances are %v, want account 1 updated, 2 deleted and 3 as it was", balances)
	}
}
