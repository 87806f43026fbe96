package socket

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/http"
)

// ErrCutOff means that the holder stopped, or was killed, in the middle of a command.
var ErrCutOff = errors.New("the process that holds the store stopped before the command was done")

// A Client sends requests to a store's holder, and waits as long as they take. It is safe for concurrent use.
// A request fails with a [VersionError], or with [ErrCutOff] if the holder has gone.
type Client struct{ transport *http.Transport }

// NewClient connects to nothing yet.
func NewClient(storeDir string) *Client {
	return &Client{&http.Transport{
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return dial(storeDir) },
		DisableCompression: true,
	}}
}

// Reach is [NewClient] for a holder that answers now and is of this version. It fails with [ErrNoHolder] if there is none.
func Reach(ctx context.Context, storeDir string) (*Client, error) {
	c := NewClient(storeDir)
	response, err := c.send(ctx, http.MethodHead, "/healthz", nil)
	if errors.Is(err, ErrCutOff) {
		return nil, ErrNoHolder
	} else if err != nil {
		return nil, err
	}
	return c, response.Body.Close()
}

// Close releases the connections that no call is using.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Call sends an argument as JSON to a [Route], and yields the data of its answer, each valid until the next. Progress
// goes to ctx's listener. An error, which may be that of the holder's work, comes last. Stopping early cancels the work.
func Call[In any](ctx context.Context, c *Client, path string, argument In) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		body, err := json.Marshal(argument)
		if err == nil {
			err = c.post(ctx, path, body, yield)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (c *Client) post(ctx context.Context, path string, body []byte, yield func([]byte, error) bool) error {
	response, err := c.send(ctx, http.MethodPost, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the process that holds the store answered %s with HTTP %d", path, response.StatusCode)
	}
	return readFrames(ctx, response.Body, yield)
}

func (c *Client) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://holder"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return c.RoundTrip(request)
}

// RoundTrip implements http.RoundTripper, for the routes that the holder has as any server does.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	request = request.Clone(ctx)
	request.Header.Set(versionHeader, Version)
	response, err := c.transport.RoundTrip(request)
	if errors.Is(err, errUnreachable) {
		return nil, err
	} else if err != nil {
		return nil, lost(ctx)
	}
	if holder := response.Header.Get(versionHeader); differs(holder) {
		_ = response.Body.Close()
		return nil, &VersionError{Holder: holder, Caller: Version}
	}
	return response, nil
}

// lost says why a connection has broken.
func lost(ctx context.Context) error {
	return cmp.Or(ctx.Err(), ErrCutOff)
}
