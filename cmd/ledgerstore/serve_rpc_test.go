//go:build unix

package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestFollowIsTheOneRPCURL(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"result":{"passphrase":%q,"hadKey":%t}}`, chaintest.Passphrase, r.Header.Get("X-Api-Key") == "private")
	}))
	defer upstream.Close()
	chain := chaintest.Generate(t, chaintest.Plan{Start: chaintest.DeepStart, Ledgers: 20})
	stream := chain.Write(t)
	o, until := importing(t, stream, "LEDGERSTORE_UPSTREAM_HEADER=X-Api-Key: private"), chain.Last-10

	p := o.start("follow", "--from", stream.File, "--until", decimal(until), "--listen", "0", "--upstream", upstream.URL)
	p.awaitLog("serving until a signal")
	for method, want := range map[string]string{
		"getLatestLedger": `"metadataXdr":"` + base64.StdEncoding.EncodeToString(chain.Between(until, until)[0]) + `"`,
		"sendTransaction": `"hadKey":true`,
	} {
		response, err := http.Post("http://"+p.listeningAt(), "", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"`+method+`"}`))
		storetest.Check(t, err)
		answer, err := io.ReadAll(response.Body)
		if _ = response.Body.Close(); err != nil || !strings.Contains(string(answer), want) {
			t.Errorf("%s: %.600s, %v", method, answer, err)
		}
	}
	p.stop(os.Interrupt)
	p.wantExit(0)

	for line, phrase := range map[string]string{
		"follow --from - --upstream " + upstream.URL:                                            "needs --listen",
		"serve --listen 0 --upstream-origin *":                                                  "needs --upstream",
		"serve --listen 0 --upstream rpc.example.org/private":                                   "not an http or https URL",
		"serve --listen 0 --upstream " + upstream.URL + " --upstream-origin example.org":        "not an origin",
		"serve --listen 0 --upstream " + upstream.URL + " --upstream-header X-Api-Key: private": "in quotes",
	} {
		if p := o.start(strings.Fields(line)...).wantExit(exitUsage, phrase); strings.Contains(p.stderr.String(), "private") {
			p.fatalf("the key is repeated")
		}
	}
}
