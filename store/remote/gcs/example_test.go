package gcs_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"testing/fstest"

	"golang.org/x/oauth2"

	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/remote/gcs"
)

// A bucket is reached with a token that the program holds. A file server stands in for Google here.
func ExampleCloud() {
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"bucket/archive/readme": {}}))
	defer server.Close()

	ctx := context.Background()
	cloud := gcs.Cloud(gcs.Options{Endpoint: server.URL, Tokens: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "TOKEN"})})
	archive, err := remote.Open(ctx, "gs://bucket/archive", remote.Options{Clouds: []remote.Cloud{cloud}})
	if err != nil {
		log.Println(err)
		return
	}
	defer archive.Close()
	fmt.Println(archive.Has(ctx, "readme"))
	// Output: true <nil>
}
