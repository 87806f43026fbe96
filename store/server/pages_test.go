package server

import (
	"iter"
	"reflect"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func connect(t *testing.T, url string) *client.Server {
	c, err := client.New(url)
	storetest.Check(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestClientStaysOnOneLedgerWhileOthersClose(t *testing.T) {
	r := newRig(t)
	snapshot, err := r.node.Snapshot()
	storetest.Check(t, err)
	defer snapshot.Close()
	local, client, ctx := query.Local{Snapshot: snapshot}, connect(t, r.url), t.Context()
	rows := func(pages iter.Seq2[*query.Page, error]) (rows []query.Row) {
		for page, err := range pages {
			storetest.Check(t, err)
			rows = append(rows, page.Rows...)
		}
		return rows
	}
	same := func(got, want []query.Row) {
		t.Helper()
		if len(want) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("the server's %d rows differ from the store's %d", len(got), len(want))
		}
		for range recentLedgers {
			r.commit(sample.Account(1, int64(r.node.Sequence())))
		}
	}
	contract := store.Filter{Contract: new(xdr.ContractId(sample.ID(qt.Contract)))}
	for _, listing := range []query.Query{
		{}, {Filter: contract}, {Filter: store.Filter{Account: new(sample.AccountID(1))}},
		{Filter: store.Filter{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeTtl, xdr.LedgerEntryTypeContractCode}}},
		{Kind: query.ExpiringKind}, {Kind: query.ExpiringKind, Contracts: []xdr.ContractId{*contract.Contract}, Within: query.Span{Ledgers: 25}, ExtendTo: query.Span{Ledgers: 12}},
	} {
		whole := rows(query.Answers[*query.Page](ctx, local, listing))
		listing.Limit = 3
		same(rows(query.Answers[*query.Page](ctx, client, listing)), whole)
	}
	keys := qt.RawKeys(append(accounts(query.MaxRows+1), qt.Archived)...)
	long := sample.Key(sample.Data(1, "", sample.Persistent, ""))
	long.ContractData.Key = xdr.ScVal{Type: xdr.ScValTypeScvString, Str: new(xdr.ScString(strings.Repeat("\xff", 60<<10)))}
	keys = append(keys, sample.XDR(long), sample.XDR(long), sample.XDR(long))
	same(rows(query.Lookups(ctx, client, keys)), rows(query.Lookups(ctx, local, keys)))
	r.want("/getledgerentry", keyForm(qt.Account)+"&ledgerSeq=20", 404, "Ledger not found\n")

	for range maxLeased + recentLedgers + 1 {
		r.commit()
		r.want("/scan", "limit=1", 200, "*")
	}
	if _, err := query.ReadHeader(ctx, client); err == nil || !strings.Contains(err.Error(), "does not hold ledger 20") {
		t.Errorf("once others have crowded the ledger out: %v", err)
	}
	if held := len(r.ledgers.held); held != maxLeased+recentLedgers {
		t.Errorf("%d ledgers are held", held)
	}
}

func TestOnlyAQueryThatGoesOnKeepsItsLedger(t *testing.T) {
	r := newRig(t)
	client, keys := connect(t, r.url), qt.RawKeys(accounts(query.MaxRows+1)...)
	_, err := query.First[*query.Page](t.Context(), client, query.Query{Kind: query.GetKind, Keys: keys[:query.MaxRows], More: true})
	storetest.Check(t, err)
	for range maxLeased + recentLedgers + 1 {
		r.commit()
		r.want("/get", keyForm(qt.Account), 200, "*")
		r.want("/scan", "type=account", 200, "*")
		r.want("/info", "", 200, "*")
	}
	_, err = query.First[*query.Page](t.Context(), client, query.Query{Kind: query.GetKind, Keys: keys[query.MaxRows:]})
	storetest.Check(t, err)
	r.want("/info", "ledger=20", 200, `{"ledger":20,*"ledgerHash":"*`)
	r.want("/info", "ledger=21", 410, `{"error":*`)
}

func TestPageRoutesRefuseBadParameters(t *testing.T) {
	r := newRig(t)
	const account = "GAACPBHVYFWHGPTUZUMFIHIZBSPBV5H4K7ZEEVJ4EE2UZ6CBJN3A7Z5X"
	for path, want := range map[string]string{
		"/scan?contarct=C":          "no parameter",
		"/scan?type=coin":           "not an entry type",
		"/scan?limit=-1":            "limit: give a number",
		"/scan?limit=1&limit=2":     "give limit once",
		"/scan?cursor=AAAA":         "cursor: ",
		"/scan?contract=" + account: "is not a contract",
		"/scan?contract=" + query.ContractAddress(sample.ID(1)) + "&account=" + account: "not both",
		"/changes?until=20&ledger=20":          "not both",
		"/expiring":                            "give within",
		"/expiring?within=1&extendTo=99999999": "at most 99999",
		"/get?more=1&key=" + account:           "give true or false",
		"/info?ledgerSeq=20":                   "it takes ledger",
		"/get":                                 "give key",
	} {
		r.want(path, "", 400, `{"error":"*`+want+"*")
	}
	r.want("/scan", "ledger=19", 410, "*does not hold ledger 19*")
}
