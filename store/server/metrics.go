package server

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const maxScrapes = 4

var (
	ledgerMetric = prometheus.NewDesc("ledgerstore_ledger", "The last committed ledger.", nil, nil)
	lagMetric    = prometheus.NewDesc("ledgerstore_lag_seconds", "The time since the network closed that ledger.", nil, nil)
	mergesMetric = prometheus.NewDesc("ledgerstore_merges_running", "The bucket merges that are running.", nil, nil)
	diskMetric   = prometheus.NewDesc("ledgerstore_disk_bytes", "The size of the store's files.", []string{"part"}, nil)
)

type metrics struct {
	closing  prometheus.Histogram
	requests *prometheus.CounterVec
	handler  http.Handler
}

func newMetrics(h *Handler) *metrics {
	m := &metrics{
		closing: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "ledgerstore_ledger_close_seconds", Help: "The time to apply, check and commit a ledger, or a group of them.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 15),
		}),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ledgerstore_requests_total", Help: "The queries answered, by route and HTTP status.",
		}, []string{"route", "status"}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.closing, m.requests, storeCollector{h},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(h.log.Handler(), slog.LevelWarn),
	})
	return m
}

// A storeCollector measures the store when it is asked, so that ledgers pay nothing for it.
type storeCollector struct{ handler *Handler }

func (storeCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{ledgerMetric, lagMetric, mergesMetric, diskMetric} {
		out <- desc
	}
}

func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	_, newest := c.handler.ledgers.span()
	gauge(ledgerMetric, float64(newest.Sequence()))
	gauge(lagMetric, time.Since(time.Unix(closeTime(newest), 0)).Seconds())
	stats, err := c.handler.store.Stats()
	if err != nil {
		out <- prometheus.NewInvalidMetric(diskMetric, err)
		return
	}
	gauge(mergesMetric, float64(stats.Merges))
	gauge(diskMetric, float64(stats.BucketBytes), "buckets")
	gauge(diskMetric, float64(stats.PebbleBytes), "pebble")
}
