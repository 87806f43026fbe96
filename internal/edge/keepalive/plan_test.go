package keepalive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestFuturenetsContractsStayAlive(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and shorter tests start the same goroutines")
	}
	for _, days := range []time.Duration{7, 90, 180} {
		t.Run(fmt.Sprint(int(days), "d"), func(t *testing.T) {
			t.Parallel()
			r, top := futurenet(t), 3
			if vectors.All() {
				top = query.MaxRows
			}
			contracts := r.largestContracts(top)
			plan := r.plan(Request{Contracts: contracts, For: query.Span{Duration: days * day}})
			due := r.short(plan.LiveUntil, contracts...)
			if plan.LiveUntil != 247359+uint32(days)*17280 || len(plan.LeftOut) != 0 || plan.Restores.Transactions < 2 {
				t.Fatalf("%+v", plan)
			}
			charged, order := r.send(plan, 1)
			if charged != plan.Total || !regexp.MustCompile(`^R+E+$`).MatchString(order) {
				t.Errorf("charged %d for a plan of %d, in the order %s", charged, plan.Total, order)
			}
			var keys []xdr.LedgerKeyView
			for _, row := range due {
				keys = append(keys, row.Key)
			}
			for page, err := range query.Lookups(t.Context(), r.source(), keys) {
				storetest.Check(t, err)
				if i := slices.IndexFunc(page.Rows, func(row query.Row) bool { return row.LiveUntil < plan.LiveUntil }); i >= 0 {
					t.Errorf("%s lives until %d, not %d", page.Rows[i].KeyJSON, page.Rows[i].LiveUntil, plan.LiveUntil)
				}
			}
			t.Logf("%d contracts, %d entries, %d transactions, %d stroops", len(contracts), len(due), len(order), charged)
		})
	}
}

var contract = []xdr.ContractId{sample.ID(qt.Contract)}

// small returns a network with fees like futurenet's, on which a transaction takes three entries.
func small(t *testing.T, version uint32, entries ...xdr.LedgerEntry) rig {
	r := rig{storetest.Genesis(t, version, sample.Archival(func(a *xdr.StateArchivalSettings) {
		a.MaxEntryTtl, a.MinPersistentTtl, a.PersistentRentRateDenominator, a.TempRentRateDenominator = 3_110_400, 4096, 1215, 2430
	}), sample.Account(1, 1e9)), t}
	cost := r.setting(xdr.ConfigSettingIdConfigSettingContractLedgerCostV0)
	cost.ContractLedgerCost.TxMaxDiskReadEntries = 3
	settings := []xdr.ConfigSettingEntry{
		cost,
		{ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractComputeV0, ContractCompute: &xdr.ConfigSettingContractComputeV0{FeeRatePerInstructionsIncrement: 25}},
		{ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractHistoricalDataV0, ContractHistoricalData: &xdr.ConfigSettingContractHistoricalDataV0{FeeHistorical1Kb: 16235}},
		{ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractBandwidthV0, ContractBandwidth: &xdr.ConfigSettingContractBandwidthV0{TxMaxSizeBytes: 10_000, FeeTxSize1Kb: 1624}},
	}
	if version >= protocol.HotArchive {
		settings = append(settings, xdr.ConfigSettingEntry{
			ConfigSettingId:       xdr.ConfigSettingIdConfigSettingContractLedgerCostExtV0,
			ContractLedgerCostExt: &xdr.ConfigSettingContractLedgerCostExtV0{TxMaxFootprintEntries: 3, FeeWrite1Kb: 3500},
		})
	}
	for _, setting := range settings {
		entries = append(entries, sample.Setting(setting))
	}
	r.IdleUntil(9)
	r.Write(entries...)
	return r
}

// data returns n entries of the contract, with their TTLs.
func data(n int, durability xdr.ContractDataDurability, liveUntil uint32) (entries []xdr.LedgerEntry) {
	for i := range n {
		entry := sample.Data(qt.Contract, fmt.Sprint("k", liveUntil, "_", i), durability, strings.Repeat("v", 40*i))
		entries = append(entries, entry, sample.TTL(entry, liveUntil))
	}
	return entries
}

func (r rig) wantAlive(plan *Plan, wantOrder string) {
	r.t.Helper()
	if charged, order := r.send(plan, 1); charged != plan.Total || order != wantOrder {
		r.t.Errorf("charged %d for a plan of %d, in the order %s", charged, plan.Total, order)
	}
	if rows := r.short(plan.LiveUntil, contract...); len(rows) != 0 {
		r.t.Errorf("%d entries fall short, such as %s", len(rows), rows[0].KeyJSON)
	}
}

func TestEachProtocolsRulesAreKept(t *testing.T) {
	for _, version := range []uint32{20, 22, 23, 26, protocol.Latest} {
		r := small(t, version, slices.Concat(data(3, sample.Persistent, 9), data(1, sample.Persistent, 10), data(2, sample.Temporary, 500), data(1, sample.Persistent, 10_010))...)
		plan := r.plan(Request{Contracts: contract, For: query.Span{Ledgers: 10_000}})
		if plan.Restores.Entries != 4 || plan.Extensions.Entries != 6 || plan.StartBy != 498 {
			t.Errorf("protocol %d: %+v", version, plan)
		}
		r.wantAlive(plan, "RREE")
	}
}

func TestARestoreThatLastsLongEnoughIsNotExtended(t *testing.T) {
	for ledgers, order := range map[uint32]string{4096: "R", 4097: "RE"} {
		r := small(t, 25, data(1, sample.Persistent, 9)...)
		r.wantAlive(r.plan(Request{Contracts: contract, For: query.Span{Ledgers: ledgers}}), order)
	}
}

func TestAnEntryThatCannotWaitGoesAheadOfTheRestores(t *testing.T) {
	for liveUntil, order := range map[uint32]string{11: "ERREE", 12: "ERREE", 13: "RREEE"} {
		r := small(t, 25, append(data(6, sample.Persistent, 9), data(1, sample.Persistent, liveUntil)...)...)
		r.wantAlive(r.plan(Request{Contracts: contract, For: query.Span{Ledgers: 5000}}), order)
	}
}

func TestTheMarginCoversWhatItStates(t *testing.T) {
	wasm := sample.Code(9, 50_000)
	instance := qt.Instance(qt.Contract, xdr.ContractExecutable{WasmHash: &wasm.Data.ContractCode.Hash})
	r := small(t, 25, append(data(4, sample.Persistent, 9), wasm, sample.TTL(wasm, 4990), instance, sample.TTL(instance, 4990))...)
	// With ledgers of half an hour, the delay is 48 of them.
	r.Write(sample.Setting(xdr.ConfigSettingEntry{
		ConfigSettingId: xdr.ConfigSettingIdConfigSettingScpTiming, ContractScpTiming: &xdr.ConfigSettingScpTiming{LedgerTargetCloseTimeMilliseconds: 1_800_000},
	}))
	plan := r.plan(Request{Contracts: contract, For: query.Span{Duration: 2500 * time.Hour}})
	cost := r.setting(xdr.ConfigSettingIdConfigSettingContractLedgerCostV0)
	cost.ContractLedgerCost.RentFee1KbSorobanStateSizeLow += cost.ContractLedgerCost.RentFee1KbSorobanStateSizeLow * MarginPercent / 100
	r.Write(sample.Setting(cost))
	r.IdleUntil(plan.Ledger + 48)
	if charged, _ := r.send(plan, MarginSignatures); plan.ExtendTo != 5000 || charged <= plan.Total || charged > plan.MaxFee {
		t.Errorf("charged %d: %+v", charged, plan)
	}
}

func TestRentBeyondTheLargestFeeIsPaidInSteps(t *testing.T) {
	wasm := sample.Code(9, 130_000)
	instance := qt.Instance(qt.Contract, xdr.ContractExecutable{WasmHash: &wasm.Data.ContractCode.Hash})
	r := small(t, 25, wasm, sample.TTL(wasm, 100), instance, sample.TTL(instance, 200))
	plan := r.plan(Request{Contracts: contract, For: query.Span{Duration: 180 * day}})
	if plan.Total <= math.MaxUint32 || plan.Extensions.Entries != 2 || plan.ExtendTo != 3_110_399 {
		t.Errorf("%+v", plan)
	}
	r.wantAlive(plan, "EEE")
}

func TestWhatCannotBeSavedIsNamedAndSpoilsNoTransaction(t *testing.T) {
	last, frozen := data(1, sample.Temporary, 10), data(1, sample.Persistent, 300)
	large := sample.Data(qt.Contract, "large", sample.Persistent, strings.Repeat("v", 70_000))
	freeze := sample.Setting(xdr.ConfigSettingEntry{
		ConfigSettingId:  xdr.ConfigSettingIdConfigSettingFrozenLedgerKeys,
		FrozenLedgerKeys: &xdr.FrozenLedgerKeys{Keys: []xdr.EncodedLedgerKey{sample.XDR(sample.Key(frozen[0]))}},
	})
	r := small(t, 26, slices.Concat(last, frozen, data(2, sample.Persistent, 400), data(1, sample.Temporary, 400), []xdr.LedgerEntry{large, sample.TTL(large, 50), freeze})...)
	request := Request{Contracts: contract, For: query.Span{Ledgers: 5000}}
	plan := r.plan(request)
	for reason, entry := range map[Reason]xdr.LedgerEntry{LastLedger: last[0], Frozen: frozen[0], TooLarge: large} {
		if !slices.ContainsFunc(plan.LeftOut, func(o Omission) bool { return o.Reason == reason && bytes.Equal(o.Key, qt.RawKeys(entry)[0]) }) {
			t.Errorf("nothing is left out as %s: %+v", reason, plan.LeftOut)
		}
	}
	request.SkipTemporary = true
	if lean := r.plan(request); lean.Extensions.Entries != 2 || len(lean.LeftOut) != 2 {
		t.Errorf("without temporary entries: %+v", lean)
	}
	if _, order := r.send(plan, 1); order != "E" || len(r.short(plan.LiveUntil, contract...)) != 2 {
		t.Errorf("sent %s", order)
	}
}

func TestAFrozenPayerIsRefused(t *testing.T) {
	account := sample.Account(1, 1e12)
	r := small(t, 26, append(data(1, sample.Persistent, 300), account, sample.Setting(xdr.ConfigSettingEntry{
		ConfigSettingId:  xdr.ConfigSettingIdConfigSettingFrozenLedgerKeys,
		FrozenLedgerKeys: &xdr.FrozenLedgerKeys{Keys: []xdr.EncodedLedgerKey{sample.XDR(sample.Key(account))}},
	}))...)
	plan := r.plan(Request{Contracts: contract, For: query.Span{Ledgers: 5000}})
	if _, err := plan.ReadPayer(t.Context(), r.source(), payer); err == nil || !strings.Contains(err.Error(), "frozen") {
		t.Errorf("got %v", err)
	}
}

// A key of many small values is short as XDR, and large in memory.
func TestEnvelopesFitTheDecoderOfStellarRPC(t *testing.T) {
	var entries []xdr.LedgerEntry
	for i := range 300 {
		values := append(slices.Repeat(xdr.ScVec{{Type: xdr.ScValTypeScvVoid}}, 44), xdr.ScVal{Type: xdr.ScValTypeScvU32, U32: new(xdr.Uint32(i))})
		entry := sample.Data(qt.Contract, "", sample.Persistent, "")
		entry.Data.ContractData.Key = xdr.ScVal{Type: xdr.ScValTypeScvVec, Vec: new(&values)}
		entries = append(entries, entry, sample.TTL(entry, 300))
	}
	r := small(t, 25, entries...)
	plan := r.plan(Request{Contracts: contract, For: query.Span{Ledgers: 5000}})
	if r.send(plan, MarginSignatures); plan.Extensions.Entries != 300 {
		t.Errorf("%+v", plan.Extensions)
	}
}

func TestATimeBeyondTheMaximumIsRefused(t *testing.T) {
	source := small(t, 25, data(1, sample.Persistent, 50)...).source()
	for _, span := range []query.Span{{}, {Ledgers: 3_110_401}, {Duration: 180*day + time.Second}, {Ledgers: math.MaxUint32}} {
		_, err := New(t.Context(), source, Request{Contracts: contract, For: span})
		if !errors.Is(err, query.ErrInvalid) || !strings.Contains(err.Error(), "3110400 ledgers (180d)") {
			t.Errorf("%+v: %v", span, err)
		}
	}
}

func TestThePayerIsChecked(t *testing.T) {
	r := small(t, 25, data(1, sample.Persistent, 50)...)
	plan := r.plan(Request{Contracts: contract, For: query.Span{Ledgers: 5000}})
	account := sample.Account(1, 2*int64(r.Header().BaseReserve)+plan.MaxFee-7)
	account.Data.Account.SeqNum = 41
	r.Write(account)
	if got, err := plan.ReadPayer(t.Context(), r.source(), payer); err != nil || got != (Payer{NextSequence: 42, Shortfall: 7}) {
		t.Errorf("%+v, %v", got, err)
	}
	if _, err := plan.ReadPayer(t.Context(), r.source(), sample.AccountID(2)); err == nil || !strings.Contains(err.Error(), "has no account") {
		t.Errorf("an absent account: %v", err)
	}
	if err := plan.WriteEnvelopes(io.Discard, payer, math.MinInt64); !errors.Is(err, query.ErrInvalid) {
		t.Errorf("a sequence number that has wrapped: %v", err)
	}
}

func TestAnEnvelopeHoldsAKeyThatTheSDKCannot(t *testing.T) {
	stored := sample.Data(qt.Contract, "", sample.Persistent, "")
	muxed := xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeMuxedAccount, MuxedAccount: &xdr.MuxedEd25519Account{Id: 7}}
	stored.Data.ContractData.Key = xdr.ScVal{Type: xdr.ScValTypeScvAddress, Address: &muxed}
	key := []byte(qt.RawKeys(stored)[0])
	key[len(key)-4-32-8-1] = 5 // a muxed contract has the shape of a muxed account
	for _, restore := range []bool{false, true} {
		tx := transaction{restore: restore, entries: []entry{{key: key}}, keyBytes: uint32(len(key))}
		envelope, err := tx.envelope(payer, 1)
		storetest.Check(t, errors.Join(err, rawxdr.TypeOf[xdr.TransactionEnvelope]().Check(envelope)))
		if !bytes.Contains(envelope, key) || len(envelope) != int(envelopeSize(tx, 0)) || xdr.SafeUnmarshal(key, new(xdr.LedgerKey)) == nil {
			t.Errorf("restore %v: %x", restore, envelope)
		}
	}
}
