package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// stall sends the start of a request, or all of it, and reads nothing.
func (r *rig) stall(path, body string, length int) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
	storetest.Check(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", path, length, body)
	return conn
}

func (r *rig) await(reached func() bool) {
	r.t.Helper()
	for limit := time.Now().Add(time.Minute); !reached(); time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			r.t.Fatal("gave up waiting")
		}
	}
}

func TestSizeLimits(t *testing.T) {
	r := newRig(t, func(l *limits) { l.answer = 5000 })
	for _, path := range []string{"/", "/getledgerentry"} {
		r.want(path, strings.Repeat(" ", 512<<10+1), 413, "*send fewer keys\n")
	}
	r.want("/scan", strings.Repeat(" ", 512<<10+1), 413, `{"error":"*send fewer keys"}*`)
	cut := r.stall("/scan", "limit", 100)
	storetest.Check(t, cut.(*net.TCPConn).CloseWrite())
	if answer, err := io.ReadAll(cut); !strings.Contains(string(answer), `{"error":"the body did not arrive whole`) {
		t.Errorf("a cut body gave %q, %v", answer, err)
	}
	large := sample.Code(1, 4000)
	r.commit(large)
	r.want("/getledgerentry", keyForm(large), 404, "exception: the answer is too large*")
	r.want("/getledgerentryraw", keyForm(large), 404, "exception: the answer is too large*")
	// A batch shares one limit.
	wasm := entriesCall("", qt.WasmTo40)
	r.want("/", "["+wasm+","+wasm+"]", 200, `[{"jsonrpc":"2.0","id":"a","result":*"code":-32603,"message":"the answer is too large*`)
}

func TestTimeLimitCoversTheQueue(t *testing.T) {
	r := newRig(t, func(l *limits) { l.time = 10 * time.Millisecond })
	for _, pool := range []workers{r.lookups, r.listings} {
		for range cap(pool) {
			pool <- struct{}{}
		}
	}
	// The bodies are malformed, and nothing says so, since they are never parsed.
	r.want("/", "{", 503, refusal(-32001))
	r.want("/getledgerentry", "key=%zz", 404, "exception: the request took too long*")
	r.want("/scan", "no=1", 503, "*took too long*")
}

func TestTooManyRequestsAreRefused(t *testing.T) {
	r := newRig(t, func(l *limits) { l.requests = 1 })
	slow := r.stall("/", "{", 100)
	r.await(func() bool { return r.requests.Load() == 1 })
	r.want("/getledgerentry", keyForm(qt.Account), 503, "*busy*")
	r.want("/get", keyForm(qt.Account), 503, `{"error":"*busy*`)
	storetest.Check(t, slow.Close())
	r.await(func() bool { return r.requests.Load() == 0 })
	r.want("/getledgerentry", keyForm(qt.Account), 200, "*")
}

func TestASlowReaderHoldsNoLedgerAndNoWorker(t *testing.T) {
	r := newRig(t, func(l *limits) { l.unsent, l.time = 8<<20, time.Minute })
	large := sample.Code(1, 8<<20) // more than the sockets' buffers hold
	r.commit(large)
	_, err := bufio.NewReaderSize(r.stall("/getledgerentry", keyForm(large), len(keyForm(large))), 16).Peek(1)
	storetest.Check(t, err)
	r.want("/getledgerentry", keyForm(large), 503, "*busy*")
	for range recentLedgers {
		r.commit()
	}
	if len(r.lookups) != 0 || len(r.ledgers.held) != recentLedgers || r.unsent.Load() == 0 {
		t.Errorf("%d workers, %d ledgers, %d bytes unsent", len(r.lookups), len(r.ledgers.held), r.unsent.Load())
	}
	r.want("/getledgerentry", keyForm(qt.Account), 200, `*"ledgerSeq":27}*`)
}

func TestMetrics(t *testing.T) {
	r := newRig(t)
	r.commit()
	r.want("/getledgerentry", "", 404, "*")
	_, page := r.send(http.MethodGet, "/metrics", "")
	for _, line := range []string{
		"ledgerstore_ledger 21\n", "ledgerstore_ledger_close_seconds_count 1\n", "ledgerstore_lag_seconds ", "ledgerstore_merges_running ",
		`ledgerstore_disk_bytes{part="buckets"} `, `ledgerstore_disk_bytes{part="pebble"} `,
		`ledgerstore_requests_total{route="getledgerentry",status="404"} 1`,
	} {
		if !strings.Contains(page, "\n"+line) {
			t.Errorf("the metrics lack %q", line)
		}
	}
}
