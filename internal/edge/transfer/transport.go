package transfer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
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

// sendWatched carries every request. It cancels one that stalls, and marks network failures as transient.
func (c *Client) sendWatched(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	w := &watchdog{ctx: ctx, cancel: cancel, client: c}
	w.timer = time.AfterFunc(c.Stall, func() { cancel(fmt.Errorf("stalled for %v", c.Stall)) })
	defer w.timer.Stop()

	req = req.WithContext(ctx)
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = &requestBody{req.Body, w}
	}
	resp, err := c.connections.RoundTrip(req)
	if err != nil {
		defer cancel(nil)
		return nil, w.explain(err)
	}
	resp.Body = &responseBody{resp.Body, w}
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
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return err
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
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
