package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

// web is a tree on an HTTP server.
type web struct {
	root   *url.URL
	client *http.Client
}

func (w *web) Get(ctx context.Context, name string, offset int64) (transfer.Download, error) {
	req, err := transfer.NewRequest(ctx, http.MethodGet, transfer.Join(w.root, name), nil)
	if err != nil {
		return transfer.Download{}, err
	}
	return transfer.Fetch(w.client, req, offset)
}

// Stat uses GET: signed URLs and some servers refuse HEAD.
func (w *web) Stat(ctx context.Context, name string) error {
	d, err := w.Get(ctx, name, 0)
	if err != nil {
		return err
	}
	return d.Body.Close()
}

func (*web) List(context.Context, string, int) ([]string, error) {
	return nil, fmt.Errorf("%w: an http(s) location cannot be listed", errors.ErrUnsupported)
}

func (*web) Put(context.Context, string, func(io.Writer) error) error {
	return fmt.Errorf("%w: an http(s) location is read-only; write to a path or to an s3 or gs URL", errors.ErrUnsupported)
}
