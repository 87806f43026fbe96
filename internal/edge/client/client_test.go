package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestClientExplainsOtherAnswers(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		class      error
	}{
		{200, `<html>`, "check the URL", nil},
		{200, `{"jsonrpc":"2.0"}`, "check the URL", nil},
		{404, ``, "HTTP 404", nil},
		{200, `{"ledger":1,"rows":[]}`, "0 rows for 1 keys", nil},
		{400, `{"error":"bad"}`, "bad", query.ErrInvalid},
		{500, `{"error":"torn","damaged":true}`, "torn", store.ErrCorrupt},
	} {
		var calls atomic.Int32
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) == 1 && c.class != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		client, err := New(other.URL)
		storetest.Check(t, err)
		for _, err = range query.Lookups(t.Context(), client, qt.RawKeys(qt.Account)) {
			break
		}
		if err == nil || !strings.Contains(err.Error(), c.want) || c.class != nil && !errors.Is(err, c.class) {
			t.Errorf("%d %s: %v", c.status, c.body, err)
		}
		client.Close()
		other.Close()
	}
}

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"8000": "127.0.0.1:8000", ":0": "127.0.0.1:0", "0.0.0.0:80": "0.0.0.0:80", "[::1]:80": "[::1]:80",
		"": "", "localhost": "", "65536": "", "http://localhost:80": "",
	} {
		if got, err := ParseAddress(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}
