package source

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testenv"
)

func TestRPCPages(t *testing.T) {
	metas := testenv.EmptyMetas(t, 100, 700)
	for _, maxLimit := range []uint32{200, 7, 1} {
		server := testenv.StartRPC(t, passphrase, metas)
		server.MaxLimit.Store(maxLimit)
		follow(t, server.URL, 105, quick()).want(metas[5:])
	}
}

func TestRPCWaitsAtTheTipAndThroughAnOutage(t *testing.T) {
	metas := testenv.EmptyMetas(t, 2, 20)
	server := testenv.StartRPC(t, passphrase, metas[:5])
	f := follow(t, server.URL, 2, quick())
	f.want(metas[:5])
	f.wantAfter(func() bool { return server.Refusals.Load() > 3 }, func() { server.Append(t, metas[5:10]) }, metas[5:10])
	if f.log.count("level=WARN") > 0 {
		t.Error("waiting at the tip was logged as trouble")
	}

	server.Down.Store(true)
	f.wantAfter(f.logged("the source is down", 5), func() {
		server.Append(t, metas[10:])
		server.Down.Store(false)
	}, metas[10:])
	if f.log.count("the source is back") != 1 {
		t.Error("the end of the outage was not logged once")
	}
	f.wantInterruptible()
}

const resetWarning = `level=WARN msg="the source is behind the store; waiting for it. If the network was reset`

func TestRPCBehindTheStore(t *testing.T) {
	metas := testenv.EmptyMetas(t, 2, 20)
	server := testenv.StartRPC(t, passphrase, metas[:5])
	f := follow(t, server.URL, 12, quick())
	f.wantAfter(f.logged(resetWarning, 2), func() { server.Append(t, metas[5:]) }, metas[10:])
}

func TestRPCNoLongerHoldsTheLedger(t *testing.T) {
	for _, c := range []struct{ oldest, latest, checkpoint uint32 }{
		{11, 20, 63}, {64, 100, 63}, {65, 100, 127}, {100, 254, 191}, {100, 255, 255}, {100, 256, 255},
	} {
		server := testenv.StartRPC(t, passphrase, testenv.EmptyMetas(t, c.oldest, c.latest))
		follow(t, server.URL, 10, quick()).wantGone(10, c.oldest, c.checkpoint)
	}
}

func TestRPCSkipsALedger(t *testing.T) {
	server := testenv.StartRPC(t, passphrase, append(testenv.EmptyMetas(t, 2, 3), testenv.EmptyMetas(t, 5, 6)...))
	follow(t, server.URL, 2, quick()).wantError("ledger 5 in the place of ledger 4")
}

func TestRPCWithoutGetLedgers(t *testing.T) {
	answers := make(chan string, 2)
	answers <- `{"result": {"passphrase": "` + passphrase + `"}}`
	answers <- `{"error": {"code": -32601, "message": "method not found"}}`
	mux := http.NewServeMux()
	mux.HandleFunc("POST /", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(<-answers)) })
	follow(t, serve(t, mux), 2, quick()).wantError("method not found", "offers getLedgers")
}

// The server is behind a gateway that fails every GET and limits the rate, and has its own idea of the unused fields.
func TestRPCBehindAGateway(t *testing.T) {
	meta := testenv.EmptyMetas(t, 2, 2)
	var pages atomic.Int32
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		asks := func(text string) bool { return strings.Contains(string(request), text) }
		switch {
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusBadGateway)
		case asks("getNetwork"):
			fmt.Fprintf(w, `{"result": {"passphrase": %q, "protocolVersion": "25"}}`, passphrase)
		case asks("getHealth"):
			fmt.Fprint(w, `{"result": {"oldestLedger": 2, "latestLedger": 2, "status": true}}`)
		case pages.Add(1) == 1:
			fmt.Fprint(w, `{"error": {"code": -32600, "message": "rate limit exceeded"}}`)
		case asks(fmt.Sprintf(`"limit":%d}`, firstPageLimit)):
			fmt.Fprintf(w, `{"result": {"ledgers": [{"sequence": 2, "ledgerCloseTime": 1, "metadataXdr": %q}]}}`, base64.StdEncoding.EncodeToString(meta[0]))
		default:
			fmt.Fprint(w, `{"error": {"code": -32601, "message": "the page has another size"}}`)
		}
	}))
	follow(t, url, 2, quick()).want(meta)
}
