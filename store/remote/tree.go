// Package remote reads and writes a tree of files at a path or at a file, http, https, s3 or gs URL.
//
// A backend makes one attempt at one request. Time-outs, retries and resumed
// downloads sit above the backends, so every kind of URL behaves alike.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"time"
)

// Self is the name of the location itself, for one that is a file and not a directory.
const Self = "."

// Options configure a Tree. The zero value is ready to use.
type Options struct {
	Logger *slog.Logger // receives a warning for each retry; nil discards them
	// Header, such as an API key, goes to the host of an http(s) location and to no other. It is never shown.
	Header http.Header
	Timings
}

// Timings say how long to wait for a server. A zero field takes its default.
type Timings struct {
	Stall      time.Duration // longest silence in a request: 30 s
	Backoff    time.Duration // first pause before a retry, doubled each time: 250 ms
	MaxBackoff time.Duration // longest pause, Retry-After included: 30 s
	Attempts   int           // tries in a row without progress: 8
}

// WithDefaults returns t with its zero fields filled in.
func (t Timings) WithDefaults() Timings {
	return Timings{
		Stall:      cmp.Or(t.Stall, 30*time.Second),
		Backoff:    cmp.Or(t.Backoff, 250*time.Millisecond),
		MaxBackoff: cmp.Or(t.MaxBackoff, 30*time.Second),
		Attempts:   cmp.Or(t.Attempts, 8),
	}
}

// backend makes single attempts. Names are valid for fs.ValidPath.
type backend interface {
	// get opens a file at offset, or before it if the server cannot skip.
	get(ctx context.Context, name string, offset int64) (download, error)
	stat(ctx context.Context, name string) error
	list(ctx context.Context, dir string, limit int) ([]string, error)
	put(ctx context.Context, name string, write func(io.Writer) error) error
}

// Tree is a tree of files with slash-separated names. It is safe for concurrent use.
//
// Its errors name the file and hide the URL's credentials. They match fs.ErrNotExist,
// ErrForbidden, ErrUnavailable or the context's error where one of those is the cause.
type Tree struct {
	location  *url.URL
	header    http.Header
	backend   backend
	transport *transport
	timings   Timings
	logger    *slog.Logger
}

// Open prepares to use the tree at location. It reads credentials from the
// environment, but sends no request and creates nothing.
func Open(ctx context.Context, location string, o Options) (*Tree, error) {
	u, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	t := &Tree{location: u, header: o.Header.Clone(), timings: o.WithDefaults(), logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler))}
	t.transport = newTransport(t.timings.Stall)
	switch u.Scheme {
	case "":
		t.backend, err = openLocal(u.Path)
	case "http", "https":
		t.backend = &web{root: u, client: &http.Client{Transport: originHeader{u, t.header, t.transport}}}
	case "s3":
		t.backend, err = openS3(ctx, u, t.transport, t.logger)
	case "gs":
		t.backend, err = openGCS(ctx, u, t.transport, t.logger)
	default:
		err = errors.New("unknown kind of URL: use a path or a file, http, https, s3 or gs URL")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t, err)
	}
	return t, nil
}

// Open returns the file's bytes as they are stored, never decompressed. A dropped or
// stalled download resumes by itself, or gives record.ErrReplaced if the file has changed meanwhile.
// ctx covers the reads too. The caller closes the result, whose method Size() int64 gives
// the file's length, or zero for a pipe or a server that does not say.
func (t *Tree) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	r := &reader{ctx: ctx, tree: t, name: name, retrier: t.retrier("read", name)}
	if err := r.connect(); err != nil {
		return nil, err
	}
	r.size = max(r.current.length, 0)
	return r, nil
}

// Has reports whether the file exists.
func (t *Tree) Has(ctx context.Context, name string) (bool, error) {
	err := t.retrier("look for", name).do(ctx, func() error { return t.backend.stat(ctx, name) })
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// List returns the first names in the directory dir in byte order, at most limit of them.
// A subdirectory's name ends in a slash. Over http(s) the error is errors.ErrUnsupported.
func (t *Tree) List(ctx context.Context, dir string, limit int) (names []string, err error) {
	err = t.retrier("list", dir).do(ctx, func() error {
		names, err = t.backend.list(ctx, dir, limit)
		return err
	})
	return names, err
}

// Put creates or replaces the file with what write writes: whole and durable on a nil
// return, and never in part. Each retry calls write again, to start from the first byte.
// An error of write's own is returned without a retry. Over http(s) the error is errors.ErrUnsupported.
func (t *Tree) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	return t.retrier("write", name).do(ctx, func() error { return t.backend.put(ctx, name, write) })
}

// Path returns the tree's path, if it is on this machine.
func (t *Tree) Path() (path string, ok bool) {
	if t.location.Scheme != "" {
		return "", false
	}
	return t.location.Path, true
}

// String returns the location without its credentials.
func (t *Tree) String() string { return describe(t.location, Self) }

// Close drops idle connections. Files that are still open stay readable.
func (t *Tree) Close() error {
	t.transport.base.CloseIdleConnections()
	return nil
}
