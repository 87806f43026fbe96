package server

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/sync/singleflight"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// measureWait is how long a scrape waits for the watched contracts to be read. After that it gets the last reading.
const measureWait = 2 * time.Second

var (
	expirySecondsMetric = prometheus.NewDesc("ledgerstore_contract_expiry_seconds",
		"The time from the last ledger until a watched contract's first entry expires. 0 if one needs restoring.", []string{"contract", "durability"}, nil)
	expiryLedgersMetric = prometheus.NewDesc("ledgerstore_contract_expiry_ledgers",
		"The same time in ledgers.", []string{"contract", "durability"}, nil)
	lapsedMetric = prometheus.NewDesc("ledgerstore_contract_lapsed_entries",
		"The entries of a watched contract that need restoring.", []string{"contract"}, nil)
)

// A contractWatch reads the watched contracts when a scrape asks, at most once a ledger, so that ledgers pay nothing.
type contractWatch struct {
	handler *Handler
	flight  singleflight.Group
	last    atomic.Pointer[reading]

	closing context.Context //nolint:containedctx // a reading outlives the scrape that starts it
	cancel  context.CancelFunc
	busy    sync.Mutex // held for a reading, and guards missing
	missing map[xdr.ContractId]bool
}

type reading struct {
	ledger  uint32
	metrics []prometheus.Metric
}

func newContractWatch(h *Handler) *contractWatch {
	w := &contractWatch{handler: h, missing: map[xdr.ContractId]bool{}}
	w.closing, w.cancel = context.WithCancel(context.Background())
	return w
}

// close returns once no reading runs.
func (w *contractWatch) close() {
	w.cancel()
	w.busy.Lock()
	defer w.busy.Unlock()
	w.last.Store(nil)
}

func (w *contractWatch) collect(out chan<- prometheus.Metric) {
	if len(w.handler.monitor.metrics.Watched) == 0 {
		return
	}
	select {
	case result := <-w.flight.DoChan("", func() (any, error) { return nil, w.refresh() }):
		if result.Err != nil {
			out <- prometheus.NewInvalidMetric(expirySecondsMetric, result.Err)
			return
		}
	case <-time.After(measureWait):
	}
	for _, metric := range orZero(w.last.Load()).metrics {
		out <- metric
	}
}

func (w *contractWatch) refresh() (err error) {
	w.busy.Lock()
	defer w.busy.Unlock()
	h := w.handler
	defer func() { h.watch(err) }()
	ledger, release := h.ledgers.acquire(nil, false)
	defer release()
	if orZero(w.last.Load()).ledger == ledger.Sequence() {
		return nil
	}
	source := query.Local{Snapshot: ledger.Snapshot}
	clock, err := query.ReadClock(w.closing, source)
	if err != nil {
		return err
	}
	next := reading{ledger: clock.Ledger}
	for _, contract := range h.monitor.metrics.Watched {
		address := query.ContractAddress(contract)
		life, err := source.Lifetime(w.closing, contract)
		missing := errors.Is(err, query.ErrNoContract)
		if err != nil && !missing {
			return err
		}
		if missing && !w.missing[contract] {
			h.log.Warn("a watched contract is not in the ledger, so it shows as expired", "contract", address)
		}
		w.missing[contract] = missing
		next.add(address, life, clock)
	}
	w.last.Store(&next)
	return nil
}

func (r *reading) add(contract string, life query.Lifetime, clock query.Clock) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		r.metrics = append(r.metrics, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...))
	}
	expiry := func(durability string, liveUntil uint32) {
		gauge(expirySecondsMetric, clock.SecondsTo(liveUntil), contract, durability)
		gauge(expiryLedgersMetric, int64(liveUntil-clock.Ledger), contract, durability)
	}
	gauge(lapsedMetric, life.Lapsed, contract)
	if life.Lapsed > 0 || life.Persistent == 0 {
		life.Persistent = clock.Ledger
	}
	if expiry("persistent", life.Persistent); life.Temporary != 0 {
		expiry("temporary", life.Temporary)
	}
}
