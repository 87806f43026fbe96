package store_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestScanMergesBothListsWithinItsFilter(t *testing.T) {
	archived, live, expired := dataA, dataB, dataC
	neighbour, first, second := sample.Data(2, "a", sample.Persistent, ""), sample.Account(1, 1), sample.Account(2, 1)
	node := storetest.Genesis(t, 25, sample.Archival(nil), first, second, archived, sample.TTL(archived, 1))
	node.IdleUntil(8)
	node.Write(live, sample.TTL(live, 9), expired, sample.TTL(expired, 8), neighbour, sample.TTL(neighbour, 50))
	snapshot, err := node.Snapshot()
	check(t, err)
	defer snapshot.Close()

	type row struct {
		key       string
		status    store.Status
		liveUntil uint32
	}
	rowOf := func(entry xdr.LedgerEntry, status store.Status, liveUntil uint32) row {
		return row{string(sample.XDR(sample.Key(entry))), status, liveUntil}
	}
	storage := []row{rowOf(archived, store.Archived, 0), rowOf(live, store.Live, 9), rowOf(expired, store.Expired, 8)}
	accounts := []row{rowOf(first, store.Live, 0), rowOf(second, store.Live, 0)}
	contract := new(xdr.ContractId(sample.ID(1)))
	both := []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeAccount}
	for name, c := range map[string]struct {
		filter store.Filter
		want   []row
	}{
		"a contract":          {store.Filter{Contract: contract}, storage},
		"after archived":      {store.Filter{Contract: contract, After: new(sample.Key(archived))}, storage[1:]},
		"after the end":       {store.Filter{Contract: contract, After: new(sample.Key(neighbour))}, nil},
		"an account":          {store.Filter{Account: new(sample.AccountID(2))}, accounts[1:]},
		"types, in key order": {store.Filter{Types: both, After: new(sample.Key(first))}, slices.Concat(accounts[1:], storage, []row{rowOf(neighbour, store.Live, 50)})},
	} {
		var got []row
		for item, err := range snapshot.Scan(c.filter) {
			check(t, err)
			if got = append(got, rowOf(item.Entry, item.Status, item.LiveUntil)); node.Lookup(item.Entry).Status != item.Status {
				t.Errorf("%s: Lookup disagrees with Scan", name)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
	if _, found, err := snapshot.Get(sample.Key(archived)); found || err != nil {
		t.Errorf("Get finds an archived entry in the live list: %v", err)
	}
	for _, filter := range []store.Filter{{Contract: contract, Account: new(sample.AccountID(1))}, {Types: []xdr.LedgerEntryType{10}}, {After: new(xdr.LedgerKey)},
		{AfterRaw: []byte{0}}, {After: new(sample.Key(first)), AfterRaw: sample.XDR(sample.Key(first))}} {
		var last error
		for _, last = range snapshot.Scan(filter) {
			break
		}
		if last == nil {
			t.Errorf("%+v was accepted", filter)
		}
	}
}

func TestGetRawGivesTheStoredBytes(t *testing.T) {
	node := storetest.Genesis(t, 25, sample.Account(1, 1))
	snapshot, err := node.Snapshot()
	check(t, err)
	defer snapshot.Close()
	want, key := sample.Account(1, 1), sample.XDR(sample.Key(sample.Account(1, 1)))
	want.LastModifiedLedgerSeq = 1
	footprint := sample.XDR(xdr.LedgerFootprint{ReadOnly: []xdr.LedgerKey{sample.Key(want)}})
	for _, view := range []xdr.LedgerKeyView{key, xdr.LedgerFootprintView(footprint).MustReadOnly().MustAt(0)} {
		raw, err := snapshot.GetRaw(view)
		if check(t, err); !slices.Equal([]byte(raw), sample.XDR(want)) {
			t.Errorf("got %x, want %x", raw, sample.XDR(want))
		}
		clear(raw) // the bytes are the caller's
	}
	if raw, err := snapshot.GetRaw(sample.XDR(sample.Key(sample.Account(2, 1)))); raw != nil || err != nil {
		t.Errorf("an absent key gives %x, %v", raw, err)
	}
	for _, malformed := range [][]byte{nil, key[:len(key)-1], {0, 0, 0, 99}} {
		if _, err := snapshot.GetRaw(malformed); err == nil {
			t.Errorf("key %x was accepted", malformed)
		}
	}
}

func TestClosingInsideAScanEndsItWithAnError(t *testing.T) {
	for _, closeStore := range []bool{false, true} {
		node := storetest.Genesis(t, 25)
		snapshot, err := node.Snapshot()
		check(t, err)
		var errs []error
		for _, err := range snapshot.ScanRaw(store.Filter{}) {
			if errs = append(errs, err); closeStore {
				_ = node.Close()
			} else {
				snapshot.Close()
			}
		}
		if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], store.ErrClosed) {
			t.Errorf("got %v, want one entry and then ErrClosed", errs)
		}
	}
}

func TestAFilterThatCannotMatchIsAnError(t *testing.T) {
	snapshot, err := storetest.Genesis(t, 23).Snapshot()
	check(t, err)
	defer snapshot.Close()
	account, lumens := sample.AccountID(1), xdr.MustNewNativeAsset()
	types := func(types ...xdr.LedgerEntryType) []xdr.LedgerEntryType { return types }
	for name, filter := range map[string]store.Filter{
		"offers by asset":         {Account: &account, Asset: &lumens, Types: types(xdr.LedgerEntryTypeOffer)},
		"the same among others":   {Account: &account, Asset: &lumens, Types: types(xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeOffer)},
		"trust lines of lumens":   {Asset: &lumens, Types: types(xdr.LedgerEntryTypeTrustline)},
		"a claimant and an owner": {Account: &account, Claimant: &account},
		"a contract's code":       {Contract: &xdr.ContractId{1}, Types: types(xdr.LedgerEntryTypeContractCode)},
		"another asset's token":   {Contract: &xdr.ContractId{1}, Asset: &lumens},
	} {
		var got error
		for _, got = range snapshot.Scan(filter) {
		}
		if !errors.Is(got, fault.ErrNoMatch) {
			t.Errorf("%s gave %v", name, got)
		}
	}
}
