package ttlstore

import (
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/txn"
)

// RecordROTTLBumpForMeta raises a TTL as a read-only user does: the transaction's changes show the update, but no
// read sees it until it is flushed. The highest bump wins. It does nothing if the TTL is missing or that high already.
func RecordROTTLBumpForMeta(tx *txn.Tx, keyHash xdr.Hash, liveUntil uint32) error {
	return raw(tx).RecordROTTLBumpForMeta(keyHash, liveUntil)
}

// DeferROTTLBump is RecordROTTLBumpForMeta without a record in the transaction's changes.
//
// Followers learn of it from store.Sealed.Meta.
func DeferROTTLBump(tx *txn.Tx, keyHash xdr.Hash, liveUntil uint32) error {
	return raw(tx).DeferROTTLBump(keyHash, liveUntil)
}

// A Scope is where transactions run and their bumps wait.
type Scope interface{ *txn.Ledger | *txn.Cluster }

// FlushROTTLBumpsForWriteFootprint applies the deferred bumps of the given contract data and code, so that a
// transaction about to write them pays rent from their true TTLs. Call it between transactions.
// Cluster.Update does it by itself.
func FlushROTTLBumpsForWriteFootprint[S Scope](scope S, writeKeys []xdr.LedgerKey) error {
	// A TTL is flushed through the key of its entry, not through its own.
	writeKeys = slices.DeleteFunc(slices.Clone(writeKeys), func(key xdr.LedgerKey) bool { return key.Type == xdr.LedgerEntryTypeTtl })
	footprint, err := overlay.NewFootprint(xdr.LedgerFootprint{ReadWrite: writeKeys})
	if err != nil {
		return err
	}
	return bumpsOf(scope).FlushWritableBumps(footprint)
}

// FlushDeferredROTTLBumps applies every deferred bump, stamped with the open ledger and with no change record.
// Call it between transactions. It happens by itself before and after each stage, and when the ledger is sealed.
func FlushDeferredROTTLBumps[S Scope](scope S) error { return bumpsOf(scope).FlushAllBumps() }

type bumpHolder interface {
	FlushWritableBumps(overlay.Footprint) error
	FlushAllBumps() error
}

func bumpsOf[S Scope](scope S) bumpHolder {
	if cluster, ok := any(scope).(*txn.Cluster); ok {
		return (*overlay.Cluster)(cluster)
	}
	return (*overlay.Ledger)(any(scope).(*txn.Ledger))
}
