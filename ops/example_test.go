package ops_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
)

// Rent prices an extension without running it.
func ExampleRent() {
	s, err := store.Genesis(context.Background(), "/data", store.Network{Passphrase: "example", Protocol: 25}, &store.Options{FS: vfs.NewMem()})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	ledger, _ := s.Begin(2)

	rules, _ := ops.NetworkRules(ledger)
	code := xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeContractCode, ContractCode: &xdr.ContractCodeEntry{}}}
	fmt.Println(ops.Rent(rules, ops.Extension{Entry: code, Ledgers: 252_480}))
	// Output: 62521 <nil>
}
