package transfer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"
)

func newConnections(stall time.Duration) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: stall}).DialContext,
		TLSHandshakeTimeout: stall,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     90 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, every retry would reuse a dead HTTP/2 connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: stall / 2, PingTimeout: stall / 2},
	}
}

// RoundTrip carries every request. It cancels one that stalls, and marks network failures as transient.
//
// It adds the header to the requests for the location's scheme, host and port. It sits below
// the HTTP client, which would otherwise copy the header to wherever a redirect leads.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	w := &watchdog{ctx: ctx, cancel: cancel, client: c}
	w.timer = time.AfterFunc(c.Stall, func() { cancel(fmt.Errorf("stalled for %v", c.Stall)) })
	defer w.timer.Stop()

	req = req.Clone(ctx)
	req.Header.Del("Referer") // after a redirect it holds the first URL, whose path or query may be a key
	if req.URL.Scheme == c.Root.Scheme && strings.EqualFold(req.URL.Host, c.Root.Host) {
		maps.Copy(req.Header, c.Header)
	}
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = &requestBody{req.Body, w}
	}
	resp, err := c.connections.RoundTrip(req)
	if err != nil {
		defer cancel(nil)
		return nil, w.explain(err)
	}
	resp.Body = &responseBody{resp.Body, w}
	if resp.StatusCode/100 == 3 {
		if _, err := req.URL.Parse(resp.Header.Get("Location")); err != nil {
			_ = resp.Body.Close()
			return nil, errors.New("the server redirects to a malformed URL") // the HTTP client would quote it
		}
	}
	return resp, nil
}

// watchdog's timer runs only while the server is being waited for, so a slow caller is no stall.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	client *Client
}

func (w *watchdog) explain(err error) error {
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) {
		return err
	}
	if w.ctx.Err() != nil {
		err = context.Cause(w.ctx)
	}
	// The text alone is kept, lest a caller take a dropped connection's EOF for the end of a file.
	return transientError{error: errors.New("connection failed: " + w.client.Redact(err.Error()))}
}

type requestBody struct {
	io.ReadCloser
	*watchdog
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.timer.Stop()
	defer b.timer.Reset(b.client.Stall)
	return b.ReadCloser.Read(p)
}

type responseBody struct {
	io.ReadCloser
	*watchdog
}

func (b *responseBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.client.Stall)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		err = b.explain(err)
	}
	return n, err
}

func (b *responseBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
