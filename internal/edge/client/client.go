// Package client asks a running server the questions of package query, for the commands that take --server.
package client

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/secret"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

const (
	// keyBytes of base64 fit the server's body limit even if every character is escaped.
	keyBytes = 128 << 10
	// maxPageSize has room for a full page that ends with the largest entry.
	maxPageSize = 128 << 20
	// answerTimeout is as long as a server waits for its answer to be read.
	answerTimeout = 30 * time.Second
)

// A Client is the query.Source that asks a server. It stays on the ledger of its first answer, or fails.
// It is for one goroutine.
type Client struct {
	base   *url.URL
	http   *retryablehttp.Client
	moment query.Moment
	ledger uint32
}

// New takes an http or https URL, or an address as ParseAddress does. It connects to nothing yet.
func New(location string) (*Client, error) {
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
	return &Client{base: base, http: client}, nil
}

// Close releases the client's connections.
func (c *Client) Close() { c.http.HTTPClient.CloseIdleConnections() }

// Get implements query.Source.
func (c *Client) Get(ctx context.Context, keys []xdr.LedgerKeyView) (query.Page, error) {
	form, size := url.Values{}, 0
	for i, key := range keys {
		text := base64.StdEncoding.EncodeToString(key)
		if size += len(text); size > keyBytes && i > 0 || i == query.MaxRows {
			form.Set("more", "true")
			break
		}
		form.Add("key", text)
	}
	var page query.Page
	err := c.ask(ctx, "get", form, &page, &page.Ledger)
	if err == nil && (len(page.Rows) == 0 || len(page.Rows) > len(form["key"])) {
		err = fmt.Errorf("%s gave %d rows for %d keys", secret.Origin(c.base), len(page.Rows), len(form["key"]))
	}
	return page, err
}

// List implements query.Source.
func (c *Client) List(ctx context.Context, listing query.Listing, limit int) (page query.Page, err error) {
	form := filterForm(listing.Filter)
	form.Set("limit", strconv.Itoa(limit))
	route := "scan"
	if expiry := listing.Expiry; expiry != nil {
		route = "expiring"
		form.Set("within", fmt.Sprint(expiry.Within))
		form.Set("extendTo", fmt.Sprint(expiry.ExtendTo))
		for _, contract := range expiry.Contracts {
			form.Add("contract", strkey.MustEncode(strkey.VersionByteContract, contract[:]))
		}
		if expiry.Soonest {
			form.Set("sort", "true")
		}
	}
	if book := listing.Book; book != nil {
		route = "book"
		form.Set("selling", book.Selling.StringCanonical())
		form.Set("buying", book.Buying.StringCanonical())
	}
	if listing.Place != nil {
		form.Set("cursor", base64.StdEncoding.EncodeToString(listing.Place))
	}
	err = c.ask(ctx, route, form, &page, &page.Ledger)
	return page, err
}

func filterForm(filter store.Filter) url.Values {
	form := url.Values{}
	for _, t := range filter.Types {
		form.Add("type", ledgerkey.TypeName(t))
	}
	if filter.Account != nil {
		form.Set("account", filter.Account.Address())
	}
	if filter.Contract != nil {
		form.Set("contract", strkey.MustEncode(strkey.VersionByteContract, filter.Contract[:]))
	}
	if filter.Asset != nil {
		form.Set("asset", filter.Asset.StringCanonical())
	}
	if filter.Pool != nil {
		form.Set("asset", strkey.MustEncode(strkey.VersionByteLiquidityPool, filter.Pool[:]))
	}
	if filter.Signer != nil {
		form.Set("signer", filter.Signer.Address())
	}
	if filter.Sponsor != nil {
		form.Set("sponsor", filter.Sponsor.Address())
	}
	if filter.Claimant != nil {
		form.Set("claimant", filter.Claimant.Address())
	}
	if filter.AfterRaw != nil {
		form.Set("cursor", base64.StdEncoding.EncodeToString(filter.AfterRaw))
	}
	return form
}

// Info describes the server's ledger and store.
func (c *Client) Info(ctx context.Context) (info query.Info, err error) {
	err = c.ask(ctx, "info", url.Values{}, &info, &info.Ledger)
	if info.CloseTimeMs == 0 { // an older server does not give it
		info.CloseTimeMs = info.CloseTime * 1000
	}
	return info, err
}

// ask decodes a route's answer into answer, of which ledger is a field.
func (c *Client) ask(ctx context.Context, route string, form url.Values, answer any, ledger *uint32) error {
	c.addLedger(form)
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, c.base.JoinPath(route).String(), []byte(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.http.Do(request)
	if err != nil {
		return fault.New(err, "%s; check that `ledgerstore serve` or `ledgerstore follow --listen` runs there",
			secret.KeysOf(c.base, nil).Hide(secret.HideURLs(err.Error())))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPageSize))
	switch {
	case err != nil:
		return fmt.Errorf("reading the answer of %s: %w", secret.Origin(c.base), err)
	case response.StatusCode != http.StatusOK || json.Unmarshal(body, answer) != nil || *ledger == 0:
		return c.explain(response.StatusCode, body)
	case c.ledger != 0 && *ledger != c.ledger:
		return fmt.Errorf("%s moved from ledger %d to %d within one query; start the query again", secret.Origin(c.base), c.ledger, *ledger)
	}
	c.ledger = *ledger
	return nil
}

// explain gives a server's error the class that it would have had here.
func (c *Client) explain(status int, body []byte) error {
	var f query.Failure
	told := json.Unmarshal(body, &f) == nil && f.Error != ""
	switch reason := secret.KeysOf(c.base, nil).Hide(f.Error); {
	case told && status == http.StatusBadRequest:
		return fault.New(query.ErrInvalid, "%s", reason)
	case told && f.Damaged:
		return fault.New(fault.ErrCorrupt, "%s: %s", secret.Origin(c.base), reason)
	case told:
		return fmt.Errorf("%s: %s", secret.Origin(c.base), reason)
	case status == http.StatusServiceUnavailable:
		return fmt.Errorf("%s is busy; try again", secret.Origin(c.base))
	default:
		return fmt.Errorf("%s does not answer as a ledgerstore server does (HTTP %d); check the URL", secret.Origin(c.base), status)
	}
}
