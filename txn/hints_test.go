package txn_test

import (
	"errors"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

func TestSkippingChangesGivesTheSameLedger(t *testing.T) {
	closeLedger := func(skips bool) (hash xdr.Hash, changes int) {
		node := storetest.Genesis(t, 25, alice)
		ledger := node.Next()
		outer, err := ledger.Update(func(tx *txn.Tx) error {
			if skips {
				tx.SkipChanges()
			}
			inner, err := tx.Nested(storetest.Put(bob))
			changes += len(inner)
			return errors.Join(err, tx.Delete(sample.Key(alice)))
		})
		check(t, err)
		node.Finish(ledger)
		return node.Header().BucketListHash, changes + len(outer)
	}
	want, decoded := closeLedger(false)
	if got, changes := closeLedger(true); got != want || changes != 0 || decoded == 0 {
		t.Errorf("got the hash %x and %d changes; without skipping, %x and %d", got, changes, want, decoded)
	}
}

// A prefetch that is still running when its ledger commits must not bring an old value back.
func TestPrefetchNeverHidesAWrite(t *testing.T) {
	var accounts []xdr.LedgerEntry
	var keys []xdr.LedgerKey
	for n := range 200 {
		accounts, keys = append(accounts, sample.Account(n, 1)), append(keys, sample.Key(sample.Account(n, 1)))
	}
	node := storetest.Genesis(t, 25, accounts...)
	for balance := xdr.Int64(1); balance < 10; balance++ {
		if balance%3 == 0 {
			node.Reopen()
		}
		ledger := node.Next()
		check(t, ledger.Prefetch(keys...))
		_, err := ledger.Update(func(tx *txn.Tx) error {
			for n, key := range keys {
				entry, _, err := tx.Get(key)
				if check(t, err); entry.Data.Account.Balance != balance {
					t.Fatalf("account %d has %d, want %d", n, entry.Data.Account.Balance, balance)
				}
				check(t, tx.Put(sample.Account(n, int64(balance)+1)))
			}
			return nil
		})
		check(t, errors.Join(err, ledger.Prefetch(keys...)))
		node.Finish(ledger)
	}
}

func TestPrefetchRefusesAMalformedKey(t *testing.T) {
	if storetest.Genesis(t, 25).Next().Prefetch(xdr.LedgerKey{Type: xdr.LedgerEntryTypeAccount}) == nil {
		t.Error("a key with no account was taken")
	}
}
