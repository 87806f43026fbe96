package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
)

// NewRequest returns a request for a file's bytes as they are stored.
func NewRequest(ctx context.Context, method string, u *url.URL, body io.Reader) (*http.Request, error) {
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
	return nil, Refusal(resp, "")
}

// Fetch starts a download.
func Fetch(client *http.Client, req *http.Request, offset int64) (Download, error) {
	if offset > 0 {
		req.Header.Set("Range", RangeFrom(offset))
	}
	resp, err := send(client, req) //nolint:bodyclose // the download owns it
	if err != nil {
		return Download{}, err
	}
	var contentRange string
	if resp.StatusCode == http.StatusPartialContent {
		contentRange = cmp.Or(resp.Header.Get("Content-Range"), "none")
	}
	return NewDownload(resp.Body, resp.ContentLength, cmp.Or(resp.Header.Get("ETag"), resp.Header.Get("Last-Modified")), contentRange)
}

// Exchange returns a whole answer.
func Exchange(client *http.Client, req *http.Request, limit int64) ([]byte, error) {
	resp, err := send(client, req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return ReadAll(resp.Body, limit)
}

// withoutURL drops net/http's wrapper, which quotes the URL.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
