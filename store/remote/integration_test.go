//go:build integration

package remote_test

import (
	"io/fs"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

func TestSeaweedFS(t *testing.T) {
	bucket := testenv.StartS3(t)
	bucket.Env.Set(t)
	checkWritable(t, bucket.URL+"/some/root", 17<<20) // two parts

	_, err := open(t, "s3://typo", quick).Open(t.Context(), "f")
	wantError(t, err, fs.ErrNotExist, "NoSuchBucket")

	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	stale := open(t, bucket.URL, quick)
	wantContent(t, stale, "some/root/empty", []byte("replaced"))
	wantError(t, stale.Put(t.Context(), "f", writing([]byte{1}, nil)), remote.ErrForbidden, "SignatureDoesNotMatch")

	testenv.Env{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}.Set(t)
	public := open(t, bucket.URL, quick)
	wantContent(t, public, "some/root/empty", []byte("replaced"))
	wantError(t, public.Put(t.Context(), "f", writing([]byte{1}, nil)), remote.ErrForbidden, "none were sent")
}

func TestFakeGCSServer(t *testing.T) {
	bucket := testenv.StartGCS(t)
	bucket.Env.Set(t)
	checkWritable(t, bucket.URL+"/some/root", 4<<20)
}
