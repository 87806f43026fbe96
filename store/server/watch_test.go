package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestWatchedContractsShowTheirSoonestExpiry(t *testing.T) {
	const lapsed, healthy, unknown = qt.Contract, qt.Contract + 1, qt.Contract + 2
	node := qt.New(t, 25)
	monitor, err := NewMonitor(nil)
	storetest.Check(t, err)
	monitor.metrics.Watched = []xdr.ContractId{sample.ID(lapsed), sample.ID(healthy), sample.ID(unknown)}
	handler, err := monitor.Attach(node.Store)
	storetest.Check(t, err)
	defer handler.Close()
	want := func(contract int, lines ...string) {
		t.Helper()
		scrape, id := httptest.NewRecorder(), sample.ID(contract)
		monitor.ServeHTTP(scrape, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		for _, line := range lines {
			line = strings.Replace(line, "{", `{contract="`+strkey.MustEncode(strkey.VersionByteContract, id[:])+`"`, 1)
			if !strings.Contains(scrape.Body.String(), "\nledgerstore_contract_"+line+"\n") {
				t.Errorf("no %s in\n%s", line, scrape.Body)
			}
		}
	}
	want(lapsed, `expiry_seconds{,durability="persistent"} 0`, `expiry_ledgers{,durability="temporary"} 0`, `lapsed_entries{} 2`)
	want(healthy, `expiry_seconds{,durability="persistent"} 50`, `expiry_ledgers{,durability="persistent"} 10`, `lapsed_entries{} 0`)
	want(unknown, `expiry_seconds{,durability="persistent"} 0`)

	node.Write(sample.TTL(qt.StrangerTo30, 121))
	want(lapsed, `expiry_ledgers{,durability="temporary"} 10`, `lapsed_entries{} 3`)
	want(healthy, `expiry_seconds{,durability="persistent"} 500`)
}
