// Package server answers queries over HTTP: stellar-core's and stellar-rpc's entry look-ups, the routes behind
// `--server`, and metrics. It holds the client of its own routes too.
//
// A request is read whole, answered in memory from one ledger, and only then sent. So a slow client holds neither a
// worker nor a snapshot, and closing a ledger shares nothing with requests but a lock that is held for an instant.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/ledgerstore/ledgerstore/store"
)

const (
	maxConnections = 2000
	maxHeaderSize  = 32 << 10
	readTimeout    = 10 * time.Second
	writeTimeout   = 30 * time.Second
	idleTimeout    = time.Minute
	stopTimeout    = 300 * time.Millisecond
)

// limits bound requests. The first three are stellar-rpc's.
type limits struct {
	body     int64
	requests int64
	time     time.Duration
	answer   int   // bytes of entries in one look-up's answer
	unsent   int64 // bytes in all the large answers that clients have yet to read
}

var defaultLimits = limits{body: 512 << 10, requests: 1000, time: 5 * time.Second, answer: 16 << 20, unsent: 128 << 20}

// A Server serves a store's last few ledgers.
type Server struct {
	store   *store.Store
	log     *slog.Logger
	ledgers ledgers
	metrics *metrics
	limits  limits
	unsound atomic.Pointer[error]

	// Listings have workers of their own, so that look-ups never queue behind them.
	lookups, listings workers
	requests, unsent  atomic.Int64
}

// New returns a server at the store's last ledger. Close it before the store.
func New(st *store.Store, log *slog.Logger) (*Server, error) {
	snapshot, err := st.Snapshot()
	if err != nil {
		return nil, err
	}
	cores := runtime.GOMAXPROCS(0)
	s := &Server{store: st, log: log, limits: defaultLimits, lookups: make(workers, 2*cores), listings: make(workers, max(cores/2, 1))}
	s.ledgers.add(snapshot)
	s.metrics = newMetrics(s)
	return s, nil
}

// Committed moves the server to the ledger that the store has just committed. It waits for no request.
func (s *Server) Committed(took time.Duration) {
	s.metrics.closing.Observe(took.Seconds())
	snapshot, err := s.store.Snapshot()
	if err != nil {
		s.log.Error("cannot serve the new ledger", "error", err)
		return
	}
	s.ledgers.add(snapshot)
}

// Serve answers requests until ctx ends, and then returns nil promptly. It closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	for pattern, handler := range s.routes() {
		mux.Handle(pattern, handler)
	}
	web := &http.Server{
		Handler: mux, MaxHeaderBytes: maxHeaderSize, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	defer web.Close()
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(netutil.LimitListener(listener, maxConnections)) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	_ = web.Shutdown(grace) // Close cuts off the clients that outlast it
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close releases the ledgers' snapshots.
func (s *Server) Close() { s.ledgers.close() }

// routes are the handlers by their patterns, which are a promise to users.
func (s *Server) routes() map[string]http.Handler {
	return map[string]http.Handler{
		"POST /{$}":          allowBrowsers(s.handle("rpc", s.lookups, refuseInText, s.rpc)),
		"OPTIONS /{$}":       allowBrowsers(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})),
		"/getledgerentry":    s.handle("getledgerentry", s.lookups, refuseInText, s.coreRoute(s.getLedgerEntry)),
		"/getledgerentryraw": s.handle("getledgerentryraw", s.lookups, refuseInText, s.coreRoute(s.getLedgerEntryRaw)),
		"/info":              s.handle("info", s.lookups, refuseInJSON, s.ownRoute(s.parseInfo)),
		"/get":               s.handle("get", s.lookups, refuseInJSON, s.ownRoute(parseGet)),
		"/scan":              s.handle("scan", s.listings, refuseInJSON, s.ownRoute(parseScan)),
		"/expiring":          s.handle("expiring", s.listings, refuseInJSON, s.ownRoute(parseExpiring)),
		"GET /metrics":       s.metrics.handler,
	}
}

// watch keeps and logs the first error that shows the store to be unsound, which otherwise only one client would see.
func (s *Server) watch(err error) {
	if (errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrFailed)) && s.unsound.CompareAndSwap(nil, new(err)) {
		s.log.Error("a query found the store unsound; getHealth fails until a restart", "error", err)
	}
}

// allowBrowsers lets web pages call JSON-RPC, as stellar-rpc does. All that it gives is the public ledger.
func allowBrowsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Headers", "*")
		next.ServeHTTP(w, r)
	})
}
