package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/creachadair/jrpc2"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/secret"
)

const (
	// upstreamConnections are set aside from the descriptors that clients may use. Further calls wait for one.
	upstreamConnections = 32
	// In a result a shorter text, such as "testnet", is more likely to be data than a quoted key.
	shortestKeyInResult = 16
)

// An Upstream is a stellar-rpc server of the same network. It answers the JSON-RPC methods that a store cannot, such as
// simulateTransaction and sendTransaction, and the reads too while it is ahead of the store. It gets no call of a client
// until it has named the store's network. Clients never see its URL or its header, and it never sees their headers.
type Upstream struct {
	// URL is the server's http or https address. It may hold a key.
	URL string
	// Header is sent with each call, for a key such as X-Api-Key.
	Header http.Header
	// Origins are the web pages, such as https://app.example.org, whose calls are forwarded. "*" means all of them.
	// Without it any page that the operator visits could spend the key. Calls that name no origin are always forwarded.
	Origins []string
}

// A forwarder calls an Upstream.
type forwarder struct {
	url     string
	header  http.Header
	origins []string
	keys    secret.Keys
	client  *http.Client
	log     *slog.Logger
	failing atomic.Bool
	survey
}

// newForwarder's errors do not quote the URL.
func newForwarder(u Upstream, log *slog.Logger) (*forwarder, error) {
	target, err := url.Parse(strings.TrimSpace(u.URL))
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, fault.New(ErrOptions, "the upstream is not an http or https URL, such as https://rpc.example.org")
	}
	f := &forwarder{url: target.String(), header: http.Header{"Content-Type": {"application/json"}}, log: log}
	for name, values := range u.Header {
		f.header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	for _, text := range u.Origins {
		origin, err := parseOrigin(text)
		if err != nil {
			return nil, err
		}
		f.origins = append(f.origins, origin)
	}
	f.keys = secret.KeysOf(target, u.Header)
	f.client = &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxHeaderSize, TLSHandshakeTimeout: readTimeout,
			MaxConnsPerHost: upstreamConnections, MaxIdleConnsPerHost: upstreamConnections, IdleConnTimeout: idleTimeout,
		},
		// A redirect would take the header to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return f, nil
}

// serves reports whether calls from an origin are forwarded. A nil forwarder serves none.
func (f *forwarder) serves(origin string) bool {
	return f != nil && (origin == "" || slices.Contains(f.origins, "*") || slices.Contains(f.origins, origin))
}

// forward makes one call of a client, and never repeats it, since it may have an effect.
func (f *forwarder) forward(ctx context.Context, call *jrpc2.ParsedRequest, in request) (pieces, error) {
	if !f.serves(in.origin()) {
		return nil, jrpc2.Errorf(jrpc2.MethodNotFound, "method not found, and this server forwards no calls for the origin %.100q", in.origin())
	}
	// A call may have an effect, so it is not sent if its answer could not be passed on.
	if err := cmp.Or(in.allowance.spend(ctx, 0), f.known().unfit); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, in.allowance.limits.forwarded(call.Method), errTooSlow)
	defer cancel()
	result, err := f.ask(ctx, call, in.allowance)
	return pieces{result}, err
}

// ask returns a call's result or the upstream's own error, with no key in either.
func (f *forwarder) ask(ctx context.Context, call *jrpc2.ParsedRequest, allowance *allowance) ([]byte, error) {
	text, err := f.post(ctx, call, allowance)
	var answer struct {
		Result json.RawMessage `json:"result"`
		Error  *jrpc2.Error    `json:"error"`
	}
	if err == nil && (json.Unmarshal(text, &answer) != nil || answer.Result == nil && answer.Error == nil) {
		err = errors.New("the upstream server did not answer in JSON-RPC")
	}
	if err != nil {
		if limit := allowance.spend(ctx, 0); limit != nil {
			return nil, limit
		}
		return nil, f.failed(err)
	}
	if f.failing.Swap(false) {
		f.log.Info("the upstream server is back")
	}
	if refusal := answer.Error; refusal != nil {
		// Data that quotes a key is dropped, since editing it could break its JSON.
		if data := strings.ReplaceAll(string(refusal.Data), `\/`, "/"); f.keys.Hide(data) != data {
			refusal.Data = nil
		}
		refusal.Message = f.keys.Hide(refusal.Message)
		return nil, refusal
	}
	f.noteLedger(call.Method, answer.Result)
	for _, key := range f.keys.AtLeast(shortestKeyInResult) {
		if bytes.Contains(answer.Result, []byte(key)) {
			answer.Result = []byte(secret.Keys{key}.Hide(string(answer.Result)))
		}
	}
	return answer.Result, nil
}

func (f *forwarder) post(ctx context.Context, call *jrpc2.ParsedRequest, allowance *allowance) ([]byte, error) {
	body, err := json.Marshal(struct {
		Version string          `json:"jsonrpc"`
		ID      int             `json:"id"`
		Method  string          `json:"method"`
		Params  json.RawMessage `json:"params,omitempty"`
	}{"2.0", 1, call.Method, call.Params})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = f.header.Clone()
	response, err := f.client.Do(request)
	if err != nil {
		return nil, unreachable{err}
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the upstream server answered with HTTP status %d", response.StatusCode)
	}
	text, err := io.ReadAll(spending{ctx, response.Body, allowance})
	if err != nil {
		return nil, unreachable{err}
	}
	return text, nil
}

// failed logs the first failure of a series, with the cause that clients are not told.
func (f *forwarder) failed(err error) error {
	if !f.failing.Swap(true) {
		cause := cmp.Or(errors.Unwrap(err), err)
		if withURL, ok := errors.AsType[*url.Error](cause); ok {
			cause = withURL.Err
		}
		f.log.Warn("the upstream server is failing", "error", f.keys.Hide(cause.Error()))
	}
	return err
}

// unreachable keeps its cause out of its text, since the cause names the URL.
type unreachable struct{ cause error }

func (unreachable) Error() string   { return "the upstream server cannot be reached" }
func (u unreachable) Unwrap() error { return u.cause }

// spending charges what is read to an answer's allowance.
type spending struct {
	ctx       context.Context
	from      io.Reader
	allowance *allowance
}

func (s spending) Read(p []byte) (int, error) {
	n, err := s.from.Read(p)
	return n, cmp.Or(s.allowance.spend(s.ctx, n), err)
}
