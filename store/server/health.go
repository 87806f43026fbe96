package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ledgerstore/ledgerstore/store"
)

// health is the answer of /healthz and /readyz. Its fields are a promise to users.
type health struct {
	Healthy         bool   `json:"healthy"`
	Ready           bool   `json:"ready"`
	Ledger          uint32 `json:"ledger,omitempty"`
	ConfirmedLedger uint32 `json:"confirmedLedger,omitempty"`
	// Reason says why the server is not ready. It quotes no error, since errors name paths.
	Reason           string `json:"reason,omitempty"`
	FollowingStopped string `json:"followingStopped,omitempty"`
}

// probe is a route that succeeds while passes does. It takes no worker, so it answers however busy the server is.
func (m *Monitor) probe(passes func(health) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		now, status := m.health(), http.StatusOK
		if !passes(now) {
			status = http.StatusServiceUnavailable
		}
		body, _ := encode(now) // any text encodes
		w.Header().Set("Cache-Control", "no-store")
		jsonReply(status, body).send(w)
	})
}

func (m *Monitor) health() health {
	h := m.attached.Load()
	busy := orZero(m.metrics.Busy.Load())
	if h == nil {
		return health{Healthy: true, Reason: cmp.Or(busy, "starting")}
	}
	_, newest := h.ledgers.span()
	err, lag := h.Err(), lagOf(newest)
	stopped := orZero(m.metrics.Stopped.Load())
	now := health{Healthy: err == nil, Ledger: newest.Sequence(), FollowingStopped: stopped.Reason}
	now.ConfirmedLedger = h.store.Confirmation().Ledger
	switch hidden := h.writer.CheckReadable(now.Ledger); {
	case errors.Is(err, store.ErrCorrupt):
		now.Reason = "the store is damaged"
	case errors.Is(err, store.ErrClosed):
		now.Reason = "the store is closed"
	case err != nil:
		now.Reason = "the store's storage has failed"
	case h.store.Confirmation().Suspect != nil:
		now.Reason = "the store's unconfirmed ledgers are suspect"
	case busy != "":
		now.Reason = busy
	case stopped.IsFault:
		now.Reason = "following has stopped: " + stopped.Reason
	case hidden != nil:
		now.Reason = "validators have not confirmed the store's ledger yet"
	case m.options.MaxLag > 0 && lag > m.options.MaxLag:
		now.Reason = fmt.Sprintf("the last ledger closed %v ago, and the limit is %v", lag.Round(time.Second), m.options.MaxLag)
	default:
		now.Ready = true
	}
	return now
}

func lagOf(ledger *store.Snapshot) time.Duration { return time.Since(time.Unix(closeTime(ledger), 0)) }
