package client

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// Choose makes the client ask about a past ledger. Call it before the first question.
func (c *Client) Choose(moment query.Moment) { c.moment = moment }

// addLedger names the ledger of the first answer, or before that the chosen one.
func (c *Client) addLedger(form url.Values) {
	switch {
	case c.ledger != 0:
		form.Set("ledger", fmt.Sprint(c.ledger))
	case c.moment.Ledger != nil:
		form.Set("ledger", fmt.Sprint(*c.moment.Ledger))
	case c.moment.Time != nil:
		form.Set("at", c.moment.Time.UTC().Format(time.RFC3339Nano))
	}
}

// Changes implements query.Source.
func (c *Client) Changes(ctx context.Context, listing query.ChangeListing, limit int) (page query.ChangePage, err error) {
	form := filterForm(listing.Filter)
	form.Set("limit", strconv.Itoa(limit))
	form.Set("net", strconv.FormatBool(listing.Net))
	if listing.Since != 0 {
		form.Set("since", fmt.Sprint(listing.Since))
	}
	if listing.Cursor != nil {
		form.Set("cursor", base64.StdEncoding.EncodeToString(listing.Cursor))
	}
	for _, key := range listing.Keys {
		form.Add("key", base64.StdEncoding.EncodeToString(key))
	}
	err = c.ask(ctx, "changes", form, &page, &page.Ledger)
	return page, err
}
