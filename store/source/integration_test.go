//go:build integration

package source

import (
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
)

func TestSeaweedFS(t *testing.T) {
	bucket := testenv.StartS3(t)
	checkBucket(t, bucket)

	// Without credentials the bucket cannot be listed, so the hole is found by probing.
	testenv.Env{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}.Set(t)
	f := follow(t, bucket.URL+"/lake", 64, quick())
	f.want(testenv.EmptyMetas(t, 64, 135))
	follow(t, bucket.URL+"/lake", 5, quick()).wantGone(5, 64, 63)
}

func TestFakeGCSServer(t *testing.T) { checkBucket(t, testenv.StartGCS(t)) }

func checkBucket(t *testing.T, bucket testenv.Bucket) {
	bucket.Env.Set(t)
	metas := testenv.EmptyMetas(t, 64, 135)
	lake := testenv.Lake{Location: bucket.URL + "/lake", Passphrase: passphrase, LedgersPerBatch: 8, BatchesPerPartition: 4}
	lake.Write(t, metas[:64])
	f := follow(t, lake.Location, 70, quick())
	f.want(metas[6:64])
	f.wantAfter(f.logged("waiting for the lake", 1), func() { lake.Write(t, metas[64:]) }, metas[64:])
	f.wantInterruptible()

	distant := lake
	distant.Location = bucket.URL + "/distant"
	distant.Write(t, testenv.EmptyMetas(t, 50_000_008, 50_000_047))
	follow(t, distant.Location, 5, quick()).wantGone(5, 50_000_008, 50_000_063)

	lake.Put(t, "stream.xdr.gz", gzipped(t, marked(metas)))
	f = follow(t, lake.Location+"/stream.xdr.gz", 70, quick())
	f.want(metas)
	f.wantEnd()

	_, err := Open(t.Context(), bucket.URL+"/typo", quick())
	wantError(t, err, "not a data lake", "not a stream file")
}
