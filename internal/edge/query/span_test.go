package query_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestSpansAsPeopleTypeThem(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]query.Span{
		"0": {}, "017280": {Ledgers: 17280}, "90d": {Duration: 90 * day}, " 90 Days\r": {Duration: 90 * day}, "1.5d": {Duration: 36 * time.Hour},
		"1d 12h": {Duration: 36 * time.Hour}, "2w": {Duration: 14 * day}, "30m": {Duration: 30 * time.Minute}, "1h5m": {Duration: 65 * time.Minute},
		"6min": {Duration: 6 * time.Minute}, "45s": {Duration: 45 * time.Second},
		"6mo": {Duration: 180 * day}, "1 Month": {Duration: 30 * day}, "1y6mo": {Duration: 545 * day}, "2 years": {Duration: 730 * day},
	} {
		if got, err := query.ParseSpan(text); got != want || err != nil {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
		if again, err := query.ParseSpan(duration.Rounded(want.Duration)); again.Duration != want.Duration || err != nil {
			t.Errorf("%q reads back as %+v, %v", duration.Rounded(want.Duration), again, err)
		}
	}
	for _, text := range []string{"", "d", "-1d", "6m", "6M", "6 m", "18M", "1y6m", "101y", "1d2", "17,280", "1.5", "4294967296", strings.Repeat("9", 400) + "d"} {
		if got, err := query.ParseSpan(text); !errors.Is(err, query.ErrInvalid) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestDurationsAndDatesUseTheNetworksInterval(t *testing.T) {
	n := qt.New(t, 25)
	n.Write(sample.Setting(xdr.ConfigSettingEntry{
		ConfigSettingId: xdr.ConfigSettingIdConfigSettingScpTiming, ContractScpTiming: &xdr.ConfigSettingScpTiming{LedgerTargetCloseTimeMilliseconds: 4000},
	}))
	source := local(t, n)
	expiry := query.Query{Kind: query.ExpiringKind, Within: query.Span{Duration: 33 * time.Second}, ExtendTo: query.Span{Duration: 400_000 * time.Second}}
	storetest.Check(t, expiry.CountLedgers(t.Context(), source))
	if expiry.Within.Ledgers != 9 || expiry.ExtendTo.Ledgers != 99_999 {
		t.Errorf("%+v", expiry)
	}
	rows := list(t, source, expiry, 10)
	if len(rows) != 2 || *rows[0].SecondsLeft != 36 || *rows[0].ExpiresAt != int64(n.Header().ScpValue.CloseTime)+36 {
		t.Errorf("%+v", rows)
	}
}

func TestSeveralContractsListEachEntryOnceInKeyOrder(t *testing.T) {
	n := qt.New(t, 25)
	twin := qt.Instance(qt.Contract-1, xdr.ContractExecutable{WasmHash: &qt.WasmTo40.Data.ContractCode.Hash})
	n.Write(twin, sample.TTL(twin, 60))
	contracts := []xdr.ContractId{sample.ID(qt.Contract + 1), sample.ID(qt.Contract), sample.ID(qt.Contract - 1), sample.ID(qt.Contract)}
	for _, size := range []int{1, query.MaxRows} {
		wantRows(t, list(t, local(t, n), query.Query{Kind: query.ExpiringKind, Contracts: contracts, Within: query.Span{Ledgers: 100}}, size),
			[]xdr.LedgerEntry{twin, qt.Archived, qt.Expired, qt.LastLedger, qt.TempTo31, qt.LiveTo30, qt.InstanceTo50, qt.StrangerTo30, qt.WasmTo40},
			"live 60 extend", "archived 0 restore", "expired 19 restore", "expired 20 restore",
			"live 31 extend", "live 30 extend", "live 50 extend", "live 30 extend", "live 40 extend")
	}
}
