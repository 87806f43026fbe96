package server

import (
	"context"
	"io/fs"
	"net/http"
	"net/url"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/edge/explorer"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

const pageRoute = "GET /{$}"

// pageFiles are the routes of what the pages load.
func pageFiles() map[string]http.Handler {
	routes := map[string]http.Handler{}
	names, _ := fs.Glob(explorer.Files, "*") // the pattern is well formed
	for _, name := range names {
		routes["GET /"+name] = asPage(http.FileServerFS(explorer.Files))
	}
	return routes
}

// asPage adds the headers that keep a ledger's text from acting in a browser.
func asPage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", explorer.Policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		next.ServeHTTP(w, r)
	})
}

func (m *Monitor) newPage(rawQuery string) *explorer.Page {
	form, _ := url.ParseQuery(rawQuery) // a page shows the search that it has understood
	now := m.health()
	state := explorer.State{Problem: now.Reason, Stopped: now.FollowingStopped, Ledger: now.Ledger, Confirmed: now.ConfirmedLedger}
	if h := m.attached.Load(); h != nil {
		_, newest := h.ledgers.span()
		state.ClosedAt = time.Unix(closeTime(newest), 0)
	}
	return explorer.New(form, state)
}

func pageReply(status int, page *explorer.Page) reply {
	text, err := page.HTML()
	if err != nil {
		return refuseInText(http.StatusInternalServerError, err)
	}
	return reply{status, "text/html; charset=utf-8", pieces{text}}
}

// waitingPage is every page of a store that has no state yet.
func (m *Monitor) waitingPage(w http.ResponseWriter, r *http.Request) {
	page := m.newPage(r.URL.RawQuery)
	page.Wait()
	pageReply(http.StatusServiceUnavailable, page).send(w)
}

// pages answers a browser. The home page searches nothing, so it does not wait behind the pages that do.
func (h *Handler) pages() http.Handler {
	return asPage(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, pool := h.monitor.newPage(r.URL.RawQuery), h.listings
		if page.Search == "" {
			pool = h.lookups
		}
		refuse := func(status int, err error) reply {
			page.Fail(err)
			return pageReply(status, page)
		}
		h.admit("page", pool, refuse, func(ctx context.Context, _ request) reply {
			if err := h.fill(ctx, page); err != nil {
				h.watch(err)
				return refuse(statusOf(ctx, err), err)
			}
			return pageReply(http.StatusOK, page)
		}).ServeHTTP(w, r)
	}))
}

func (h *Handler) fill(ctx context.Context, page *explorer.Page) error {
	moment, err := page.Moment()
	if err != nil {
		return err
	}
	ledger, release, err := h.acquire(moment, true)
	if err != nil {
		return err
	}
	defer release()
	// The searches get two fifths of the time that is left, since each list may still take a moment after them.
	deadline, _ := ctx.Deadline()
	return page.Fill(ctx, query.Local{Snapshot: ledger.Snapshot, Store: h.store, OnePage: true, XDROnly: true}, time.Until(deadline)*2/5)
}
