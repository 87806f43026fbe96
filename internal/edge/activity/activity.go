// Package activity is what a service tells its server about importing, following and publishing, for /healthz, /readyz
// and /metrics to show.
package activity

import (
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/stellar/go-stellar-sdk/xdr"
)

// Of returns the activity of a server.Monitor. Package server sets it, which keeps the activity out of the public API.
var Of func(monitor http.Handler) *Activity

// An Activity is safe for concurrent use.
type Activity struct {
	// Watched are the contracts whose expiry is measured. They are set before the monitor has a store.
	Watched []xdr.ContractId
	// Busy names the work, such as importing, that keeps the server from being ready.
	Busy    atomic.Pointer[string]
	Stopped atomic.Pointer[Stop]
	// Detach makes the monitor wait for a store again.
	Detach func()
	// EndFeeds lets the subscribers have the last ledgers, before their connections are closed.
	EndFeeds func()

	SourceErrors, PublishErrors, SkippedCheckpoints, Repairs prometheus.Counter
	QueuedCheckpoints                                        prometheus.Gauge
	// These are vectors so that each is absent until it has a value.
	SourceTip, Published, ImportDone, ImportTotal *prometheus.GaugeVec
}

// A Stop is the reason why no ledgers come. After a fault the server is not ready, though it still answers queries.
type Stop struct {
	Reason  string // any client can read it, so it names no path and no URL
	IsFault bool
}

// New registers the metrics of an activity.
func New(registered promauto.Factory) *Activity {
	counter := func(name, help string) prometheus.Counter {
		return registered.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return registered.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	return &Activity{
		SourceErrors:       counter("ledgerstore_source_errors_total", "The failed attempts to read the source of ledgers."),
		PublishErrors:      counter("ledgerstore_publish_errors_total", "The failed attempts to publish a checkpoint."),
		SkippedCheckpoints: counter("ledgerstore_publish_skipped_total", "The checkpoints that passed without being published."),
		QueuedCheckpoints:  registered.NewGauge(prometheus.GaugeOpts{Name: "ledgerstore_publish_queued_checkpoints", Help: "The checkpoints that wait to be published."}),
		Repairs:            counter("ledgerstore_repairs_total", "The times that the service has repaired its store."),
		SourceTip:          gauge("ledgerstore_source_tip", "The newest ledger that the source is known to have."),
		Published:          gauge("ledgerstore_published_checkpoint", "The last checkpoint that was published."),
		ImportDone:         gauge("ledgerstore_import_done_bytes", "How far each step of an import, a jump or a repair has come.", "step"),
		ImportTotal:        gauge("ledgerstore_import_total_bytes", "The size of each of those steps, where it is known.", "step"),
	}
}
