package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

const defaultRows = 100

// A question is a parsed request to one of this server's own routes. It reports whether a request for more will follow.
type question func(context.Context, query.Local) (answer any, more bool, err error)

func refuseInJSON(status int, err error) reply {
	body, _ := encode(query.Failure{Error: message(err), Damaged: errors.Is(err, store.ErrCorrupt)}) // any text encodes
	return jsonReply(status, body)
}

func (h *Handler) ownRoute(parse func(*form) question) route {
	return func(ctx context.Context, in request) reply {
		answer, err := h.answer(ctx, in, parse)
		h.watch(err)
		status := http.StatusInternalServerError
		switch {
		case err == nil:
			return jsonReply(http.StatusOK, answer)
		case errors.Is(err, query.ErrInvalid), errors.Is(err, fault.ErrNoMatch):
			status = http.StatusBadRequest
		case errors.Is(err, query.ErrNoContract):
			status = http.StatusNotFound
		case errors.Is(err, errLedgerGone), errors.Is(err, store.ErrNotKept):
			status = http.StatusGone
		case ctx.Err() != nil:
			status = http.StatusServiceUnavailable
		}
		return refuseInJSON(status, err)
	}
}

func (h *Handler) answer(ctx context.Context, in request, parse func(*form) question) (pieces, error) {
	f := newForm(in)
	ask, moment := parse(f), parseMoment(f)
	if err := f.finish(); err != nil {
		return nil, err
	}
	ledger, release, err := h.acquire(moment, true)
	if err != nil {
		return nil, err
	}
	defer release()
	answer, more, err := ask(ctx, query.Local{Snapshot: ledger.Snapshot})
	if err != nil {
		return nil, err
	}
	if more {
		h.ledgers.renew(ledger) // leases are few, so a query that has ended must not crowd out one that goes on
	}
	return encode(answer)
}

func (h *Handler) parseInfo(*form) question {
	return func(ctx context.Context, source query.Local) (any, bool, error) {
		info, err := query.ReadInfo(h.store, source.Snapshot)
		return info, false, cmp.Or(err, context.Cause(ctx))
	}
}

func parseGet(f *form) question {
	if n := len(f.values["key"]); n == 0 || n > query.MaxRows {
		f.fail("give key from 1 to %d times", query.MaxRows)
	}
	names, more := all(f, "key", query.ParseExactName), orZero(one(f, "more", parseBool))
	return func(ctx context.Context, source query.Local) (any, bool, error) {
		keys, err := query.Resolve(ctx, source, names)
		if err != nil {
			return nil, false, err
		}
		page, err := source.Get(ctx, keys)
		return page, more || len(page.Rows) < len(keys), err
	}
}

func parseScan(f *form) question { return parseListing(f, query.Listing{Filter: parseFilter(f)}) }

// parseFilter reads all of a filter but its cursor.
func parseFilter(f *form) store.Filter {
	filter := store.Filter{Types: slices.Concat(all(f, "type", query.ParseTypes)...), Account: one(f, "account", query.ParseAccount)}
	held := orZero(one(f, "asset", query.ParseHolding))
	filter.Asset, filter.Pool, filter.Signer = held.Asset, held.Pool, one(f, "signer", query.ParseSigner)
	filter.Sponsor, filter.Claimant = one(f, "sponsor", query.ParseAccount), one(f, "claimant", query.ParseAccount)
	if filter.Account != nil && f.values.Has("contract") {
		f.fail("give account or contract, not both")
	}
	filter.Contract = one(f, "contract", query.ParseContract)
	return filter
}

func parseExpiring(f *form) question {
	if !f.values.Has("within") {
		f.fail("give within, a duration or a number of ledgers")
	}
	within, extendTo := orZero(one(f, "within", query.ParseSpan)), orZero(one(f, "extendTo", query.ParseSpan))
	expiry := &query.Expiry{Soonest: orZero(one(f, "sort", parseBool)), Contracts: all(f, "contract", query.ParseContract)}
	list := parseListing(f, query.Listing{Expiry: expiry})
	return func(ctx context.Context, source query.Local) (any, bool, error) {
		if err := expiry.SetSpans(ctx, source, within, extendTo); err != nil {
			return nil, false, err
		}
		return list(ctx, source)
	}
}

func parseBook(f *form) question {
	if !f.values.Has("selling") || !f.values.Has("buying") {
		f.fail("give selling and buying, each as CODE:ISSUER or native")
	}
	book := query.Book{Selling: orZero(one(f, "selling", query.ParseAsset)), Buying: orZero(one(f, "buying", query.ParseAsset))}
	return parseListing(f, query.Listing{Book: &book})
}

func parseListing(f *form, listing query.Listing) question {
	if listing.IsSorted() {
		listing.Place = orZero(one(f, "cursor", query.ParsePlace))
	} else {
		listing.AfterRaw = orZero(one(f, "cursor", query.ParseKey))
	}
	limit := min(cmp.Or(orZero(one(f, "limit", parseNumber)), defaultRows), query.MaxRows)
	return func(ctx context.Context, source query.Local) (any, bool, error) {
		page, err := source.List(ctx, listing, int(limit))
		return page, page.Cursor != nil, err
	}
}

func orZero[T any](given *T) (value T) {
	if given != nil {
		value = *given
	}
	return value
}
