package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/query"
	"github.com/ledgerstore/ledgerstore/store"
)

const defaultRows = 100

// A question is a parsed request to one of this server's own routes.
type question func(context.Context, query.Source) (query.Page, error)

// A failure is the body of an error from those routes. Its JSON fields are a promise to users.
type failure struct {
	Error   string `json:"error"`
	Damaged bool   `json:"damaged,omitempty"`
}

func (s *Server) pageRoute(parse func(*form) question) route {
	return func(ctx context.Context, in request) reply {
		page, err := s.page(ctx, in, parse)
		status := http.StatusInternalServerError
		switch {
		case err == nil:
			return jsonReply(http.StatusOK, page)
		case errors.Is(err, query.ErrInvalid):
			status = http.StatusBadRequest
		case errors.Is(err, errLedgerGone):
			status = http.StatusGone
		case ctx.Err() != nil:
			status = http.StatusServiceUnavailable
		}
		return jsonReply(status, failure{err.Error(), errors.Is(err, store.ErrCorrupt)})
	}
}

func (s *Server) page(ctx context.Context, in request, parse func(*form) question) (query.Page, error) {
	f := newForm(in)
	ask, sequence := parse(f), one(f, "ledgerSeq", parseNumber)
	if err := f.finish(); err != nil {
		return query.Page{}, err
	}
	ledger, err := s.ledgers.acquire(sequence, true)
	if err != nil {
		_, newest := s.ledgers.span()
		return query.Page{}, fmt.Errorf("%w: the server does not hold ledger %d, and is at ledger %d; start the query again", err, *sequence, newest.Sequence())
	}
	defer s.ledgers.release(ledger)
	return ask(ctx, query.Local{Snapshot: ledger.Snapshot})
}

func parseGet(f *form) question {
	if n := len(f.values["key"]); n == 0 || n > query.MaxRows {
		f.fail("give key from 1 to %d times", query.MaxRows)
	}
	keys := all(f, "key", query.ParseKey)
	return func(ctx context.Context, source query.Source) (query.Page, error) { return source.Get(ctx, keys) }
}

func parseScan(f *form) question {
	filter := store.Filter{Types: slices.Concat(all(f, "type", query.ParseTypes)...), Account: one(f, "account", query.ParseAccount)}
	if filter.Account != nil && f.values.Has("contract") {
		f.fail("give account or contract, not both")
	}
	return parseListing(f, query.Listing{Filter: filter})
}

func parseExpiring(f *form) question {
	if !f.values.Has("within") {
		f.fail("give within, a number of ledgers")
	}
	within, extendTo := one(f, "within", parseNumber), one(f, "extendTo", parseNumber)
	return parseListing(f, query.Listing{Expiry: &query.Expiry{Within: orZero(within), ExtendTo: orZero(extendTo)}})
}

func parseListing(f *form, listing query.Listing) question {
	listing.Contract, listing.After = one(f, "contract", query.ParseContract), one(f, "cursor", query.DecodeKey)
	limit := min(cmp.Or(orZero(one(f, "limit", parseNumber)), defaultRows), query.MaxRows)
	return func(ctx context.Context, source query.Source) (query.Page, error) {
		return source.List(ctx, listing, int(limit))
	}
}

func orZero(number *uint32) uint32 {
	if number == nil {
		return 0
	}
	return *number
}
