package transfer

import (
	"errors"
	"maps"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// ParseHeader reads lines of the form "Name: value", and skips blank ones. Its error quotes none of the text.
func ParseHeader(text string) (http.Header, error) {
	header := http.Header{}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		name, value, _ := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || value == "" || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("a header must be a name, a colon and a value, as in 'X-Api-Key: KEY'")
		}
		header.Add(name, value)
	}
	return header, nil
}

// RoundTrip adds the header to the requests for the location's scheme, host and port. It sits below
// the HTTP client, which would otherwise copy the header to wherever a redirect leads.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Del("Referer") // after a redirect it holds the first URL, whose path or query may be a key
	if req.URL.Scheme == c.Root.Scheme && strings.EqualFold(req.URL.Host, c.Root.Host) {
		maps.Copy(req.Header, c.Header)
	}
	resp, err := c.sendWatched(req)
	if err == nil && resp.StatusCode/100 == 3 {
		if _, err := req.URL.Parse(resp.Header.Get("Location")); err != nil {
			_ = resp.Body.Close()
			return nil, errors.New("the server redirects to a malformed URL") // the HTTP client would quote it
		}
	}
	return resp, err
}

// Redact hides keys in a server's words, since a refusal may quote the key that it refuses.
func (c *Client) Redact(text string) string { return c.keys.Hide(text) }
