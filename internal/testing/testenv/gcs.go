//go:build integration

package testenv

import (
	"net/http/httptest"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"
)

// StartGCS runs fake-gcs-server.
func StartGCS(t testing.TB) Bucket {
	t.Helper()
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	fake := must(fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, PublicHost: host, ExternalURL: "http://" + host}))(t)
	fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "ledgers"})
	server.Config.Handler = fake.HTTPHandler()
	server.Start()
	return Bucket{URL: "gs://ledgers", Env: append(NoCloud(t), "STORAGE_EMULATOR_HOST="+host)}
}
