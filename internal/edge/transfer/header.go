package transfer

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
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

// originHeader adds a header to the requests for one scheme, host and port. It sits below
// the HTTP client, which would otherwise copy the header to wherever a redirect leads.
type originHeader struct {
	origin *url.URL
	header http.Header
	next   http.RoundTripper
}

func (o originHeader) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Del("Referer") // after a redirect it holds the first URL, whose path or query may be a key
	if req.URL.Scheme == o.origin.Scheme && strings.EqualFold(req.URL.Host, o.origin.Host) {
		maps.Copy(req.Header, o.header)
	}
	return o.next.RoundTrip(req)
}

// Redact hides the values of the header in a server's words, since a refusal may quote the key that it refuses.
func (c *Client) Redact(text string) string {
	for _, values := range c.Header {
		for _, value := range values {
			// A server quotes the token of "Bearer TOKEN" without its scheme.
			if words := strings.Fields(value); len(words) > 0 {
				text = strings.ReplaceAll(strings.ReplaceAll(text, value, hidden), words[len(words)-1], hidden)
			}
		}
	}
	return text
}
