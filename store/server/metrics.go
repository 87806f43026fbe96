package server

import (
	"cmp"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ledgerstore/ledgerstore/internal/edge/activity"
)

const maxScrapes = 4

var (
	readyMetric     = prometheus.NewDesc("ledgerstore_ready", "1 while /readyz succeeds, and 0 while it fails.", nil, nil)
	haltedMetric    = prometheus.NewDesc("ledgerstore_following_stopped", "1 while no source gives the next ledger for a reason that the health routes name.", nil, nil)
	ledgerMetric    = prometheus.NewDesc("ledgerstore_ledger", "The last committed ledger.", nil, nil)
	confirmedMetric = prometheus.NewDesc("ledgerstore_confirmed_ledger", "The newest ledger that validators have confirmed, or 0.", nil, nil)
	lagMetric       = prometheus.NewDesc("ledgerstore_lag_seconds", "The time since the network closed that ledger.", nil, nil)
	mergesMetric    = prometheus.NewDesc("ledgerstore_merges_running", "The bucket merges that are running.", nil, nil)
	historyMetric   = prometheus.NewDesc("ledgerstore_history_bytes", "The part of Pebble that holds past ledgers.", nil, nil)
	indexMetric     = prometheus.NewDesc("ledgerstore_index_bytes", "The part of Pebble that holds an index.", []string{"index"}, nil)
	freeMetric      = prometheus.NewDesc("ledgerstore_disk_free_bytes", "The space that is left on the store's disk.", nil, nil)
	diskMetric      = prometheus.NewDesc("ledgerstore_disk_bytes", "The size of the store's files.", []string{"part"}, nil)
)

type metrics struct {
	*activity.Activity
	closing  prometheus.Histogram
	requests *prometheus.CounterVec

	handler http.Handler
}

func newMetrics(m *Monitor) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(storeCollector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registered := promauto.With(registry)
	return &metrics{
		Activity: activity.New(registered),
		closing: registered.NewHistogram(prometheus.HistogramOpts{
			Name: "ledgerstore_ledger_close_seconds", Help: "The time to apply, check and commit a ledger, or a group of them.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 15),
		}),
		requests: registered.NewCounterVec(prometheus.CounterOpts{
			Name: "ledgerstore_requests_total", Help: "The queries answered, by route and HTTP status.",
		}, []string{"route", "status"}),

		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{
			MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError,
			ErrorLog: slog.NewLogLogger(m.options.Logger.Handler(), slog.LevelWarn),
		}),
	}
}

// A storeCollector measures the store when it is asked, so that ledgers pay nothing for it.
type storeCollector struct{ monitor *Monitor }

func (storeCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{readyMetric, haltedMetric, ledgerMetric, confirmedMetric, lagMetric, mergesMetric, diskMetric, historyMetric, indexMetric, freeMetric, expirySecondsMetric, expiryLedgersMetric, lapsedMetric} {
		out <- desc
	}
}

func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	now := c.monitor.health()
	gauge(readyMetric, oneIf(now.Ready))
	gauge(haltedMetric, oneIf(now.FollowingStopped != ""))
	h := c.monitor.attached.Load()
	if h == nil {
		return
	}
	_, newest := h.ledgers.span()
	gauge(ledgerMetric, float64(newest.Sequence()))
	gauge(confirmedMetric, float64(h.store.Confirmation().Ledger))
	gauge(lagMetric, lagOf(newest).Seconds())
	h.contracts.collect(out)
	stats, err := h.store.Stats()
	history, historyErr := h.store.History()
	indexes, indexesErr := h.store.Indexes()
	if err = cmp.Or(err, historyErr, indexesErr); err != nil {
		out <- prometheus.NewInvalidMetric(diskMetric, err)
		return
	}
	gauge(mergesMetric, float64(stats.Merges))
	gauge(diskMetric, float64(stats.BucketBytes), "buckets")
	gauge(diskMetric, float64(stats.PebbleBytes), "pebble")
	gauge(historyMetric, float64(history.Bytes))
	for _, index := range indexes {
		gauge(indexMetric, float64(index.Bytes), string(index.Index))
	}
	if free := h.writer.Storage().FreeBytes(); free != nil {
		gauge(freeMetric, float64(*free))
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
