package client

import (
	"context"
	"net/url"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

// Header implements query.Source.
func (c *Client) Header(ctx context.Context) (header query.Header, err error) {
	err = c.ask(ctx, "header", url.Values{}, &header, &header.Ledger)
	return header, err
}

// Tally implements query.Source.
func (c *Client) Tally(ctx context.Context, filter store.Filter) (tally query.Tally, err error) {
	form := filterForm(store.Filter{Contract: filter.Contract, AfterRaw: filter.AfterRaw})
	err = c.ask(ctx, "tally", form, &tally, &tally.Ledger)
	return tally, err
}
