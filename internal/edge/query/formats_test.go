package query_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func exportCSV(t *testing.T, source query.Source, of xdr.LedgerEntryType) [][]string {
	var out bytes.Buffer
	n, err := query.ExportCSV(t.Context(), &out, source, store.Filter{Types: []xdr.LedgerEntryType{of}})
	storetest.Check(t, err)
	records, err := csv.NewReader(&out).ReadAll() // which checks that all have the heading's length
	if err != nil || int64(len(records)) != n+1 {
		t.Fatalf("%d records for %d entries: %v", len(records), n, err)
	}
	return records
}

func TestCSVKeepsTextAsText(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "  =1": "'  =1", "\t=1": `'\t=1`, "007": "'007", "1E5": "'1E5",
		"true": "'true", "MAR1": "'MAR1", "a;=1": "a;'=1", "a,\"b\"\r\n=1": `a,"b"\r\n=1`, "example.org": "example.org", "café": "café",
	} {
		entry := xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeData,
			Data: &xdr.DataEntry{AccountId: sample.AccountID(1), DataName: xdr.String64(text), DataValue: []byte(text)}}}
		if row := exportCSV(t, local(t, storetest.Genesis(t, 25, entry)), xdr.LedgerEntryTypeData)[1]; row[1] != want || row[2] != want {
			t.Errorf("%q gives %q, want %q", text, row, want)
		}
	}
}

func TestCSVAndStatsHaveEveryEntry(t *testing.T) {
	for name, stream := range map[string]func(testing.TB) vectors.Stream{"futurenet": vectors.FuturenetStream, "pubnet": vectors.Graft} {
		t.Run(name, func(t *testing.T) {
			source := local(t, chaintest.Import(t, stream(t)))
			want := make([]query.Group, ledgerkey.Types)
			for _, row := range list(t, source, query.Query{}, query.MaxRows) {
				want[row.Type()].Entries++
				want[row.Type()].Bytes += int64(len(row.Entry))
			}
			for i, name := range query.TypeNames() {
				if want[i].Name = name; int64(len(exportCSV(t, source, xdr.LedgerEntryType(i)))) != want[i].Entries+1 {
					t.Errorf("the CSV of %s does not have %d entries", name, want[i].Entries)
				}
			}
			if stats, err := query.ReadStats(t.Context(), source, nil, 3); err != nil || !slices.Equal(stats.Types, want) {
				t.Errorf("got %v, %v; want %v", stats.Types, err, want)
			}
		})
	}
}

func TestStatsJoinAContractThatSpansPages(t *testing.T) {
	const day = 17280
	var entries []xdr.LedgerEntry
	add := func(contract int, name string, liveUntil uint32) {
		entry := sample.Data(contract, name, sample.Persistent, "")
		entries = append(entries, entry, sample.TTL(entry, liveUntil))
	}
	// Every contract has two entries, so the first page ends inside one.
	for contract := range query.MaxRows + 5 {
		add(contract, "a", 1+day)
		add(contract, "b", 2+day)
	}
	add(7, "c", 2+180*day)
	pages := 1
	counting := progress.With(t.Context(), func(progress.Report) { pages++ })
	stats, err := query.ReadStats(counting, local(t, storetest.Genesis(t, 25, entries...)), nil, 2*query.MaxRows)
	storetest.Check(t, err)
	if c := stats.Contracts; pages < 2 || len(c) != query.MaxRows+5 || c[0].Entries != 3 || slices.ContainsFunc(c[1:], func(g query.Group) bool { return g.Entries != 2 }) {
		t.Errorf("%d contracts in %d pages, starting with %v", len(c), pages, c[:2])
	}
	var expiry []int64
	for _, group := range stats.Expiry {
		expiry = append(expiry, group.Entries)
	}
	if want := []int64{0, 0, query.MaxRows + 5, query.MaxRows + 5, 0, 0, 0, 1}; !slices.Equal(expiry, want) {
		t.Errorf("the expiry is %v, want %v", expiry, want)
	}
}

func TestWasmOfAContract(t *testing.T) {
	source := local(t, qt.New(t, 25))
	for _, key := range qt.RawKeys(qt.InstanceTo50, qt.WasmTo40) {
		var out bytes.Buffer
		if err := query.ExportWasm(t.Context(), &out, source, key); err != nil || !bytes.Equal(out.Bytes(), qt.WasmTo40.Data.ContractCode.Code) {
			t.Errorf("got %d bytes, %v", out.Len(), err)
		}
	}
	if err := query.ExportWasm(t.Context(), nil, source, qt.RawKeys(sample.Code(1, 1))[0]); !errors.Is(err, query.ErrNoContract) {
		t.Errorf("an absent Wasm gives %v", err)
	}
}

type sorobanSnapshot struct {
	Entries []struct {
		Entry     json.RawMessage `json:"entry"`
		LiveUntil *uint32         `json:"live_until"`
	} `json:"ledger_entries"`
}

// entriesOf decodes a snapshot's entries. Where there is no TTL, it gives -1.
func entriesOf(t *testing.T, file []byte) (entries []xdr.LedgerEntry, liveUntil []int) {
	var snapshot sorobanSnapshot
	storetest.Check(t, json.Unmarshal(file, &snapshot))
	for _, e := range snapshot.Entries {
		raw, err := xdrjson.Parse(rawxdr.TypeOf[xdr.LedgerEntry](), e.Entry)
		entry, _, err := rawxdr.Entry(raw, err)
		storetest.Check(t, err)
		entries, liveUntil = append(entries, entry), append(liveUntil, -1)
		if e.LiveUntil != nil {
			liveUntil[len(liveUntil)-1] = int(*e.LiveUntil)
		}
	}
	return entries, liveUntil
}

func TestSorobanSnapshotHasAllThatTheContractsReachOnce(t *testing.T) {
	n := qt.New(t, 25)
	twin := qt.Instance(qt.Contract+2, xdr.ContractExecutable{WasmHash: &qt.WasmTo40.Data.ContractCode.Hash})
	n.Write(twin, sample.TTL(twin, 60))
	accounts := []xdr.AccountId{sample.AccountID(1), sample.AccountID(1)}
	contracts := []xdr.ContractId{sample.ID(qt.Contract), sample.ID(qt.Contract + 2), sample.ID(qt.Contract + 2)}
	var out bytes.Buffer
	_, err := query.ExportSorobanSnapshot(t.Context(), &out, local(t, n), accounts, contracts, 0)
	storetest.Check(t, err)
	entries, liveUntil := entriesOf(t, out.Bytes())
	got := map[string]int{}
	for i, key := range qt.Keys(entries...) {
		got[key] = liveUntil[i]
	}
	// The temporary entries that have expired are gone for good. What has been archived by now has 0.
	keys := qt.Keys(qt.Account, qt.Archived, qt.TempTo31, qt.LiveTo30, qt.InstanceTo50, qt.WasmTo40, twin)
	for i, want := range []int{-1, 0, 31, 30, 50, 40, 60} {
		if liveUntil, ok := got[keys[i]]; !ok || liveUntil != want {
			t.Errorf("entry %d lives until %d (present: %t), want %d", i, liveUntil, ok, want)
		}
	}
	if lapsed := 2; len(entries) != len(keys)+lapsed || len(got) != len(entries) {
		t.Errorf("there are %d entries, with %d keys", len(entries), len(got))
	}
	if _, err := query.ExportSorobanSnapshot(t.Context(), &out, local(t, n), []xdr.AccountId{sample.AccountID(2)}, nil, 0); err == nil {
		t.Error("an unknown account gives a snapshot")
	}
}

// A store that holds the entries of soroban-sdk's own example exports them in the very same text.
func TestSorobanSnapshotHasTheSDKsLayout(t *testing.T) {
	example, err := os.ReadFile(vectors.Path(t, "snapshots", "objects.json"))
	storetest.Check(t, err)
	entries, liveUntil := entriesOf(t, example)
	var state []xdr.LedgerEntry
	var accounts []xdr.AccountId
	var contracts []xdr.ContractId
	for i, entry := range entries {
		if data := entry.Data.ContractData; data != nil {
			state, contracts = append(state, entry, sample.TTL(entry, uint32(liveUntil[i]))), append(contracts, *data.Contract.ContractId)
		} else if entry.Data.Account != nil {
			state, accounts = append(state, entry), append(accounts, entry.Data.Account.AccountId)
		}
	}
	var out bytes.Buffer
	_, err = query.ExportSorobanSnapshot(t.Context(), &out, local(t, storetest.Genesis(t, 24, state...)), accounts, contracts, 0)
	storetest.Check(t, err)

	// The ledger's own numbers differ, and the example gives even an account a TTL.
	varying := regexp.MustCompile(`(?m)("last_modified_ledger_seq": |^  "\w+": )[\w"]+|(,\n      "live_until": )(null|10000003)`)
	parts := func(file string) []string {
		file = strings.TrimSuffix(strings.TrimSpace(varying.ReplaceAllString(file, "$1$2")), "\n    }\n  ]\n}")
		return regexp.MustCompile(`(\n    },)?\n    \{\n`).Split(file, -1)
	}
	got, want := parts(out.String()), parts(string(example))
	for _, part := range got {
		if !slices.Contains(want, part) {
			t.Errorf("the example does not have\n%s", part)
		}
	}
	if omitted := 1; len(got) != len(want)-omitted { // a network setting, which no contract can read
		t.Errorf("the snapshot has %d parts, and the example %d", len(got), len(want))
	}
}
