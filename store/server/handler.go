package server

import (
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	rpc "github.com/stellar/go-stellar-sdk/protocols/rpc"
	"golang.org/x/sync/semaphore"

	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Handler is the http.Handler that answers from a store's last few ledgers, and from its history. It is safe for concurrent use.
type Handler struct {
	store        *store.Store
	writer       *writer.Writer // the same store, for the calls that are not public
	log          *slog.Logger
	mux          http.Handler
	ledgers      ledgers
	stopWatching func()
	monitor      *Monitor
	contracts    *contractWatch
	feeds        *feeds
	upstream     *forwarder // nil if there is none
	version      rpc.GetVersionInfoResponse
	unsound      atomic.Pointer[error]

	limits limits
	// Listings have workers of their own, so that look-ups never queue behind them.
	lookups, listings workers
	// gatherings are the CSV files that add up many pages.
	gatherings workers
	// The queries of holds have the same two kinds, apart from those of the listener.
	heldLookups, heldListings workers
	uploads                   *semaphore.Weighted
	requests, unsent          atomic.Int64
	// holds has a query.Local for each snapshot that a caller on the socket keeps open, by the hold's name.
	holds sync.Map
}

// New returns a handler that starts at the store's last ledger and follows its commits. Close it before the store.
// It fails with [ErrOptions], as for an upstream of another network, or with the error of [store.Store.Snapshot].
func New(s *store.Store, o *Options) (*Handler, error) {
	m, err := NewMonitor(o)
	if err != nil {
		return nil, err
	}
	return m.Attach(s)
}

// Attach is [New] for the store that a monitor has waited for. From then on the monitor passes every request to the
// handler. Call it once.
func (m *Monitor) Attach(s *store.Store) (*Handler, error) {
	o, l := m.options, m.limits
	h := &Handler{
		store: s, writer: (*writer.Writer)(s), log: o.Logger, monitor: m, upstream: m.upstream, version: versionInfo(o.Version), limits: l,
		lookups: make(workers, l.lookups), listings: make(workers, l.listings), uploads: semaphore.NewWeighted(l.uploads),
		gatherings: make(workers, l.lookups), heldLookups: make(workers, l.lookups), heldListings: make(workers, l.lookups),
	}
	h.contracts, h.feeds = newContractWatch(h), newFeeds(o.Memory)
	h.mux = publicMux(h.routes())
	h.stopWatching = h.writer.OnCommit(h.committed) // first, so that no ledger slips in between
	err := h.ledgers.add(s)
	if err == nil && h.upstream != nil {
		_, newest := h.ledgers.span()
		err = h.upstream.start(newest.Passphrase())
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	m.attached.Store(h)
	return h, nil
}

func (h *Handler) committed(_ uint32, took time.Duration) {
	if took > 0 {
		h.monitor.metrics.closing.Observe(took.Seconds())
	}
	defer h.feeds.wake()
	if err := h.ledgers.add(h.store); err != nil && !errors.Is(err, store.ErrClosed) {
		h.log.Error("cannot serve the new ledger", "error", err)
	}
}

// ServeHTTP answers a request whose path is one of the routes. To mount them under a prefix, use http.StripPrefix.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.mux.ServeHTTP(w, r) }

// Close stops following commits and releases the snapshots. Later queries fail. It leaves the store open.
func (h *Handler) Close() {
	h.stopWatching()
	h.feeds.close()
	h.contracts.close()
	h.ledgers.close()
	if h.upstream != nil {
		h.upstream.client.CloseIdleConnections()
	}
}

// routes are the handlers by their patterns, which are a promise to users.
func (h *Handler) routes() map[string]http.Handler {
	routes := map[string]http.Handler{
		"/getledgerentry":    h.admit("getledgerentry", h.lookups, refuseAsCore, h.coreRoute(h.getLedgerEntry)),
		"/getledgerentryraw": h.admit("getledgerentryraw", h.lookups, refuseAsCore, h.coreRoute(h.getLedgerEntryRaw)),
		"GET /openapi.json":  http.HandlerFunc(serveOpenAPI),
		pageRoute:            h.pages(),
	}
	for kind, route := range query.Routes {
		pool := h.lookups
		if route.Searches {
			pool = h.listings
		}
		if route.NewAnswer != nil {
			routes["/"+route.Name] = h.orStream(query.Kind(kind), h.admit(route.Name, pool, refuseInJSON, h.queryRoute(query.Kind(kind))))
		}
	}
	// Some clients add a slash to the URL that they are given.
	for _, path := range []string{"/{$}", "/ledger/{ledger}", "/ledger/{ledger}/{$}"} {
		routes["POST "+path] = h.admit("rpc", h.lookups, refuseInRPC, h.answerRPC)
		routes["OPTIONS "+path] = http.NotFoundHandler() // publicMux answers it first
	}
	maps.Copy(routes, h.monitor.routes())
	return routes
}

// watch keeps and logs the first error that shows the store to be unsound, which otherwise only one client would see.
func (h *Handler) watch(err error) {
	if (errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrFailed)) && h.unsound.CompareAndSwap(nil, new(err)) {
		h.log.Error("a query found the store unsound; its health checks fail until a restart", "error", err)
	}
}

// Err returns nil while the store works. Otherwise it returns the store's own failure, or the first damage that a query met.
func (h *Handler) Err() error {
	if seen := h.unsound.Load(); seen != nil {
		return *seen
	}
	probe, err := h.store.Snapshot()
	if err == nil {
		probe.Close()
	}
	return err
}
