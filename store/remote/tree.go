// Package remote opens a history archive, or any other tree of files, at a path or a URL. A [Tree] is what
// store.Import, store.Repair and Store.Publish take as their archive.
//
// Paths and file, http and https URLs always work. For s3 and gs URLs, add the sub-package s3 or gcs to
// [Options].Clouds. A program that imports neither links no cloud client.
//
// Every kind of URL has the same time-outs, retries and resumed downloads.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

var (
	// ErrUnavailable means that every attempt failed in a way that may pass, such as a time-out or HTTP 503.
	ErrUnavailable = transfer.ErrUnavailable
	// ErrForbidden is HTTP 403, which a bucket that cannot be listed also answers for an absent file.
	ErrForbidden = transfer.ErrForbidden
)

// A Cloud gives access to the buckets of one kind of URL. The sub-packages s3 and gcs make them.
type Cloud transfer.Cloud

// Options configure a Tree. The zero value is ready to use.
type Options struct {
	// Clouds are the kinds of bucket that a location may name.
	Clouds []Cloud
	// Header, such as an API key, goes to the host of an http(s) location and to no other. It is never shown.
	Header http.Header
	// Logger receives a warning for each retry. Nil discards them.
	Logger *slog.Logger
	// Retried, if set, hears each failure that is followed by another attempt. Calls may be concurrent.
	Retried func(error)
	Timings
}

// Timings say how long to wait for a server. A zero field takes its default.
type Timings struct {
	Stall      time.Duration // longest silence in a request: 30 s
	Backoff    time.Duration // first pause before a retry, doubled each time: 250 ms
	MaxBackoff time.Duration // longest pause, Retry-After included: 30 s
	Attempts   int           // tries in a row without progress: 8
}

// A Tree is a tree of files with slash-separated names. The name "." is the location itself, which may be a file.
// It is safe for concurrent use.
//
// Its errors name the file and show only a URL's scheme and host. They match fs.ErrNotExist,
// ErrForbidden, ErrUnavailable or the context's error where one of those is the cause.
type Tree struct {
	client  *transfer.Client
	backend transfer.Backend
}

// Open prepares to use the tree at location, which is a path or a URL. It sends no request and creates nothing.
// The error matches errors.ErrUnsupported for a kind of URL that neither this package nor o.Clouds serves.
func Open(ctx context.Context, location string, o Options) (*Tree, error) {
	client, err := transfer.NewClient(location, transfer.Settings{Logger: o.Logger, Header: o.Header, Retried: o.Retried, Timings: transfer.Timings(o.Timings)})
	if err != nil {
		return nil, err
	}
	backend, err := openBackend(ctx, client, o.Clouds)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", client, err)
	}
	return &Tree{client, backend}, nil
}

func openBackend(ctx context.Context, client *transfer.Client, clouds []Cloud) (transfer.Backend, error) {
	for _, cloud := range clouds {
		if cloud := transfer.Cloud(cloud); cloud.Serves(client) {
			return cloud.Open(ctx, client)
		}
	}
	switch scheme := client.Root.Scheme; scheme {
	case "":
		return openLocal(client.Root.Path)
	case "http", "https":
		return &web{client}, nil
	case "s3", "gs":
		return nil, fault.New(errors.ErrUnsupported, "Options.Clouds has no cloud for %s URLs", scheme)
	}
	return nil, fault.New(errors.ErrUnsupported, "unknown kind of URL: use a path or a file, http, https, s3 or gs URL")
}

// Open returns the file's bytes as they are stored, never decompressed. A dropped or
// stalled download resumes by itself, or fails if the file has changed meanwhile.
// ctx covers the reads too. The caller closes the result, whose method Size() int64 gives
// the file's length, or zero for a pipe or a server that does not say.
func (t *Tree) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	r := &reader{ctx: ctx, tree: t, name: name, retrier: t.client.Retrier("read", name)}
	if err := r.connect(); err != nil {
		return nil, err
	}
	r.size = max(r.current.Length, 0)
	return r, nil
}

// Has reports whether the file exists.
func (t *Tree) Has(ctx context.Context, name string) (bool, error) {
	err := t.client.Retrier("look for", name).Do(ctx, func() error { return t.backend.Stat(ctx, name) })
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Size returns the length of a file, or zero if one attempt does not tell.
func (t *Tree) Size(ctx context.Context, name string) int64 {
	if !fs.ValidPath(name) {
		return 0
	}
	var d transfer.Download
	var err error
	if _, isWeb := t.backend.(*web); isWeb {
		d, err = t.client.Fetch(ctx, transfer.Request{Method: http.MethodHead, URL: transfer.Join(t.client.Root, name)})
	} else {
		d, err = t.backend.Get(ctx, name, 0)
	}
	if err != nil {
		return 0
	}
	_ = d.Body.Close() // nothing was read
	return max(d.Length, 0)
}

// List returns the first names in the directory dir in byte order, at most limit of them.
// A subdirectory's name ends in a slash. Over http(s) the error is errors.ErrUnsupported.
func (t *Tree) List(ctx context.Context, dir string, limit int) (names []string, err error) {
	err = t.client.Retrier("list", dir).Do(ctx, func() error {
		names, err = t.backend.List(ctx, dir, limit)
		return err
	})
	return names, err
}

// Put creates or replaces the file with what write writes: whole and durable on a nil
// return, and never in part. Each retry calls write again, to start from the first byte.
// An error of write's own is returned without a retry. Over http(s) the error is errors.ErrUnsupported.
// A file that would land inside a store gives fs.ErrExist.
// In a directory, the first Put also removes the temporary files that a killed writer left behind.
func (t *Tree) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	return t.client.Retrier("write", name).Do(ctx, func() error { return t.backend.Put(ctx, name, write) })
}

// String returns a path whole, and of a URL only the scheme and host, since the rest may hold a key.
func (t *Tree) String() string { return t.client.String() }

// Close drops idle connections. Files that are still open stay readable.
func (t *Tree) Close() error {
	t.client.Close()
	return nil
}
