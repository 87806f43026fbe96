package s3_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"testing/fstest"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/remote/s3"
)

// A bucket on a server of your own is reached with a key that the program holds. A file server stands in for it here.
func ExampleCloud() {
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"bucket/archive/readme": {}}))
	defer server.Close()

	ctx := context.Background()
	cloud := s3.Cloud(s3.Options{Endpoint: server.URL, Credentials: credentials.NewStaticCredentialsProvider("KEY", "SECRET", "")})
	archive, err := remote.Open(ctx, "s3://bucket/archive", remote.Options{Clouds: []remote.Cloud{cloud}})
	if err != nil {
		log.Println(err)
		return
	}
	defer archive.Close()
	fmt.Println(archive.Has(ctx, "readme"))
	// Output: true <nil>
}
