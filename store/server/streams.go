package server

// This file has the answers that are sent while they are made: a whole list as CSV, and the way into a feed.

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// A stream is a response in parts. Its memory counts as an unsent answer's, and its client must take each part in time.
type stream struct {
	http.ResponseWriter
	*allowance
	begun bool
}

func (s *stream) Write(part []byte) (int, error) {
	s.begun = true
	control := http.NewResponseController(s.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // a server that has no deadlines is its owner's choice
	n, err := s.ResponseWriter.Write(part)
	if err != nil {
		return n, err
	}
	return n, control.Flush()
}

// orStream passes a request for a query's pages to pages, and answers any other itself.
func (h *Handler) orStream(kind query.Kind, pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, open, limit := h.sendCSV, &h.requests, h.limits.requests
		switch form := r.URL.Query(); {
		case kind == query.ChangesKind && strings.Contains(r.Header.Get("Accept"), "text/event-stream"):
			answer, open, limit = h.sendFeed, &h.feeds.subscribers, h.feeds.mostSubscribers
		case form.Get("format") == "csv":
			form.Del("format")
			r = r.Clone(r.Context())
			r.URL.RawQuery = form.Encode()
		default:
			pages.ServeHTTP(w, r)
			return
		}
		out := &stream{ResponseWriter: w, allowance: &allowance{limits: &h.limits, unsent: &h.unsent}}
		defer out.release()
		defer open.Add(-1)
		if open.Add(1) > limit {
			refuseUnread(w, refuseInJSON, errBusy).send(w)
			return
		}
		body, release, err := h.readBody(r)
		if err != nil {
			refuseUnread(w, refuseInJSON, err).send(w)
			return
		}
		q, err := parseQuery(kind, r.URL.RawQuery, body)
		if release(); err == nil {
			err = answer(r, q, out)
		}
		status := http.StatusOK
		if h.watch(err); err != nil && !out.begun {
			status = statusOf(r.Context(), err)
			w.Header().Del("Content-Disposition")
			refuseInJSON(status, err).send(w)
		}
		h.monitor.metrics.requests.WithLabelValues(query.Routes[kind].Name, strconv.Itoa(status)).Inc()
	})
}

func (h *Handler) sendCSV(r *http.Request, q query.Query, out *stream) error {
	out.Header().Set("Content-Type", "text/csv; charset=utf-8")
	out.Header().Set("Content-Disposition", `attachment; filename="`+query.Routes[q.Kind].Name+`.csv"`)
	if query.Routes[q.Kind].Gather != nil {
		// It holds its counts and its sorting until the end, so only a few run at once.
		wait, cancel := context.WithTimeout(r.Context(), h.limits.time)
		defer cancel()
		free, err := h.gatherings.take(wait)
		defer free()
		if err != nil {
			return errBusy
		}
	}
	_, err := query.WriteCSV(r.Context(), out, &pagedSource{Handler: h, out: out, moment: q.Moment}, q)
	if err != nil && out.begun {
		// The body then lacks its last chunk, so no client takes it for the whole list.
		_ = http.NewResponseController(out.ResponseWriter).SetWriteDeadline(time.Now())
	}
	return err
}

// A pagedSource is the query.Source that makes one page at a time within the server's limits, all from one ledger.
type pagedSource struct {
	*Handler
	out    *stream
	moment query.Moment
}

func (s *pagedSource) Ask(ctx context.Context, q query.Query, send func(query.Answer) error) error {
	if gather := query.Routes[q.Kind].Gather; gather != nil {
		return gather(ctx, s, q, send)
	}
	page, err := s.makePage(ctx, q)
	defer s.out.release()
	if err != nil {
		return err
	}
	s.moment = query.Moment{Ledger: new(page.Position().Ledger)}
	return send(page)
}

func (s *pagedSource) makePage(ctx context.Context, q query.Query) (page query.Answer, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.limits.time, errTooSlow)
	defer cancel()
	free, err := s.listings.take(ctx)
	defer free()
	if q.Moment = s.moment; err != nil {
		return nil, errTooSlow
	}
	err = s.askOnePage(ctx, q, true, func(first query.Answer) error {
		page = first
		return s.out.hold(3 * first.Position().Size) // its rows, their cells and their text
	})
	return page, err
}
