package server

import (
	"cmp"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/ledgerstore/ledgerstore/internal/edge/activity"
)

// A Monitor is the http.Handler of a program that listens before its store is open. It answers /healthz, /readyz and
// /metrics at once, and every other request with a 503 until [Monitor.Attach]. It is safe for concurrent use, and
// holds nothing that needs closing.
type Monitor struct {
	options  Options
	limits   limits
	upstream *forwarder // nil if there is none
	metrics  *metrics
	waiting  http.Handler // answers until a handler is attached

	attached atomic.Pointer[Handler]
}

func init() {
	activity.Of = func(monitor http.Handler) *activity.Activity { return monitor.(*Monitor).metrics.Activity }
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
	m.metrics.Detach = func() { m.attached.Store(nil) }
	m.metrics.EndFeeds = func() {
		if h := m.attached.Load(); h != nil {
			h.feeds.close()
		}
	}
	routes := m.routes()
	routes["/"] = http.HandlerFunc(m.refuse)
	routes[pageRoute] = asPage(http.HandlerFunc(m.waitingPage))
	m.waiting = publicMux(routes)
	return m, nil
}

// refuse answers a query while there is no store.
func (m *Monitor) refuse(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Connection", "close") // or the refusal would wait for the rest of the body
	err := fmt.Errorf("the store has no state yet, since it is %s; try again when /readyz succeeds", cmp.Or(orZero(m.metrics.Busy.Load()), "starting"))
	if r.URL.Path == "/" {
		jsonReply(http.StatusServiceUnavailable, rpcResponse("", nil, err)).send(w)
	} else {
		refuseInJSON(http.StatusServiceUnavailable, err).send(w)
	}
}

func (m *Monitor) routes() map[string]http.Handler {
	routes := pageFiles()
	routes["GET /healthz"] = m.probe(func(h health) bool { return h.Healthy })
	routes["GET /readyz"] = m.probe(func(h health) bool { return h.Ready })
	routes["GET /metrics"] = m.metrics.handler
	return routes
}

// ServeHTTP answers as [Handler.ServeHTTP] does, once there is a handler.
func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h := m.attached.Load(); h != nil {
		h.ServeHTTP(w, r)
	} else {
		m.waiting.ServeHTTP(w, r)
	}
}
