package source

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	protocol "github.com/stellar/go-stellar-sdk/protocols/rpc"

	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/store/remote"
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
	f := follow(t, server.URL, 2, quick())
	f.want(testenv.EmptyMetas(t, 2, 3))
	f.wantError("ledger 5 in the place of ledger 4")
	follow(t, server.URL, 4, quick()).wantError("ledger 5 in the place of ledger 4")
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

// gateway passes calls on to a server, unless refuse answers a getLedgers call itself. It counts the refusals.
func gateway(t *testing.T, server *testenv.RPC, refuse func(w http.ResponseWriter, start uint32, limit uint) bool) (string, *atomic.Int32) {
	target, _ := url.Parse(server.URL)
	proxy, refusals := httputil.NewSingleHostReverseProxy(target), new(atomic.Int32)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // the follower has left
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var call struct{ Params protocol.GetLedgersRequest }
		if json.Unmarshal(body, &call) == nil && call.Params.Pagination != nil && refuse(w, call.Params.StartLedger, call.Params.Pagination.Limit) {
			refusals.Add(1)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})), refusals
}

func rpcError(code int) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) { fmt.Fprintf(w, `{"error": {"code": %d, "message": "no"}}`, code) }
}

var waysToRefuse = map[string]func(http.ResponseWriter){
	"time-out": rpcError(-32001), "bad parameters": rpcError(-32602), "internal": rpcError(-32603), "range": rpcError(-32600),
	"HTTP 413": func(w http.ResponseWriter) { w.WriteHeader(http.StatusRequestEntityTooLarge) },
	"HTTP 504": func(w http.ResponseWriter) { w.WriteHeader(http.StatusGatewayTimeout) },
	"cut JSON": func(w http.ResponseWriter) { fmt.Fprint(w, `{"result": {"ledgers": [`) },
}

func TestRPCFailuresAreToldApartByBehaviour(t *testing.T) {
	metas := testenv.EmptyMetas(t, 100, 199)
	server := testenv.StartRPC(t, passphrase, metas)
	for name, answer := range waysToRefuse {
		refusing := func(t *testing.T, when func(start uint32, limit uint) bool) (string, *atomic.Int32) {
			return gateway(t, server, func(w http.ResponseWriter, start uint32, limit uint) bool {
				refused := start < 200 && when(start, limit)
				if refused {
					answer(w)
				}
				return refused
			})
		}
		t.Run(name+"/too large", func(t *testing.T) {
			for largest, want := range map[uint]int32{20: 1, 10: 1, 3: 3} {
				url, refusals := refusing(t, func(_ uint32, limit uint) bool { return limit > largest })
				f := follow(t, url, 100, quick())
				if f.want(metas); refusals.Load() != want || f.log.count("level=WARN") > 0 {
					t.Errorf("pages of up to %d: %d refusals, want %d and no warning", largest, refusals.Load(), want)
				}
			}
		})
		t.Run(name+"/before the range", func(t *testing.T) {
			// A lake behind the server may be down, so the follower goes on asking until the server itself declines.
			var pages atomic.Int32
			url, _ := refusing(t, func(uint32, uint) bool { return pages.Add(1) < 10 })
			f, final := follow(t, url, 50, quick()), name == "range" || name == "bad parameters" || name == "HTTP 413"
			if f.wantGone(50, 100, 191); final != (f.log.count("has ledgers only from 100 on") == 0) {
				t.Errorf("the follower gave up after %d pages", pages.Load())
			}
		})
		t.Run(name+"/outage", func(t *testing.T) {
			var back atomic.Bool
			var pages atomic.Int32
			url, refusals := refusing(t, func(uint32, uint) bool { pages.Add(1); return !back.Load() })
			f := follow(t, url, 100, quick())
			f.wantAfter(f.logged("the source is down", 2), func() { back.Store(true) }, metas)
			if served := pages.Load() - refusals.Load(); served > 6 {
				t.Errorf("after the outage 100 ledgers took %d pages", served)
			}
		})
	}
}

func TestRPCInternalErrorAtTheStartIsAnOutage(t *testing.T) {
	for failures, want := range map[int32]error{1: nil, 100: remote.ErrUnavailable} {
		var calls atomic.Int32
		mux := http.NewServeMux()
		mux.HandleFunc("POST /", func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) <= failures {
				rpcError(-32603)(w)
			} else {
				fmt.Fprintf(w, `{"result": {"passphrase": %q}}`, passphrase)
			}
		})
		s, err := Open(t.Context(), serve(t, mux), quick())
		if !errors.Is(err, want) {
			t.Errorf("%d failures gave %v", failures, err)
		} else if err == nil {
			_ = s.Close()
		}
	}
}

func TestPageSizeGrowsAgainAfterABusySpell(t *testing.T) {
	size := newPageSize(maxPageBytes)
	for range 3 {
		size.shrink()
	}
	for range ceilingPages + 10 {
		size.served(size.limit, 1000)
	}
	if size.limit != maxPageLimit {
		t.Errorf("the limit is %d", size.limit)
	}
}

func TestRPCRefusalDoesNotShowTheKey(t *testing.T) {
	o := quick()
	o.Header = http.Header{"X-Api-Key": {"secret"}}
	for _, answer := range []string{`{"error": {"code": 1, "message": "bad key %s"}}`, "bad key %s"} {
		_, err := Open(t.Context(), serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, answer, r.Header.Get("X-Api-Key"))
		})), o)
		if wantError(t, err, "bad key [hidden]"); strings.Contains(fmt.Sprint(err), "secret") {
			t.Error(err)
		}
	}
}

// The clock is simulated. A look is one call, and ledgers close up to a tenth of the period early or late.
func TestCadenceLooksAboutTwiceALedger(t *testing.T) {
	const ledgers = 500
	for _, period := range []time.Duration{500 * time.Millisecond, 2 * time.Second, 5 * time.Second, 6 * time.Second} {
		random, c, now := rand.New(rand.NewPCG(1, 2)), cadence{poll: time.Second}, time.Unix(1, 0)
		closes, looks, delay := now, 0, time.Duration(0)
		for seen := 0; seen < ledgers; now = now.Add(c.pause(now)) {
			count := 0
			for looks++; !closes.After(now); count++ {
				delay += now.Sub(closes)
				closes = closes.Add(period*9/10 + time.Duration(random.Int64N(int64(period/5))))
			}
			if seen += count; count > 0 {
				c.reachedTip(now, count)
			}
		}
		t.Logf("a ledger every %v: %.2f looks each, %v late on average", period, float64(looks)/ledgers, delay/ledgers)
		if looks > 2*ledgers || delay/ledgers > period/5 {
			t.Error("that is too many or too late")
		}
	}
}

func TestRPCDoesNotAskForHealthAtTheTip(t *testing.T) {
	metas := testenv.EmptyMetas(t, 2, 4)
	server := testenv.StartRPC(t, passphrase, metas[:2])
	o := quick()
	o.patience = time.Hour
	f := follow(t, server.URL, 2, o)
	f.want(metas[:2])
	before := server.Calls.Load() - server.Overruns.Load()
	f.wantAfter(func() bool { return server.Overruns.Load() > 20 }, func() { server.Append(t, metas[2:]) }, metas[2:])
	if others := server.Calls.Load() - server.Overruns.Load() - before; others > 5 {
		t.Errorf("%d calls besides the looks for the next ledger", others)
	}
}
