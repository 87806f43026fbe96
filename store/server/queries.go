package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

const defaultRows = 100

func refuseInJSON(status int, err error) reply {
	body, _ := encode(query.Failure{Error: message(err), Damaged: errors.Is(err, store.ErrCorrupt), Suspect: errors.Is(err, store.ErrSuspect)}) // any text encodes
	return jsonReply(status, body)
}

// queryRoute gives one page of a kind of query.
func (h *Handler) queryRoute(kind query.Kind) route {
	return func(ctx context.Context, in request) reply {
		answer, err := h.answer(ctx, kind, in)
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
		case ctx.Err() != nil, errors.Is(err, store.ErrUnconfirmed):
			status = http.StatusServiceUnavailable
		}
		return refuseInJSON(status, err)
	}
}

func (h *Handler) answer(ctx context.Context, kind query.Kind, in request) (pieces, error) {
	form, err := url.ParseQuery(in.query + "&" + strings.TrimSpace(string(in.body)))
	if err != nil {
		return nil, fault.New(query.ErrInvalid, "the parameters are not a URL-encoded form: %w", err)
	}
	q, err := query.Parse(kind, form, query.MaxRows)
	if err != nil {
		return nil, err
	}
	ledger, release, err := h.acquire(q.Moment, true)
	if err != nil {
		return nil, err
	}
	defer release()
	q.Limit = cmp.Or(q.Limit, defaultRows)
	page, err := query.First[query.Answer](ctx, query.Local{Snapshot: ledger.Snapshot, Store: h.store, OnePage: true}, q)
	if err != nil {
		return nil, err
	}
	if at := page.Position(); at.Cursor != nil || at.More {
		h.ledgers.renew(ledger) // leases are few, so a query that has ended must not crowd out one that goes on
	}
	return encode(page)
}
