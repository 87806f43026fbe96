// Package transfer is what package remote, its clouds and the RPC source share: locations, an HTTP transport that
// notices stalls, retries, and the interface of a storage backend.
package transfer

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/secret"
)

// Settings configure a Client. Each field is described in remote.Options.
type Settings struct {
	Logger  *slog.Logger
	Header  http.Header
	Retried func(error)
	Timings
}

// A Client sends the requests for one location. Its settings have their defaults filled in.
type Client struct {
	Settings
	Root        *url.URL // for a local location, a path and nothing else
	keys        secret.Keys
	connections *http.Transport
}

// NewClient sends no request.
func NewClient(location string, s Settings) (*Client, error) {
	root, err := ParseLocation(location)
	if err != nil {
		return nil, err
	}
	s.Logger = cmp.Or(s.Logger, slog.New(slog.DiscardHandler))
	s.Header, s.Stall, s.Attempts = s.Header.Clone(), cmp.Or(s.Stall, 30*time.Second), cmp.Or(s.Attempts, 8)
	if s.Retried == nil {
		s.Retried = func(error) {}
	}
	return &Client{Settings: s, Root: root, keys: secret.KeysOf(root, s.Header), connections: newConnections(s.Stall)}, nil
}

// HTTP returns a client that cancels a stalled request, and adds the header to the requests for the location's own host.
func (c *Client) HTTP() *http.Client { return &http.Client{Transport: c} }

// SetTLS replaces the TLS settings. It must be called before the first request.
func (c *Client) SetTLS(config *tls.Config) { c.connections.TLSClientConfig = config }

// String returns a path whole, and of a URL only the scheme and host.
func (c *Client) String() string { return describe(c.Root, Self) }

// Close drops idle connections.
func (c *Client) Close() { c.connections.CloseIdleConnections() }

// Redact hides keys in a server's words, since a refusal may quote the key that it refuses.
func (c *Client) Redact(text string) string { return c.keys.Hide(text) }
