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
	body, _ := encode(query.Failure{ // any text encodes
		Error: message(err), Damaged: errors.Is(err, store.ErrCorrupt), Suspect: errors.Is(err, store.ErrSuspect), NotKept: errors.Is(err, store.ErrNotKept),
	})
	return jsonReply(status, body)
}

// statusOf returns the HTTP status of a query's error.
func statusOf(ctx context.Context, err error) int {
	switch {
	case errors.Is(err, query.ErrInvalid), errors.Is(err, fault.ErrNoMatch):
		return http.StatusBadRequest
	case errors.Is(err, query.ErrNoContract):
		return http.StatusNotFound
	case errors.Is(err, errLedgerGone), errors.Is(err, store.ErrNotKept):
		return http.StatusGone
	case ctx.Err() != nil, errors.Is(err, store.ErrUnconfirmed), errors.Is(err, errBusy), errors.Is(err, errTooSlow):
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// queryRoute gives one page of a kind of query.
func (h *Handler) queryRoute(kind query.Kind) route {
	return func(ctx context.Context, in request) reply {
		var answer pieces
		q, err := parseQuery(kind, in.URL.RawQuery, in.body)
		if err == nil {
			q.Limit = cmp.Or(q.Limit, defaultRows)
			err = h.askOnePage(ctx, q, false, func(page query.Answer) (err error) {
				answer, err = encode(page)
				return err
			})
		}
		if err != nil {
			return refuseInJSON(statusOf(ctx, err), err)
		}
		return jsonReply(http.StatusOK, answer)
	}
}

func parseQuery(kind query.Kind, rawQuery string, body []byte) (query.Query, error) {
	form, err := url.ParseQuery(rawQuery + "&" + strings.TrimSpace(string(body)))
	if err != nil {
		return query.Query{}, fault.New(query.ErrInvalid, "the parameters are not a URL-encoded form: %w", err)
	}
	return query.Parse(kind, form, query.MaxRows)
}

// askOnePage gives send the first page of an answer, from the ledger that the query chooses.
func (h *Handler) askOnePage(ctx context.Context, q query.Query, xdrOnly bool, send func(query.Answer) error) (err error) {
	defer func() { h.watch(err) }()
	ledger, release, err := h.acquire(q.Moment, true)
	if err != nil {
		return err
	}
	defer release()
	if q.Kind == query.HeaderKind { // it reads no entry, which would be refused
		if err := h.writer.CheckReadable(ledger.Sequence()); err != nil {
			return err
		}
	}
	page, err := query.First[query.Answer](ctx, query.Local{Snapshot: ledger.Snapshot, Store: h.store, OnePage: true, XDROnly: xdrOnly}, q)
	if err != nil {
		return err
	}
	if at := page.Position(); at.Cursor != nil || at.More {
		h.ledgers.renew(ledger) // leases are few, so a query that has ended must not crowd out one that goes on
	}
	return send(page)
}
