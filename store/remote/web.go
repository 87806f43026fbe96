package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// web is a tree on an HTTP server.
type web struct {
	root   *url.URL
	client *http.Client
}

func (w *web) get(ctx context.Context, name string, offset int64) (download, error) {
	req, err := newRequest(ctx, http.MethodGet, join(w.root, name), nil)
	if err != nil {
		return download{}, err
	}
	return fetch(w.client, req, offset)
}

// stat uses GET: signed URLs and some servers refuse HEAD.
func (w *web) stat(ctx context.Context, name string) error {
	d, err := w.get(ctx, name, 0)
	if err != nil {
		return err
	}
	return d.body.Close()
}

func (*web) list(context.Context, string, int) ([]string, error) {
	return nil, fmt.Errorf("%w: an http(s) location cannot be listed", errors.ErrUnsupported)
}

func (*web) put(context.Context, string, func(io.Writer) error) error {
	return fmt.Errorf("%w: an http(s) location is read-only; write to a path or to an s3 or gs URL", errors.ErrUnsupported)
}

func newRequest(ctx context.Context, method string, u *url.URL, body io.Reader) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, u.String(), body)
	if err != nil {
		return nil, withoutURL(err)
	}
	req.Header.Set("User-Agent", "ledgerstore")
	req.Header.Set("Accept-Encoding", "identity")
	return req, nil
}

// send returns a successful response or an error.
func send(client *http.Client, req *http.Request) (*http.Response, error) {
	resp, err := client.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	if resp.StatusCode/100 == 2 {
		return resp, nil
	}
	defer resp.Body.Close()
	// Reading a short error page keeps the connection for the next request.
	_, _ = io.CopyN(io.Discard, resp.Body, 16<<10)
	return nil, refusal(resp, "")
}

// fetch starts a download.
func fetch(client *http.Client, req *http.Request, offset int64) (download, error) {
	if offset > 0 {
		req.Header.Set("Range", rangeFrom(offset))
	}
	resp, err := send(client, req) //nolint:bodyclose // the download owns it
	if err != nil {
		return download{}, err
	}
	var contentRange string
	if resp.StatusCode == http.StatusPartialContent {
		contentRange = cmp.Or(resp.Header.Get("Content-Range"), "none")
	}
	return newDownload(resp.Body, resp.ContentLength, cmp.Or(resp.Header.Get("ETag"), resp.Header.Get("Last-Modified")), contentRange)
}

// exchange returns a whole answer.
func exchange(client *http.Client, req *http.Request, limit int64) ([]byte, error) {
	resp, err := send(client, req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return ReadAll(resp.Body, limit)
}

// withoutURL drops net/http's wrapper, which quotes the URL's user name and query.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
