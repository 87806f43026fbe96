package remote

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
)

// web is a tree on an HTTP server.
type web struct{ client *transfer.Client }

func (w *web) Get(ctx context.Context, name string, offset int64) (transfer.Download, error) {
	return w.client.Fetch(ctx, transfer.Request{URL: transfer.Join(w.client.Root, name), Offset: offset})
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
