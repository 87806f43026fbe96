package ops_test

import (
	"math"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// The wanted figures are worked out from the Soroban host's formula, with Genesis's fees: 20,000 an entry, and 1,000
// to 10,000 a KiB of rent up to a state of 30 GiB. A TTL's 48 bytes cost 47 at a rate of 1,000 and 165 at 3,500.
func TestRent(t *testing.T) {
	data := sample.Data(1, "k", sample.Persistent, "v") // 80 bytes
	temporary := sample.Data(1, "k", sample.Temporary, "v")
	wasm := sample.Code(1, 128) // 180 bytes, and 130,065 + 5,064 of memory
	for _, c := range []struct {
		name      string
		protocol  uint32
		stateSize uint64
		extension ops.Extension
		want      int64
	}{
		{"persistent data", 25, 0, ops.Extension{Entry: data, Ledgers: 1024}, 800 + 20_165},
		{"temporary data", 25, 0, ops.Extension{Entry: temporary, Ledgers: 1024}, 80 + 20_165},
		{"rounded up", 25, 0, ops.Extension{Entry: temporary, Ledgers: 1}, 1 + 20_165},
		{"no ledgers", 25, 0, ops.Extension{Entry: data}, 0},
		{"writes cost the rent rate before 23", 22, 0, ops.Extension{Entry: data, Ledgers: 1024}, 800 + 20_047},
		{"code is its XDR before 23", 22, 0, ops.Extension{Entry: wasm, Ledgers: 1024}, 1800 + 20_047},
		{"a third of code, rounded down until 25", 25, 0, ops.Extension{Entry: wasm, Ledgers: 256}, 112_757 + 20_165},
		{"a third of code, rounded up from 26", 26, 0, ops.Extension{Entry: wasm, Ledgers: 256}, 112_758 + 20_165},
		{"half the target", 25, 15 << 30, ops.Extension{Entry: data, Ledgers: 1024}, 4400 + 20_165},
		{"at the target", 25, 30 << 30, ops.Extension{Entry: data, Ledgers: 1024}, 8000 + 20_165},
		{"twice the target", 25, 60 << 30, ops.Extension{Entry: data, Ledgers: 1024}, 15_200 + 20_165},
		{"the product saturates", 25, 1 << 62, ops.Extension{Entry: data, Ledgers: math.MaxUint32}, math.MaxInt64/102_400 + 1 + 20_165},
	} {
		t.Run(c.name, func(t *testing.T) {
			window := sample.Setting(xdr.ConfigSettingEntry{
				ConfigSettingId: xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow, LiveSorobanStateSizeWindow: &[]xdr.Uint64{xdr.Uint64(c.stateSize)},
			})
			rules := rulesOf(t, storetest.Genesis(t, c.protocol, sample.Archival(nil), window).Next())
			if got, err := ops.Rent(rules, c.extension); got != c.want || err != nil {
				t.Errorf("got %d and %v, want %d", got, err, c.want)
			}
		})
	}
}

func TestRentIsWhatTheOperationCharges(t *testing.T) {
	ledger := newNode(t, 26).Next()
	rules := rulesOf(t, ledger)
	quote, err := ops.Rent(rules, ops.Extension{Entry: live, Ledgers: 492}, ops.Extension{Entry: code, Ledgers: 492})
	check(t, err)
	for fee, want := range map[int64]ops.Result[xdr.ExtendFootprintTtlResultCode]{quote: {Rent: quote}, quote - 1: {Code: cannotPay}} {
		changes, err := ledger.Update(func(tx *txn.Tx) error {
			got, err := extend(tx, rules, 500, fee, live, code)
			if got != want {
				t.Errorf("with a fee of %d: got %+v, want %+v", fee, got, want)
			}
			return err
		})
		if err != nil || (len(changes) > 0) != want.Succeeded() {
			t.Errorf("with a fee of %d: %d changes and %v", fee, len(changes), err)
		}
	}
	if _, err := ops.Rent(rules, ops.Extension{Entry: sample.Account(1, 1), Ledgers: 1}); err == nil {
		t.Error("an account was given a rent")
	}
	if rent, err := ops.Rent(ops.Rules{}, ops.Extension{Entry: code, Ledgers: 1}); err == nil {
		t.Errorf("the zero rules gave a rent of %d", rent)
	}
}
