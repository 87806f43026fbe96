package server

import (
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	rpc "github.com/stellar/go-stellar-sdk/protocols/rpc"
	"golang.org/x/sync/semaphore"

	"github.com/ledgerstore/ledgerstore/store"
)

// A Handler is the http.Handler that answers from a store's last few ledgers. It is safe for concurrent use.
type Handler struct {
	store        *store.Store
	log          *slog.Logger
	mux          http.Handler
	ledgers      ledgers
	stopWatching func()
	metrics      *metrics
	upstream     *forwarder // nil if there is none
	version      rpc.GetVersionInfoResponse
	unsound      atomic.Pointer[error]

	limits limits
	// Listings have workers of their own, so that look-ups never queue behind them.
	lookups, listings workers
	uploads           *semaphore.Weighted
	requests, unsent  atomic.Int64
}

// New returns a handler that starts at the store's last ledger and follows its commits. Close it before the store.
// It fails with [ErrOptions], or with the error of [store.Store.Snapshot].
func New(s *store.Store, o *Options) (*Handler, error) {
	options, err := o.resolve()
	if err != nil {
		return nil, err
	}
	return newHandler(s, options, limitsFor(options.Memory))
}

func newHandler(s *store.Store, o Options, l limits) (*Handler, error) {
	h := &Handler{
		store: s, log: o.Logger, version: versionInfo(o.Version), limits: l,
		lookups: make(workers, l.lookups), listings: make(workers, l.listings), uploads: semaphore.NewWeighted(l.uploads),
	}
	if o.Upstream != nil {
		var err error
		if h.upstream, err = newForwarder(*o.Upstream, o.Logger); err != nil {
			return nil, err
		}
	}
	h.metrics = newMetrics(h)
	mux := http.NewServeMux()
	for pattern, route := range h.routes() {
		mux.Handle(pattern, route)
	}
	h.mux = allowBrowsers(mux)
	h.stopWatching = s.OnCommit(h.committed) // first, so that no ledger slips in between
	snapshot, err := s.Snapshot()
	if err != nil {
		h.Close()
		return nil, err
	}
	h.ledgers.add(snapshot)
	return h, nil
}

func (h *Handler) committed(_ uint32, took time.Duration) {
	h.metrics.closing.Observe(took.Seconds())
	if snapshot, err := h.store.Snapshot(); err == nil {
		h.ledgers.add(snapshot)
	} else if !errors.Is(err, store.ErrClosed) {
		h.log.Error("cannot serve the new ledger", "error", err)
	}
}

// ServeHTTP answers a request whose path is one of the routes. To mount them under a prefix, use http.StripPrefix.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.mux.ServeHTTP(w, r) }

// Close stops following commits and releases the snapshots. Later queries fail. It leaves the store open.
func (h *Handler) Close() {
	h.stopWatching()
	h.ledgers.close()
	if h.upstream != nil {
		h.upstream.client.CloseIdleConnections()
	}
}

// routes are the handlers by their patterns, which are a promise to users.
func (h *Handler) routes() map[string]http.Handler {
	return map[string]http.Handler{
		"POST /{$}":          h.admit("rpc", h.lookups, refuseInRPC, h.rpcRoute(h.upstream)),
		"OPTIONS /{$}":       allowBrowsers(http.NotFoundHandler()),
		"/getledgerentry":    h.admit("getledgerentry", h.lookups, refuseAsCore, h.coreRoute(h.getLedgerEntry)),
		"/getledgerentryraw": h.admit("getledgerentryraw", h.lookups, refuseAsCore, h.coreRoute(h.getLedgerEntryRaw)),
		"/info":              h.admit("info", h.lookups, refuseInJSON, h.ownRoute(h.parseInfo)),
		"/get":               h.admit("get", h.lookups, refuseInJSON, h.ownRoute(parseGet)),
		"/header":            h.admit("header", h.lookups, refuseInJSON, h.ownRoute(parseHeader)),
		"/scan":              h.admit("scan", h.listings, refuseInJSON, h.ownRoute(parseScan)),
		"/expiring":          h.admit("expiring", h.listings, refuseInJSON, h.ownRoute(parseExpiring)),
		"/tally":             h.admit("tally", h.listings, refuseInJSON, h.ownRoute(parseTally)),
		"GET /metrics":       h.metrics.handler,
	}
}

// watch keeps and logs the first error that shows the store to be unsound, which otherwise only one client would see.
func (h *Handler) watch(err error) {
	if (errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrFailed)) && h.unsound.CompareAndSwap(nil, new(err)) {
		h.log.Error("a query found the store unsound; getHealth fails until a restart", "error", err)
	}
}
