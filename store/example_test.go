package store_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A node closes one ledger, and a reader sees it.
func Example() {
	ctx := context.Background()
	s, err := store.Genesis(ctx, "/data", store.Network{Passphrase: "example", Protocol: 25}, &store.Options{FS: vfs.NewMem()})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	account := xdr.AccountEntry{AccountId: xdr.AccountId{Ed25519: &xdr.Uint256{1}}, Balance: 100}
	ledger, _ := s.Begin(s.Sequence() + 1)
	_, _ = ledger.Update(func(tx *txn.Tx) error {
		return tx.Put(xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeAccount, Account: &account}})
	})
	sealed, _ := s.Seal(ctx, ledger, ledger.Protocol())
	fmt.Println("commit:", sealed.Commit(sealed.Header()))

	snapshot, _ := s.Snapshot()
	defer snapshot.Close()
	for item, err := range snapshot.Scan(store.Filter{Account: &account.AccountId}) {
		fmt.Println(item.Status, item.Entry.Data.Account.Balance, "since ledger", item.Entry.LastModifiedLedgerSeq, err)
	}
	// Output:
	// commit: <nil>
	// live 100 since ledger 2 <nil>
}
