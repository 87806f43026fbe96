package server

import (
	"context"
	"encoding"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A rig is a running server with the store of package querytest.
type rig struct {
	*Handler
	t    *testing.T
	node *storetest.Node
	url  string
}

func newRig(t *testing.T, edits ...func(*limits)) *rig {
	return newRigWith(t, nil, edits...)
}

func newRigWith(t *testing.T, o *Options, edits ...func(*limits)) *rig {
	r := &rig{t: t, node: qt.New(t, 25)}
	r.Handler, r.url = startWith(t, r.node.Store, o, edits...)
	return r
}

func start(t testing.TB, st *store.Store) (*Handler, string) {
	return startWith(t, st, nil)
}

func startWith(t testing.TB, st *store.Store, o *Options, edits ...func(*limits)) (*Handler, string) {
	monitor, err := NewMonitor(o)
	storetest.Check(t, err)
	for _, edit := range edits {
		edit(&monitor.limits)
	}
	s, err := monitor.Attach(st)
	storetest.Check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	storetest.Check(t, err)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- Serve(ctx, listener, s, nil) }()
	t.Cleanup(func() {
		stop()
		storetest.Check(t, <-ended)
		s.Close()
	})
	return s, "http://" + listener.Addr().String()
}

// commit closes a ledger that puts the entries.
func (r *rig) commit(entries ...xdr.LedgerEntry) {
	r.node.Write(entries...)
}

func (r *rig) follow(metas chaintest.Metas) {
	_, err := r.node.Follow(r.t.Context(), metas, store.FollowOptions{})
	storetest.Check(r.t, err)
}

func (r *rig) send(method, path, body string) (int, string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, strings.NewReader(body))
	storetest.Check(r.t, err)
	response, err := http.DefaultClient.Do(request)
	storetest.Check(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	storetest.Check(r.t, err)
	return response.StatusCode, string(text)
}

// want posts a body, and compares the answer with a pattern in which each * stands for any text.
func (r *rig) want(path, body string, status int, pattern string) {
	r.t.Helper()
	matcher := regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + `$`)
	if gotStatus, got := r.send(http.MethodPost, path, body); gotStatus != status || !matcher.MatchString(got) {
		r.t.Errorf("%s %.200s\n got %d %.1500q\nwant %d %q", path, body, gotStatus, got, status, pattern)
	}
}

func keyForm(entries ...xdr.LedgerEntry) string {
	return url.Values{"key": qt.Keys(entries...)}.Encode()
}

func b64(value encoding.BinaryMarshaler) string {
	return base64.StdEncoding.EncodeToString(sample.XDR(value))
}

func accounts(n int) (entries []xdr.LedgerEntry) {
	for i := range n {
		entries = append(entries, sample.Account(i, 1))
	}
	return entries
}
