package ops_test

import (
	"math"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/bench/fixture"
	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

func BenchmarkExtendFootprintTTL(b *testing.B) {
	tenKeys := func(p workload.Picker) []xdr.LedgerKey { return p.Footprint(10) }
	fixture.Transactions(b, tenKeys, func(ledger *txn.Ledger) func(*txn.Tx, []xdr.LedgerKey) error {
		rules, err := ops.NetworkRules(ledger)
		storetest.Check(b, err)
		return func(tx *txn.Tx, keys []xdr.LedgerKey) error {
			in := ops.Input{Resources: &xdr.SorobanResources{Footprint: xdr.LedgerFootprint{ReadOnly: keys}}, RefundableFee: math.MaxInt64}
			result, err := ops.ExtendFootprintTTL(tx, rules, xdr.ExtendFootprintTtlOp{ExtendTo: xdr.Uint32(rules.MaxExtendTo())}, in)
			if err == nil && result.Rent == 0 {
				b.Fatalf("nothing was extended: %v", result.Code)
			}
			return err
		}
	})
}
