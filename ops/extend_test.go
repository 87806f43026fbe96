package ops_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

var check = storetest.Check

const (
	success       = 0
	malformed     = -1
	limitExceeded = -2
	cannotPay     = -3
)

// The entries of newNode, whose next ledger is 2.
var (
	live     = sample.Data(1, "live", sample.Persistent, "v")
	lastDay  = sample.Data(1, "lastDay", sample.Temporary, "v")
	expired  = sample.Data(1, "expired", sample.Persistent, "v")
	farAhead = sample.Data(1, "farAhead", sample.Persistent, "v")
	noTTL    = sample.Data(1, "noTTL", sample.Persistent, "v")
	orphan   = sample.Data(1, "orphan", sample.Persistent, "v") // only its TTL exists
	huge     = sample.Data(1, "huge", sample.Persistent, strings.Repeat("v", 64<<10))
	code     = sample.Code(1, 100)
)

func newNode(t *testing.T, protocol uint32) *storetest.Node {
	return storetest.Genesis(t, protocol, sample.Archival(nil), noTTL, sample.TTL(orphan, 10),
		live, sample.TTL(live, 10), lastDay, sample.TTL(lastDay, 2), expired, sample.TTL(expired, 1),
		farAhead, sample.TTL(farAhead, 102), huge, sample.TTL(huge, 10), code, sample.TTL(code, 10))
}

func sizeOf(entry xdr.LedgerEntry) int { return len(sample.XDR(entry)) }

func reading(limit int, entries ...xdr.LedgerEntry) *xdr.SorobanResources {
	return &xdr.SorobanResources{Footprint: xdr.LedgerFootprint{ReadOnly: sample.Keys(entries...)}, DiskReadBytes: xdr.Uint32(limit)}
}

func rulesOf(t *testing.T, ledger *txn.Ledger) ops.Rules {
	t.Helper()
	rules, err := ops.NetworkRules(ledger)
	check(t, err)
	return rules
}

type extendCase struct {
	name      string
	extendTo  uint32
	resources *xdr.SorobanResources
	code      xdr.ExtendFootprintTtlResultCode
	extended  []xdr.LedgerEntry
}

func (c extendCase) run(t *testing.T, protocol uint32, rules func(*testing.T, *txn.Ledger) ops.Rules) {
	t.Run(c.name, func(t *testing.T) {
		node := newNode(t, protocol)
		ledger := node.Next()
		r := rules(t, ledger)
		changes, err := ledger.Update(func(tx *txn.Tx) error {
			result, err := ops.ExtendFootprintTTL(tx, r, xdr.ExtendFootprintTtlOp{ExtendTo: xdr.Uint32(c.extendTo)}, ops.Input{Resources: c.resources, RefundableFee: math.MaxInt64})
			if result.Code != c.code || result.Succeeded() != (c.code == success) || len(c.extended) == 0 && result.Rent != 0 {
				t.Errorf("got %+v, want code %v", result, c.code)
			}
			return err
		})
		check(t, err)
		if len(changes) != 2*len(c.extended) {
			t.Errorf("got %d changes, want a STATE and an UPDATED for each of %d entries", len(changes), len(c.extended))
		}
		node.Finish(ledger)
		for _, entry := range c.extended {
			if item := node.Lookup(entry); item.LiveUntil != 2+c.extendTo || item.Entry.LastModifiedLedgerSeq != 1 {
				t.Errorf("live until %d and last modified in %d, want %d and 1", item.LiveUntil, item.Entry.LastModifiedLedgerSeq, 2+c.extendTo)
			}
		}
	})
}

func entries(e ...xdr.LedgerEntry) []xdr.LedgerEntry { return e }

func TestExtendUnderBaseline(t *testing.T) {
	for _, c := range []extendCase{
		{"zero is malformed", 0, reading(0, live), malformed, nil},
		{"beyond the maximum is malformed", 6_312_000, reading(0, live), malformed, nil},
		{"the maximum is allowed", 6_311_999, reading(0, live), success, entries(live)},
		{"no Soroban data is malformed", 100, nil, malformed, nil},
		{"a read-write key is malformed", 100, &xdr.SorobanResources{Footprint: xdr.LedgerFootprint{ReadWrite: sample.Keys(live)}}, malformed, nil},
		{"a key without a TTL type is malformed", 100, reading(0, live, sample.Account(1, 1)), malformed, nil},
		{"a TTL key is malformed", 100, reading(0, sample.TTL(live, 0)), malformed, nil},
		{"a missing TTL is skipped", 100, reading(0, noTTL, live), success, entries(live)},
		{"an expired entry is skipped", 100, reading(0, expired, live), success, entries(live)},
		{"an entry on its last ledger is extended", 100, reading(0, lastDay), success, entries(lastDay)},
		{"an entry that lasts as long is skipped", 100, reading(0, farAhead), success, nil},
		{"an entry one ledger short is extended", 101, reading(0, farAhead), success, entries(farAhead)},
		{"a TTL without its entry is skipped", 100, reading(0, orphan, code), success, entries(code)},
		{"reads at the limit pass", 100, reading(sizeOf(live)+sizeOf(code), live, code), success, entries(live, code)},
		{"reads over the limit undo earlier keys", 100, reading(sizeOf(live)+sizeOf(code)-1, live, code), limitExceeded, nil},
		{"skipped keys read nothing", 100, reading(sizeOf(live), expired, farAhead, live), success, entries(live)},
		{"a repeated key counts once", 100, reading(sizeOf(live), live, live), success, entries(live)},
		{"no entry is too large", 100, reading(0, huge), success, entries(huge)},
	} {
		c.run(t, 25, func(*testing.T, *txn.Ledger) ops.Rules { return ops.Baseline() })
	}
}

func TestExtendUnderNetworkRules(t *testing.T) {
	for _, protocol := range []uint32{20, 22, 23, 28} {
		noBytes := extendCase{"a limit of zero allows no bytes", 100, reading(0, live), limitExceeded, nil}
		if protocol >= 23 {
			noBytes = extendCase{"bytes are not checked", 100, reading(0, live), success, entries(live)}
		}
		for _, c := range []extendCase{
			noBytes,
			{"zero changes nothing", 0, reading(1000, live, lastDay), success, nil},
			{"the limit is the setting", 100_000, reading(1000, live), malformed, nil},
			{"one below the setting is allowed", 99_999, reading(1000, live, code), success, entries(live, code)},
			{"an oversized entry undoes earlier keys", 100, reading(1<<20, live, huge), limitExceeded, nil},
			{"an oversized entry that is not due passes", 5, reading(1<<20, huge), success, nil},
		} {
			c.run(t, protocol, rulesOf)
		}
	}
}

func extend(tx *txn.Tx, rules ops.Rules, extendTo uint32, fee int64, entries ...xdr.LedgerEntry) (ops.Result[xdr.ExtendFootprintTtlResultCode], error) {
	return ops.ExtendFootprintTTL(tx, rules, xdr.ExtendFootprintTtlOp{ExtendTo: xdr.Uint32(extendTo)}, ops.Input{Resources: reading(1<<20, entries...), RefundableFee: fee})
}

func TestExtensionIsVisibleAtOnceOnlyBeforeProtocol23(t *testing.T) {
	for protocol, want := range map[uint32]xdr.Uint32{22: 102, 23: 10} {
		ledger := newNode(t, protocol).Next()
		rules := rulesOf(t, ledger)
		_, err := ledger.Update(func(tx *txn.Tx) error {
			_, err := extend(tx, rules, 100, math.MaxInt64, live)
			return err
		})
		check(t, err)
		tx, err := ledger.Begin()
		check(t, err)
		if ttl, _, err := ttlstore.GetTTL(tx, sample.KeyHash(live)); err != nil || ttl.LiveUntilLedgerSeq != want {
			t.Errorf("protocol %d: the next transaction sees %d (%v), want %d", protocol, ttl.LiveUntilLedgerSeq, err, want)
		}
		check(t, ledger.Abort())
	}
}

func TestTTLWithoutEntryIsCorruptOnTheNetwork(t *testing.T) {
	ledger := newNode(t, 25).Next()
	rules := rulesOf(t, ledger)
	_, err := ledger.Update(func(tx *txn.Tx) error {
		_, err := extend(tx, rules, 100, math.MaxInt64, orphan)
		return err
	})
	if !errors.Is(err, store.ErrCorrupt) {
		t.Fatalf("got %v, want ErrCorrupt", err)
	}
}

func TestLiveUntilWrapsOnTheNetwork(t *testing.T) {
	unlimited := sample.Archival(func(a *xdr.StateArchivalSettings) { a.MaxEntryTtl = math.MaxUint32 })
	ledger := storetest.Genesis(t, 25, unlimited, live, sample.TTL(live, 10)).Next()
	rules := rulesOf(t, ledger)
	changes, err := ledger.Update(func(tx *txn.Tx) error {
		result, err := extend(tx, rules, math.MaxUint32-1, 0, live)
		if !result.Succeeded() {
			t.Errorf("got %+v, want success", result)
		}
		return err
	})
	if err != nil || len(changes) != 0 {
		t.Fatalf("got %d changes and %v, want none", len(changes), err)
	}
}

// A bump is flushed before a later transaction of its cluster writes the entry, so that rent is not paid twice.
func TestWriterPaysRentFromAnEarlierBump(t *testing.T) {
	ledger := newNode(t, 25).Next()
	rules := rulesOf(t, ledger)
	var paidFrom uint32
	check(t, ledger.Stage(func(c *txn.Cluster) error {
		_, err := c.Update(xdr.LedgerFootprint{ReadOnly: sample.Keys(live)}, func(tx *txn.Tx) error {
			_, err := extend(tx, rules, 100, math.MaxInt64, live)
			return err
		})
		if err != nil {
			return err
		}
		_, err = c.Update(xdr.LedgerFootprint{ReadWrite: sample.Keys(live)}, func(tx *txn.Tx) error {
			ttl, _, err := ttlstore.GetTTL(tx, sample.KeyHash(live))
			paidFrom = uint32(ttl.LiveUntilLedgerSeq)
			if result, _ := extend(tx, rules, 100, 0, live); !result.Succeeded() || result.Rent != 0 {
				t.Errorf("extending to where the bump reached gave %+v, want it free", result)
			}
			return err
		})
		return err
	}))
	if paidFrom != 102 {
		t.Errorf("the writer sees %d, want 102", paidFrom)
	}
}

func TestRulesAreNeeded(t *testing.T) {
	if _, err := ops.NetworkRules(storetest.Genesis(t, 19).Next()); !errors.Is(err, store.ErrUnsupported) {
		t.Errorf("protocol 19 gave %v, want ErrUnsupported", err)
	}
	ledger := newNode(t, 25).Next()
	_, err := ledger.Update(func(tx *txn.Tx) error {
		if _, err := extend(tx, ops.Rules{}, 1, 0, live); err == nil {
			t.Error("the zero Rules were accepted")
		}
		return tx.Delete(sample.SettingKey(xdr.ConfigSettingIdConfigSettingContractLedgerCostV0))
	})
	check(t, err)
	if _, err := ops.NetworkRules(ledger); err == nil || !strings.Contains(err.Error(), "LedgerCost") {
		t.Errorf("got %v, want an error that names the missing setting", err)
	}
}
