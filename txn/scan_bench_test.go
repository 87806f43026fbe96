package txn_test

import (
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// BenchmarkFirstOfARange compares finding a range's first entry with a point read, as the range's front is deleted.
func BenchmarkFirstOfARange(b *testing.B) {
	const taken = 100_000
	entries := make([]xdr.LedgerEntry, 2*taken)
	for n := range entries {
		entries[n] = numbered(n)
	}
	node := storetest.Genesis(b, 25, entries...)
	node.Reopen()
	ledger := node.Next()
	measure := func(name string, read func(tx *txn.Tx, i int)) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				tx, err := ledger.Begin()
				check(b, err)
				read(tx, i)
				tx.Rollback()
			}
		})
	}
	first := func(tx *txn.Tx, _ int) {
		for _, err := range tx.ScanRaw(onlyAccounts) {
			check(b, err)
			break
		}
	}
	key := sample.XDR(sample.Key(entries[taken]))
	measure("point read", func(tx *txn.Tx, _ int) {
		_, err := tx.GetRaw(key)
		check(b, err)
	})
	measure("none deleted", first)
	for n := range taken {
		_, err := ledger.Update(func(tx *txn.Tx) error {
			first(tx, n)
			return tx.Delete(sample.Key(entries[n]))
		})
		check(b, err)
	}
	measure("100000 deleted in this ledger", first)
	node.Finish(ledger)
	ledger = node.Next()
	measure("100000 deleted in the last ledger", first)
	b.Run("the same, with Begin and Abort", func(b *testing.B) {
		for b.Loop() {
			check(b, ledger.Abort())
			ledger = node.Next()
			_, err := ledger.Update(func(tx *txn.Tx) error { first(tx, 0); return nil })
			check(b, err)
		}
	})
}
