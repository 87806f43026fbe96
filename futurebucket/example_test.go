package futurebucket_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/futurebucket"
)

// addTTL stores a bucket of one entry.
func addTTL(ctx context.Context, dir *buckets.Dir, kind xdr.BucketEntryType, liveUntil xdr.Uint32) *buckets.Bucket {
	entry := xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeTtl, Ttl: &xdr.TtlEntry{LiveUntilLedgerSeq: liveUntil}}}
	source, err := buckets.NewSource(23, []xdr.BucketEntry{{Type: kind, LiveEntry: &entry}})
	if err != nil {
		log.Fatal(err)
	}
	bucket, err := dir.Add(ctx, source)
	if err != nil {
		log.Fatal(err)
	}
	return bucket
}

// A merge is saved as its input hashes, and made live again as it would be after a restart.
func Example() {
	ctx, fs := context.Background(), vfs.NewMem()
	catalog, err := pebble.Open("catalog", &pebble.Options{FS: fs})
	if err != nil {
		log.Fatal(err)
	}
	dir, err := buckets.OpenDir(fs, "/", catalog)
	if err != nil {
		log.Fatal(err)
	}

	curr, snap := addTTL(ctx, dir, xdr.BucketEntryTypeInitentry, 1000), addTTL(ctx, dir, xdr.BucketEntryTypeLiveentry, 2000)
	options := buckets.MergeOptions{KeepTombstones: true}
	future := futurebucket.StartMerge(ctx, dir, curr, snap, options)
	saved := future.ToSnapshot()
	if _, err := future.Resolve(ctx); err != nil {
		log.Fatal(err)
	}

	resumed, err := futurebucket.FromSnapshot(saved)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(resumed.State())
	fmt.Println(resumed.MakeLive(ctx, dir, nil, options), resumed.State())
	_, err = resumed.Resolve(ctx)
	fmt.Println(err, resumed.State())
	if err := catalog.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// HashInputs
	// <nil> LiveInputs
	// <nil> LiveOutput
}
