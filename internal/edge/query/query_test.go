package query_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func local(t *testing.T, n *storetest.Node) query.Local {
	snapshot, err := n.Snapshot()
	storetest.Check(t, err)
	t.Cleanup(snapshot.Close)
	return query.Local{Snapshot: snapshot}
}

func list(t *testing.T, source query.Source, listing query.Query, size int) (rows []query.Row) {
	t.Helper()
	listing.Limit = uint32(size)
	for page, err := range query.Answers[*query.Page](t.Context(), source, listing) {
		storetest.Check(t, err)
		if len(page.Rows) > size {
			t.Fatalf("a page of %d has %d rows", size, len(page.Rows))
		}
		rows = append(rows, page.Rows...)
	}
	return rows
}

func expiring(contract int, expiry query.Query) query.Query {
	expiry.Contracts = []xdr.ContractId{sample.ID(contract)}
	return expiry
}

// wantRows compares each row's key, and its status, TTL and action.
func wantRows(t *testing.T, rows []query.Row, entries []xdr.LedgerEntry, want ...string) {
	t.Helper()
	var got []string
	for _, row := range rows {
		got = append(got, fmt.Sprint(row.Status, " ", row.LiveUntil, " ", row.Action))
	}
	sameKey := func(row query.Row, entry xdr.LedgerEntry) bool {
		return bytes.Equal(row.Key, sample.XDR(sample.Key(entry)))
	}
	if !slices.Equal(got, want) || !slices.EqualFunc(rows, entries, sameKey) {
		t.Errorf("got %q, want %q, or the keys differ", got, want)
	}
}

func TestGetTellsTheStatesApart(t *testing.T) {
	entries := []xdr.LedgerEntry{qt.LastLedger, qt.Expired, qt.ExpiredTemp, qt.Archived, qt.Absent, qt.Account, qt.Account}
	page, err := query.First[*query.Page](t.Context(), local(t, qt.New(t, 25)), query.Query{Kind: query.GetKind, Keys: qt.RawKeys(entries...)})
	storetest.Check(t, err)
	wantRows(t, page.Rows, entries, "live 20 ", "expired 19 ", "expired 19 ", "archived 0 ", "absent 0 ", "live 0 ", "live 0 ")
	if archived := page.Rows[3]; !bytes.Equal(archived.Entry, sample.XDR(qt.Stored(qt.Archived, 1))) || *archived.LastModified != 1 {
		t.Errorf("the archived row is %+v", archived)
	}
	if absent := page.Rows[4]; absent.Entry != nil || absent.EntryJSON != nil || absent.LastModified != nil || absent.Ledger != qt.Ledger {
		t.Errorf("the absent row is %+v", absent)
	}
}

func TestExpiringBoundaryAndActions(t *testing.T) {
	source := local(t, qt.New(t, 25))
	for _, size := range []int{1, 2, query.MaxRows} {
		wantRows(t, list(t, source, query.Query{Kind: query.ExpiringKind, Within: query.Span{Ledgers: 10}}, size),
			[]xdr.LedgerEntry{qt.LastTemp, qt.LastLedger, qt.LiveTo30, qt.StrangerTo30},
			"live 20 none", "live 20 restore", "live 30 extend", "live 30 extend")
		wantRows(t, list(t, source, expiring(qt.Contract, query.Query{Kind: query.ExpiringKind, Within: query.Span{Ledgers: 9}}), size),
			[]xdr.LedgerEntry{qt.Archived, qt.Expired, qt.LastTemp, qt.LastLedger},
			"archived 0 restore", "expired 19 restore", "live 20 none", "live 20 restore")
		wantRows(t, list(t, source, expiring(qt.Contract, query.Query{Kind: query.ExpiringKind, Within: query.Span{Ledgers: math.MaxUint32}}), size)[4:],
			[]xdr.LedgerEntry{qt.TempTo31, qt.LiveTo30, qt.InstanceTo50, qt.WasmTo40},
			"live 31 extend", "live 30 extend", "live 50 extend", "live 40 extend")
	}
}

func TestExpiringFollowsAReferenceToTheWasm(t *testing.T) {
	const user = 2
	for owner := user - 1; owner <= user+1; owner++ {
		wasm, tag := sample.Code(1, 10), sample.Data(owner, "", sample.Persistent, "")
		data := tag.Data.ContractData
		data.Key = xdr.ScVal{Type: xdr.ScValTypeScvExecutableTag, ExecutableTag: new(xdr.ScString("v1"))}
		data.Val = xdr.ScVal{Type: xdr.ScValTypeScvBytes, Bytes: new(xdr.ScBytes(wasm.Data.ContractCode.Hash[:]))}
		instance := qt.Instance(user, xdr.ContractExecutable{
			Type:        xdr.ContractExecutableTypeContractExecutableExternalRef,
			ExternalRef: &xdr.ContractExecutableExternalRef{ExecutableOwner: data.Contract, Tag: "v1"},
		})
		n := storetest.Genesis(t, 28, wasm, tag, instance, sample.TTL(wasm, 5), sample.TTL(tag, 5), sample.TTL(instance, 5))
		want := []xdr.LedgerEntry{instance, tag, wasm}
		if owner < user {
			want[0], want[1] = tag, instance
		}
		wantRows(t, list(t, local(t, n), expiring(user, query.Query{Kind: query.ExpiringKind, Within: query.Span{Ledgers: 4}}), 1), want, slices.Repeat([]string{"live 5 extend"}, 3)...)
	}
}

func TestRentIsWhatTheNextLedgerCharges(t *testing.T) {
	for _, protocol := range []uint32{23, 26} {
		n := qt.New(t, protocol)
		source, next := local(t, n), n.Next()
		rules, err := ops.NetworkRules(next)
		storetest.Check(t, err)
		charged := func(extendTo uint32, keys ...xdr.LedgerKey) int64 {
			tx, err := next.Begin()
			storetest.Check(t, err)
			defer tx.Rollback()
			in := ops.Input{Resources: &xdr.SorobanResources{Footprint: xdr.LedgerFootprint{ReadOnly: keys}}, RefundableFee: math.MaxInt64}
			result, err := ops.ExtendFootprintTTL(tx, rules, xdr.ExtendFootprintTtlOp{ExtendTo: xdr.Uint32(extendTo)}, in)
			if err != nil || !result.Succeeded() {
				t.Fatal(result, err)
			}
			return result.Rent
		}
		for _, extendTo := range []uint32{9, 10, 5000, rules.MaxExtendTo()} {
			var keys []xdr.LedgerKey
			var sum int64
			for _, row := range list(t, source, expiring(qt.Contract, query.Query{Kind: query.ExpiringKind, Within: query.Span{Ledgers: 100}, ExtendTo: query.Span{Ledgers: extendTo}}), 3) {
				var key xdr.LedgerKey
				storetest.Check(t, key.UnmarshalBinary(row.Key))
				var rent int64
				if row.Rent != nil {
					rent = *row.Rent
				}
				if want := charged(extendTo, key); rent != want || (row.Rent != nil) != (row.Action == query.Extend) {
					t.Errorf("protocol %d, to %d, %s: %s for %d, but the operation charges %d", protocol, extendTo, row.KeyJSON, row.Action, rent, want)
				}
				keys, sum = append(keys, key), sum+rent
			}
			// One operation rounds the fee for writing its TTLs only once. At 9 every entry lives long enough already.
			if together := charged(extendTo, keys...); together > sum || sum-together >= int64(len(keys)) || (sum == 0) != (extendTo == 9) {
				t.Errorf("protocol %d, to %d: the rows add up to %d, and one operation charges %d", protocol, extendTo, sum, together)
			}
		}
		_, err = query.First[*query.Page](t.Context(), source, expiring(qt.Contract, query.Query{Kind: query.ExpiringKind, ExtendTo: query.Span{Ledgers: rules.MaxExtendTo() + 1}}))
		if !errors.Is(err, query.ErrInvalid) {
			t.Errorf("beyond the network's limit: %v", err)
		}
	}
}

func TestPagesAreBoundedInBytes(t *testing.T) {
	var entries []xdr.LedgerEntry
	for i := range 6 {
		entries = append(entries, sample.Code(i, 512<<10))
	}
	source := local(t, storetest.Genesis(t, 25, entries...))
	listing := query.Query{Filter: store.Filter{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractCode}}}
	page, err := query.First[*query.Page](t.Context(), source, listing)
	if err != nil || len(page.Rows) > 3 || page.Cursor == nil {
		t.Errorf("%d rows, cursor %x, %v", len(page.Rows), page.Cursor, err)
	}
	var sizes []int
	for page, err := range query.Lookups(t.Context(), source, qt.RawKeys(entries...)) {
		storetest.Check(t, err)
		sizes = append(sizes, len(page.Rows))
	}
	if !slices.Equal(sizes, []int{3, 3}) {
		t.Errorf("the look-ups came in pages of %v", sizes)
	}
}
