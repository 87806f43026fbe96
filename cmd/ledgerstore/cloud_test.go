//go:build integration

package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
)

func TestS3(t *testing.T)  { checkCloudBucket(t, testenv.StartS3) }
func TestGCS(t *testing.T) { checkCloudBucket(t, testenv.StartGCS) }

// checkCloudBucket starts a replica from a published checkpoint and keeps it up from a lake.
func checkCloudBucket(t *testing.T, startServer func(testing.TB) testenv.Bucket) {
	start, metas := generatedNetwork(t)
	bucket := startServer(t)
	bucket.Env.Set(t)
	primary, replica := importing(t, start, bucket.Env...), newOperator(t, bucket.Env...)
	archive := bucket.URL + "/archive"
	replica.start("import", "--archive", archive).wantExit(exitFailed, bucket.URL, "root of a history archive")
	holdWithOtherCloud(t, primary.dir)
	primary.run("publish", "--to", archive)
	replica.run("import", "--archive", archive)
	replica.wantAt(start.Archive, start.Start)

	t.Run("follow", func(t *testing.T) {
		replica := &operator{t: t, dir: replica.dir, env: replica.env}
		next := start.Start + 64
		lake := testenv.Lake{Location: bucket.URL + "/lake", Passphrase: chaintest.Passphrase, LedgersPerBatch: 8, BatchesPerPartition: 4}
		lake.Write(t, metas(start.Start+1, start.Start+32))
		replica.run("follow", "--from", lake.Location, "--until", decimal(start.Start+32))
		p := replica.start("follow", "--from", lake.Location, "--until", decimal(next))
		p.awaitLog("waiting for the lake")
		lake.Write(t, metas(start.Start+33, next))
		p.wantExit(0)
		replica.run("publish", "--to", archive)

		second := newOperator(t, bucket.Env...)
		second.run("import", "--archive", archive)
		second.wantAt(start.Archive, next)
	})
}

// holdWithOtherCloud starts a holder whose own credentials and endpoints no command may use.
func holdWithOtherCloud(t *testing.T, dir string) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the holder's endpoint got %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(other.Close)
	holder := newOperator(t, "AWS_ACCESS_KEY_ID=other", "AWS_SECRET_ACCESS_KEY=other", "AWS_ENDPOINT_URL="+other.URL, "STORAGE_EMULATOR_HOST="+other.URL)
	holder.dir = dir
	holder.holding()
}
