package ttlstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A bump is not seen until it is flushed.
func Example() {
	s, err := store.Genesis(context.Background(), "/data", store.Network{Passphrase: "example", Protocol: 25}, &store.Options{FS: vfs.NewMem()})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	ledger, _ := s.Begin(2)

	keyHash := xdr.Hash{1}
	show := func(tx *txn.Tx) error {
		ttl, _, err := ttlstore.GetTTL(tx, keyHash)
		fmt.Println("live until", ttl.LiveUntilLedgerSeq)
		return err
	}
	_, _ = ledger.Update(func(tx *txn.Tx) error {
		return ttlstore.CreateTTL(tx, xdr.TtlEntry{KeyHash: keyHash, LiveUntilLedgerSeq: 10})
	})
	_, _ = ledger.Update(func(tx *txn.Tx) error { return ttlstore.RecordROTTLBumpForMeta(tx, keyHash, 50) })
	_, _ = ledger.Update(show)
	_ = ttlstore.FlushDeferredROTTLBumps(ledger)
	_, _ = ledger.Update(show)
	// Output:
	// live until 10
	// live until 50
}
