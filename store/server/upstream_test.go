package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A provider is an upstream server whose methods are named for what it does.
type provider struct {
	*httptest.Server
	calls atomic.Int32 // besides those of a survey

	latest                        atomic.Uint32
	otherNetwork, down, unhealthy atomic.Bool
}

func newProvider(t *testing.T) *provider {
	p := &provider{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			Method string
			Params json.RawMessage
		}
		body, _ := io.ReadAll(r.Body)
		if json.Unmarshal(body, &in) != nil || r.Header.Get("Origin")+r.Header.Get("Cookie") != "" {
			t.Errorf("the provider got %s with %v", body, r.Header)
		}
		_, password, _ := r.BasicAuth()
		keys := fmt.Sprint(r.URL, " ", r.Header.Get("X-Api-Key"), " ", password)
		if in.Method != "getNetwork" && in.Method != "getHealth" {
			p.calls.Add(1)
		}
		if p.down.Load() {
			in.Method = "quoteInRefusal"
		} else if p.unhealthy.Load() && in.Method == "getHealth" {
			in.Method = "quoteInError"
		}
		switch in.Method {
		case "getNetwork":
			network := map[bool]string{false: "test network", true: "another"}[p.otherNetwork.Load()]
			fmt.Fprintf(w, `{"result":{"passphrase":%q,"friendbotUrl":"https://friendbot.example.org","protocolVersion":26}}`, network)
		case "getHealth", "getLedgerEntries", "getTransaction":
			fmt.Fprintf(w, `{"result":{"latestLedger":%d,"oldestLedger":3,"ledgerRetentionWindow":99}}`, p.latest.Load())
		case "getLatestLedger":
			fmt.Fprintf(w, `{"result":{"sequence":%d}}`, p.latest.Load())
		case "quoteInError":
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32005,"message":%q,"data":%[1]q}}`, keys)
		case "quoteInResult":
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"result":%q}`, keys)
		case "quoteInRefusal":
			http.Error(w, keys, http.StatusUnauthorized)
		case "quoteInPage":
			fmt.Fprint(w, keys)
		case "redirect":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case "swell":
			for _, err := 0, error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		case "hang":
			<-r.Context().Done()
		case "getFeeStats":
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"result":{"latestLedger":777}}`)
		default:
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"result":%s}`, in.Params)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func TestOtherMethodsAreForwarded(t *testing.T) {
	p := newProvider(t)
	r := newRigWith(t, &Options{Upstream: &Upstream{URL: p.URL}})
	echoed, network := result(`{"a":[1]}`), result(`{"friendbotUrl":"https://friendbot.example.org","passphrase":"test network","protocolVersion":25}`)
	r.want("/", call("echo", `{"a":[1]}`), 200, echoed)
	r.want("/", "["+call("echo", `{"a":[1]}`)+","+call("getNetwork", "{}")+"]", 200, "["+strings.TrimSpace(echoed)+","+strings.TrimSpace(network)+"]\n")
	r.want("/", `{"jsonrpc":"2.0","method":"echo","params":[]}`, 204, "")
	r.want("/", entriesCall("yaml", qt.Account), 200, refusal(-32602))
	r.want("/", call("redirect", "{}"), 200, refusal(-32603)+"HTTP status 307*")
	r.want("/", call("swell", "{}"), 200, refusal(-32603)+"too large*")
	if calls := p.calls.Load(); calls != 5 {
		t.Errorf("the provider had %d calls", calls)
	}
}

// outdateSurvey stands for the passing of time.
func (r *rig) outdateSurvey() {
	r.upstream.mu.Lock()
	defer r.upstream.mu.Unlock()
	r.upstream.facts.ended, r.upstream.facts.checked = time.Unix(1, 0), time.Unix(1, 0)
}

func TestAnUpstreamOfAnotherNetworkGetsNoCall(t *testing.T) {
	p := newProvider(t)
	p.down.Store(true)
	o := &Options{Upstream: &Upstream{URL: p.URL}}
	r := newRigWith(t, o)
	r.want("/", entriesCall("", qt.Account), 200, `*"latestLedger":20}*`)
	p.otherNetwork.Store(true)
	p.down.Store(false)
	r.await(func() bool {
		r.outdateSurvey()
		_, answer := r.send(http.MethodPost, "/", call("sendTransaction", "{}"))
		return strings.Contains(answer, "serves the network")
	})
	if _, err := New(r.store, o); !errors.Is(err, ErrOptions) || p.calls.Load() != 0 {
		t.Errorf("New gave %v, and the provider had %d calls", err, p.calls.Load())
	}
}

func TestReadsGoToAnUpstreamThatIsAhead(t *testing.T) {
	p := newProvider(t)
	p.latest.Store(20)
	r := newRigWith(t, &Options{Upstream: &Upstream{URL: p.URL}})
	read := entriesCall("", qt.Account)
	r.want("/", read, 200, `*"entries":[{*"latestLedger":20}*`)
	r.want("/", call("getHealth", "{}"), 200, `*"latestLedger":20,*"oldestLedger":3,*"ledgerRetentionWindow":99*`)

	p.latest.Store(21) // the client learns of it first, from its transaction
	r.want("/", call("getTransaction", "{}"), 200, `*"latestLedger":21,*`)
	r.want("/", read, 200, `*"latestLedger":21,"oldestLedger":3*`)
	r.want("/", call("getLatestLedger", "{}"), 200, result(`{"sequence":21}`))
	r.want("/", call("getNetwork", "{}"), 200, `*"protocolVersion":26*`)
	r.want("/ledger/20", read, 200, `*"entries":[{*"latestLedger":20}*`)
	r.commit()
	r.want("/", read, 200, `*"entries":[{*"latestLedger":21}*`)

	p.latest.Store(30)
	p.unhealthy.Store(true)
	r.outdateSurvey()
	r.want("/", read, 200, `*"latestLedger":30,*`)
	p.down.Store(true)
	r.want("/", read, 200, refusal(-32603))
}

func TestForwardedCallsOutlastTheStoresOwnLimit(t *testing.T) {
	l := limitsFor(budget.Default)
	for method, seconds := range map[string]time.Duration{"sendTransaction": 16, "simulateTransaction": 16, "getEvents": 11, "getLedgers": 11, "getFeeStats": 6} {
		if got := l.forwarded(method); got != seconds*time.Second || got > l.whole() || l.whole() >= writeTimeout {
			t.Errorf("%s has %v of %v", method, got, l.whole())
		}
	}
}

func TestASlowUpstreamHoldsNoLedgerAndNoWorker(t *testing.T) {
	p := newProvider(t)
	r := newRigWith(t, &Options{Upstream: &Upstream{URL: p.URL}}, func(l *limits) { l.lookups, l.time = 1, time.Minute })
	hang := call("hang", "{}")
	waiting := r.stall("/", hang, len(hang))
	r.await(func() bool { return p.calls.Load() == 1 })
	for range recentLedgers {
		r.commit()
	}
	r.want("/info", "ledger=20", 410, "*")
	storetest.Check(t, waiting.Close())

	r = newRigWith(t, &Options{Upstream: &Upstream{URL: p.URL}}, func(l *limits) { l.time = 100 * time.Millisecond })
	if _, answer := r.send(http.MethodPost, "/", hang); !strings.Contains(answer, "-32001") {
		t.Errorf("a call that hangs gave %s", answer)
	}
}

func TestTheUpstreamsCredentialsStayHidden(t *testing.T) {
	const key = "0123456789abcdef"
	p := newProvider(t)
	var log strings.Builder
	r := newRigWith(t, &Options{Logger: slog.New(slog.NewTextHandler(&log, nil)), Upstream: &Upstream{
		URL:    strings.Replace(p.URL, "//", "//me:pass"+key+"@", 1) + "/v1/path" + key + "?token=query" + key,
		Header: http.Header{"x-api-key": {"header" + key}},
	}})
	const keys = "/v1/[hidden]?token=[hidden] [hidden] [hidden]"
	r.want("/", call("quoteInError", "{}"), 200, `{"jsonrpc":"2.0","id":"a","error":{"code":-32005,"message":"`+keys+`"}}`+"\n")
	r.want("/", call("quoteInResult", "{}"), 200, result(`"`+keys+`"`))
	r.want("/", call("quoteInRefusal", "{}"), 200, `*"message":"the upstream server answered with HTTP status 401"}}`+"\n")
	r.want("/", call("quoteInPage", "{}"), 200, `*"message":"the upstream server did not answer in JSON-RPC"}}`+"\n")
	r.want("/", call("echo", "{}"), 200, result("{}"))
	p.Close()
	r.want("/", call("echo", "{}"), 200, `*"message":"the upstream server cannot be reached"}}`+"\n")
	if strings.Contains(log.String(), key) || strings.Count(log.String(), "is failing") != 2 {
		t.Errorf("the log has %s", &log)
	}
	if _, err := New(r.store, &Options{Upstream: &Upstream{URL: "rpc.example.org/" + key}}); err == nil || strings.Contains(err.Error(), key) {
		t.Errorf("a URL without a scheme gave %v", err)
	}
}

func TestBrowsersReadEverythingButForwardOnlyIfListed(t *testing.T) {
	p := newProvider(t)
	r := newRigWith(t, &Options{Upstream: &Upstream{URL: p.URL, Origins: []string{" HTTPS://App.example.org:443/"}}})
	from := func(origin, method, path, body string) string {
		request := httptest.NewRequest(method, path, strings.NewReader(body))
		request.Header = http.Header{"Origin": {origin}, "Cookie": {"a=b"}}
		answer := httptest.NewRecorder()
		if r.ServeHTTP(answer, request); answer.Header().Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("%s %s is closed to browsers", method, path)
		}
		return fmt.Sprint(answer.Code, answer.Body)
	}
	for pattern := range r.routes() {
		_, name, _ := strings.Cut(pattern, "/")
		path := "/" + strings.TrimSuffix(name, "{$}")
		if from("https://other.example.org", http.MethodPost, path, ""); from("null", http.MethodOptions, path, "") != "200 " {
			t.Errorf("%s refuses a preflight", path)
		}
	}
	for _, origin := range []string{"https://other.example.org", "http://app.example.org", "https://app.example.org.example.com", "null"} {
		if answer := from(origin, http.MethodPost, "/", call("echo", "{}")); !strings.Contains(answer, "-32601") || p.calls.Load() != 0 {
			t.Errorf("%s got %s", origin, answer)
		}
	}
	if answer := from("https://app.example.org", http.MethodPost, "/", call("echo", "{}")); answer != "200 "+result("{}") {
		t.Errorf("the listed origin got %s", answer)
	}
	for _, text := range []string{"app.example.org", "https://app.example.org/page", "https://*.example.org", "null", ""} {
		if origin, err := parseOrigin(text); err == nil {
			t.Errorf("%q was read as %q", text, origin)
		}
	}
}
