package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// Post sends a JSON request, which must be safe to repeat, to the location itself. It returns the
// answer, decompressed, or ErrTooLarge for one over limit bytes. Only http(s) supports it.
func (c *Client) Post(ctx context.Context, request []byte, limit int64) (answer []byte, err error) {
	err = c.Retrier("call", Self).Do(ctx, func() error {
		return c.post(ctx, request, limit, func(r io.Reader) (err error) {
			answer, err = io.ReadAll(r)
			return err
		})
	})
	return answer, err
}

// TryPost is Post for a request that may itself be why the server fails, such as one for too much. It tries again only
// if the server asks for a pause. It gives read the answer as a stream, at most once.
func (c *Client) TryPost(ctx context.Context, request []byte, limit int64, read func(io.Reader) error) error {
	return c.Retrier("call", Self).Do(ctx, func() error {
		err := c.post(ctx, request, limit, read)
		transient, ok := errors.AsType[transientError](err)
		if asksForPause := transient.retryAfter > 0 || Status(err) == http.StatusTooManyRequests; ok && !asksForPause {
			return transient.error
		}
		return err
	})
}

func (c *Client) post(ctx context.Context, request []byte, limit int64, read func(io.Reader) error) error {
	if c.Root.Scheme != "http" && c.Root.Scheme != "https" {
		return fmt.Errorf("%w: not an http(s) URL", errors.ErrUnsupported)
	}
	header := http.Header{"Content-Type": {"application/json"}, "Accept-Encoding": {"gzip"}}
	resp, err := c.Fetch(ctx, Request{Method: http.MethodPost, URL: c.Root, Header: header, Body: bytes.NewReader(request)})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := record.Decompress(resp.Body)
	if err != nil {
		return err
	}
	defer answer.Close()
	return read(Limit(answer, limit))
}
