package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
)

// A Request asks for bytes as they are stored, unless its Header accepts an encoding.
type Request struct {
	Method string // GET if empty
	URL    *url.URL
	Header http.Header
	Body   io.Reader
	Offset int64 // the first byte that is wanted
}

// Fetch makes one attempt at a request, and returns the start of a successful answer.
func (c *Client) Fetch(ctx context.Context, r Request) (Download, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL.String(), r.Body)
	if err != nil {
		return Download{}, withoutURL(err)
	}
	req.Header = http.Header{"User-Agent": {"ledgerstore"}, "Accept-Encoding": {"identity"}}
	maps.Copy(req.Header, r.Header)
	if r.Offset > 0 {
		req.Header.Set("Range", RangeFrom(r.Offset))
	}
	resp, err := c.HTTP().Do(req)
	if err != nil {
		return Download{}, withoutURL(err)
	}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		// Reading a short error page keeps the connection for the next request.
		_, _ = io.CopyN(io.Discard, resp.Body, 16<<10)
		return Download{}, Refusal(resp, "")
	}
	var contentRange string
	if resp.StatusCode == http.StatusPartialContent {
		contentRange = cmp.Or(resp.Header.Get("Content-Range"), "none")
	}
	return NewDownload(resp.Body, resp.ContentLength, cmp.Or(resp.Header.Get("ETag"), resp.Header.Get("Last-Modified")), contentRange)
}

// withoutURL drops net/http's wrapper, which quotes the URL.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
