package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/activity"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func (r *rig) wantProbes(healthz, readyz int, body string) {
	r.t.Helper()
	for path, want := range map[string]int{"/healthz": healthz, "/readyz": readyz} {
		if status, got := r.send(http.MethodGet, path, ""); status != want || !strings.Contains(got, body) {
			r.t.Errorf("%s gave %d %s, want %d %s", path, status, got, want, body)
		}
	}
	_, answer := r.send(http.MethodPost, "/", call("getHealth", "{}"))
	_, page := r.send(http.MethodGet, "/metrics", "")
	if ready := readyz == http.StatusOK; strings.Contains(answer, `"healthy"`) != ready || strings.Contains(page, "\nledgerstore_ready 1") != ready {
		r.t.Errorf("getHealth or the metric disagrees with /readyz's %d: %s", readyz, answer)
	}
}

func TestHealthFromBeforeTheStoreUntilAfterIt(t *testing.T) {
	m, err := NewMonitor(nil)
	storetest.Check(t, err)
	web := httptest.NewServer(m)
	defer web.Close()
	r := &rig{t: t, url: web.URL}
	r.wantProbes(200, 503, `{"healthy":true,"ready":false,"reason":"starting"}`)
	m.metrics.Busy.Store(new("importing"))
	r.wantProbes(200, 503, `"reason":"importing"`)
	r.want("/", call("getHealth", "{}"), 503, "*-32603*no state yet, since it is importing*")
	if _, page := r.send(http.MethodGet, "/metrics", ""); strings.Contains(page, "ledgerstore_ledger ") || strings.Contains(page, "ledgerstore_source_tip") {
		t.Errorf("a metric has a value that nothing gave it:\n%s", page)
	}

	m.metrics.Busy.Store(nil)
	node := chaintest.Generate(t, chaintest.Plan{}).Import(t)
	h, err := m.Attach(node.Store)
	storetest.Check(t, err)
	defer h.Close()
	r.wantProbes(200, 200, `{"healthy":true,"ready":true,"ledger":1}`)
	m.metrics.Stopped.Store(&activity.Stop{Reason: "no more"})
	r.wantProbes(200, 200, `"followingStopped":"no more"`)
	m.metrics.Stopped.Store(&activity.Stop{Reason: "a gap", IsFault: true})
	r.wantProbes(200, 503, `"reason":"following has stopped: a gap"`)
	storetest.Check(t, node.Close())
	r.wantProbes(503, 503, "the store is closed")
}

func TestMaxLagFailsOnlyReadiness(t *testing.T) {
	r := newRigWith(t, &Options{MaxLag: time.Hour})
	r.wantProbes(200, 503, "the limit is 1h0m0s")
	sealed, err := r.node.Seal(t.Context(), r.node.Next(), 25)
	storetest.Check(t, err)
	header := sealed.Header()
	header.ScpValue.CloseTime = xdr.TimePoint(time.Now().Unix())
	storetest.Check(t, sealed.Commit(header))
	r.wantProbes(200, 200, `"ready":true`)
}
