package server

import (
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
)

var errNoState = errors.New("the store has no state yet; try again when /readyz succeeds")

// A Monitor is the http.Handler of a program that listens before its store is open. It answers /healthz, /readyz and
// /metrics at once, and every other request with a 503 until [Monitor.Attach]. Its other methods tell it what the
// program is doing, for those three routes to show. It is safe for concurrent use, and holds nothing that needs closing.
type Monitor struct {
	options  Options
	limits   limits
	upstream *forwarder // nil if there is none
	metrics  *metrics
	watched  []xdr.ContractId
	waiting  http.Handler // answers until a handler is attached

	attached  atomic.Pointer[Handler]
	importing atomic.Bool
	stopped   atomic.Pointer[stop]
}

// A stop is the end of following.
type stop struct {
	reason  string
	isFault bool
}

// NewMonitor returns a monitor without a store. It fails with [ErrOptions].
func NewMonitor(o *Options) (*Monitor, error) {
	options, err := o.resolve()
	if err != nil {
		return nil, err
	}
	m := &Monitor{options: options, limits: limitsFor(options.Memory)}
	if options.Upstream != nil {
		if m.upstream, err = newForwarder(*options.Upstream, options.Logger); err != nil {
			return nil, err
		}
	}
	m.metrics = newMetrics(m)
	mux := http.NewServeMux()
	for pattern, route := range m.routes() {
		mux.Handle(pattern, route)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close") // or the refusal would wait for the rest of the body
		refuseInJSON(http.StatusServiceUnavailable, errNoState).send(w)
	})
	m.waiting = allowBrowsers(mux)
	return m, nil
}

func (m *Monitor) routes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /healthz": m.probe(func(h health) bool { return h.Healthy }),
		"GET /readyz":  m.probe(func(h health) bool { return h.Ready }),
		"GET /metrics": m.metrics.handler,
	}
}

// ServeHTTP answers as [Handler.ServeHTTP] does, once there is a handler.
func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h := m.attached.Load(); h != nil {
		h.ServeHTTP(w, r)
	} else {
		m.waiting.ServeHTTP(w, r)
	}
}

// Importing notes how far an import has come. It suits store.Options.Progress.
func (m *Monitor) Importing(p store.Progress) {
	m.importing.Store(true)
	m.metrics.importDone.WithLabelValues(p.Step).Set(float64(p.Done))
	if p.Total > 0 {
		m.metrics.importTotal.WithLabelValues(p.Step).Set(float64(p.Total))
	}
}

// SourceTip notes the newest ledger that the source has. It suits source.Options.Tip.
func (m *Monitor) SourceTip(ledger uint32) {
	m.metrics.sourceTip.WithLabelValues().Set(float64(ledger))
}

// SourceFailed counts a failed attempt to read the source.
func (m *Monitor) SourceFailed() { m.metrics.sourceErrors.Inc() }

// FollowingStopped notes that no more ledgers will come, as was intended. The server stays ready.
// Any client can read the reason, so it should name no path and no URL.
func (m *Monitor) FollowingStopped(reason string) { m.stopped.Store(&stop{reason: reason}) }

// FollowingFailed is FollowingStopped for a fault. From then on /readyz and getHealth fail, while queries are still answered.
func (m *Monitor) FollowingFailed(reason string) { m.stopped.Store(&stop{reason, true}) }

// Published notes a published checkpoint, and how many were skipped since the one before it.
func (m *Monitor) Published(checkpoint uint32, skipped int) {
	m.metrics.published.WithLabelValues().Set(float64(checkpoint))
	m.metrics.skippedCheckpoints.Add(float64(max(skipped, 0)))
}

// PublishFailed counts a failed attempt to publish a checkpoint.
func (m *Monitor) PublishFailed() { m.metrics.publishErrors.Inc() }
