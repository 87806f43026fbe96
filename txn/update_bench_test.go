package txn_test

import (
	"errors"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/bench/fixture"
	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/txn"
)

func BenchmarkTransaction(b *testing.B) {
	fixture.Transactions(b, workload.Picker.Payment, func(*txn.Ledger) func(*txn.Tx, []xdr.LedgerKey) error {
		return func(tx *txn.Tx, keys []xdr.LedgerKey) error {
			for _, key := range keys {
				entry, _, err := tx.Get(key)
				workload.Credit(&entry, 1)
				if err := errors.Join(err, tx.Put(entry)); err != nil {
					return err
				}
			}
			return nil
		}
	})
}
