// Package client asks another process the questions of package query: a server at a URL, or the holder of a store.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/secret"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

const (
	// maxPageSize fits a full page that ends with the largest entry.
	maxPageSize = 128 << 20
	// answerTimeout is as long as a server waits for its answer to be read.
	answerTimeout = 30 * time.Second
)

// A Server is the query.Source that asks a server. It stays on the ledger of its first answer, or fails.
// It is for one goroutine.
type Server struct {
	base   *url.URL
	name   string // for messages
	http   *retryablehttp.Client
	feeds  http.RoundTripper // which has no limit on time
	moment query.Moment
	ledger uint32 // of the first answer
}

// New takes an http or https URL, or an address as ParseAddress does. It connects to nothing yet.
func New(location string) (*Server, error) {
	if address, err := ParseAddress(location); err == nil && !strings.Contains(location, "/") {
		location = "http://" + address
	}
	base, err := url.Parse(strings.TrimSpace(location))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("give the server's URL, such as http://127.0.0.1:8000")
	}
	client := retryablehttp.NewClient()
	client.Logger, client.ErrorHandler, client.HTTPClient.Timeout = nil, retryablehttp.PassthroughErrorHandler, answerTimeout
	client.RetryWaitMin, client.RetryWaitMax = 200*time.Millisecond, 2*time.Second
	client.CheckRetry = func(_ context.Context, response *http.Response, err error) (bool, error) {
		return err == nil && response.StatusCode == http.StatusServiceUnavailable, nil
	}
	return &Server{base: base, name: secret.Origin(base), http: client, feeds: client.HTTPClient.Transport}, nil
}

// Close releases the client's connections.
func (c *Server) Close() { c.http.HTTPClient.CloseIdleConnections() }

// Choose makes the client ask about a past ledger. Call it before the first question.
func (c *Server) Choose(moment query.Moment) { c.moment = moment }

// Ask implements query.Source. It gives one page, unless it gathers the answer itself.
func (c *Server) Ask(ctx context.Context, q query.Query, send func(query.Answer) error) error {
	route := query.Routes[q.Kind]
	if route.Gather != nil {
		return route.Gather(ctx, c, q, send)
	}
	q.Moment, q.Limit = c.moment, cmp.Or(q.Limit, query.MaxRows)
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, c.base.JoinPath(route.Name).String(), []byte(q.Form().Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	answer := route.NewAnswer()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPageSize))
	switch {
	case err != nil:
		return fmt.Errorf("reading the answer of %s: %w", c.name, err)
	case response.StatusCode != http.StatusOK || json.Unmarshal(body, answer) != nil || answer.Position().Ledger == 0:
		return c.explain(response.StatusCode, body)
	case c.ledger != 0 && answer.Position().Ledger != c.ledger:
		return fmt.Errorf("%s moved from ledger %d to %d within one query; start the query again", c.name, c.ledger, answer.Position().Ledger)
	}
	c.ledger = answer.Position().Ledger
	c.moment = query.Moment{Ledger: &c.ledger}
	return send(answer)
}

func (c *Server) unreachable(err error) error {
	return fault.New(err, "%s; check that `ledgerstore serve` or `ledgerstore follow --listen` runs there",
		secret.KeysOf(c.base, nil).Hide(secret.HideURLs(err.Error())))
}

// explain gives a server's error the class that it would have had here.
func (c *Server) explain(status int, body []byte) error {
	var f query.Failure
	told := json.Unmarshal(body, &f) == nil && f.Error != ""
	switch reason := secret.KeysOf(c.base, nil).Hide(f.Error); {
	case told && status == http.StatusBadRequest:
		return fault.New(query.ErrInvalid, "%s", reason)
	case told && f.Damaged:
		return fault.New(fault.ErrCorrupt, "%s: %s", c.name, reason)
	case told && f.Suspect:
		return fault.New(fault.ErrSuspect, "%s: %s", c.name, reason)
	case told && f.NotKept:
		return fault.New(fault.ErrNotKept, "%s: %s", c.name, reason)
	case told:
		return fmt.Errorf("%s: %s", c.name, reason)
	case status == http.StatusServiceUnavailable:
		return fmt.Errorf("%s is busy; try again", c.name)
	default:
		return fmt.Errorf("%s does not answer as a ledgerstore server does (HTTP %d); check the URL", c.name, status)
	}
}
