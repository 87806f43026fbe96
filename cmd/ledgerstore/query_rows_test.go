package main

import (
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestRowsPassNoControlCodes(t *testing.T) {
	const hostile = "\x1b[2J\t\n\u009b\u202e\xff"
	owner := sample.AccountID(1)
	asset := xdr.TrustLineAsset{Type: xdr.AssetTypeAssetTypeCreditAlphanum4, AlphaNum4: &xdr.AlphaNum4{AssetCode: xdr.AssetCode4{0x1b, 'c'}, Issuer: owner}}
	entries := []xdr.LedgerEntry{
		sample.Data(1, hostile, sample.Persistent, hostile),
		{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeData, Data: &xdr.DataEntry{AccountId: owner, DataName: hostile, DataValue: []byte(hostile)}}},
		{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeTrustline, TrustLine: &xdr.TrustLineEntry{AccountId: owner, Asset: asset}}},
	}
	snapshot, err := storetest.Genesis(t, 25, entries...).Snapshot()
	storetest.Check(t, err)
	defer snapshot.Close()
	pages := query.Lookups(t.Context(), query.Local{Snapshot: snapshot}, querytest.RawKeys(entries...))
	for asJSON, lines := range map[bool]int{false: len(entries) + 2, true: len(entries)} {
		var out strings.Builder
		a := newApp(nil, &out, io.Discard)
		a.json = asJSON
		storetest.Check(t, a.newRowPrinter(entryLayout(store.Filter{})).printAll(pages, new(queryFlags)))
		unsafe := func(r rune) bool { return r != '\n' && (r > unicode.MaxASCII || !unicode.IsPrint(r)) }
		if text := out.String(); strings.ContainsFunc(text, unsafe) || strings.Count(text, "\n") != lines || strings.Count(text, `\x1b`) < 4 {
			t.Errorf("%q", text)
		}
	}
}
