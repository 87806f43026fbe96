package futurebucket_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/futurebucket"
)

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

	empty, options := new(buckets.Bucket), buckets.MergeOptions{KeepTombstones: true}
	future := futurebucket.StartMerge(ctx, dir, empty, empty, options)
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
