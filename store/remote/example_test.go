package remote_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/remote/gcs"
	"github.com/ledgerstore/ledgerstore/store/remote/s3"
)

// A store is imported from an archive in a bucket. Listing both clouds lets the location be of any kind.
func Example() {
	ctx := context.Background()
	archive, err := remote.Open(ctx, "s3://bucket/archive", remote.Options{
		Clouds: []remote.Cloud{s3.Cloud(s3.Options{}), gcs.Cloud(gcs.Options{})},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer archive.Close()

	s, err := store.Import(ctx, "./ledgerstore-data", store.Checkpoint{Archive: archive}, nil)
	if err != nil {
		log.Println(err)
		return
	}
	defer s.Close()
	fmt.Println("imported ledger", s.Sequence())
}

// A server that wants an API key gets it as a header.
func ExampleOpen() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.URL.Path, "for", r.Header.Get("X-Api-Key"))
	}))
	defer server.Close()

	ctx := context.Background()
	archive, err := remote.Open(ctx, server.URL+"/archive", remote.Options{Header: http.Header{"X-Api-Key": {"KEY"}}})
	if err != nil {
		log.Println(err)
		return
	}
	defer archive.Close()
	file, err := archive.Open(ctx, ".well-known/stellar-history.json")
	if err != nil {
		log.Println(err)
		return
	}
	defer file.Close()
	_, _ = io.Copy(os.Stdout, file)
	// Output: /archive/.well-known/stellar-history.json for KEY
}
