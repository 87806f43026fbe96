package txn_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A savepoint fails, and the transaction around it goes on.
func Example() {
	s, err := store.Genesis(context.Background(), "/data", store.Network{Passphrase: "example", Protocol: 25}, &store.Options{FS: vfs.NewMem()})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	ledger, _ := s.Begin(2)

	code := xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeContractCode, ContractCode: &xdr.ContractCodeEntry{}}}
	key, _ := code.LedgerKey()
	changes, _ := ledger.Update(func(tx *txn.Tx) error {
		if err := tx.Put(code); err != nil {
			return err
		}
		_, err := tx.Nested(func(tx *txn.Tx) error {
			_ = tx.Delete(key)
			return fmt.Errorf("ledger %d: on second thoughts", tx.Sequence())
		})
		fmt.Println(err)
		return nil
	})
	fmt.Println(len(changes), changes[0].Type)
	// Output:
	// ledger 2: on second thoughts
	// 1 LedgerEntryChangeTypeLedgerEntryCreated
}
