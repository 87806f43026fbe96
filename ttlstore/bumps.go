package ttlstore

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/txn"
)

// RecordROTTLBumpForMeta raises a TTL as a read-only user does: the transaction's changes show the update, but no
// read sees it until it is flushed. The highest bump wins. It does nothing if the TTL is missing or that high already.
func RecordROTTLBumpForMeta(tx *txn.Tx, keyHash xdr.Hash, liveUntil uint32) error {
	return bump(tx, keyHash, liveUntil, true)
}

// DeferROTTLBump is RecordROTTLBumpForMeta without a record in the transaction's changes.
func DeferROTTLBump(tx *txn.Tx, keyHash xdr.Hash, liveUntil uint32) error {
	return bump(tx, keyHash, liveUntil, false)
}

func bump(tx *txn.Tx, keyHash xdr.Hash, liveUntil uint32, report bool) error {
	if raises, err := raises(tx, keyHash, liveUntil); !raises {
		return err
	}
	return (*overlay.Tx)(tx).Bump(ledgerkey.TTL(keyHash), liveUntil, report)
}

// A Scope is where transactions run and their bumps wait.
type Scope interface{ *txn.Ledger | *txn.Cluster }

// FlushROTTLBumpsForWriteFootprint applies the deferred bumps of the given contract data and code, so that a
// transaction about to write them pays rent from their true TTLs. Call it between transactions.
// Cluster.Update does it by itself.
func FlushROTTLBumpsForWriteFootprint[S Scope](scope S, writeKeys []xdr.LedgerKey) error {
	var ttlKeys [][]byte
	for _, writeKey := range writeKeys {
		key, rawKey, err := ledgerkey.Encode(writeKey)
		if err != nil {
			return err
		}
		if ledgerkey.HasTTL(key) {
			ttlKeys = append(ttlKeys, ledgerkey.TTLOfKey(rawKey))
		}
	}
	return bumpsOf(scope).FlushBumps(ttlKeys)
}

// FlushDeferredROTTLBumps applies every deferred bump, stamped with the open ledger and with no change record.
// Call it between transactions. It happens by itself before and after each stage, and when the ledger is sealed.
func FlushDeferredROTTLBumps[S Scope](scope S) error { return bumpsOf(scope).FlushAllBumps() }

type bumpHolder interface {
	FlushBumps(ttlKeys [][]byte) error
	FlushAllBumps() error
}

func bumpsOf[S Scope](scope S) bumpHolder {
	if cluster, ok := any(scope).(*txn.Cluster); ok {
		return (*overlay.Cluster)(cluster)
	}
	return (*overlay.Ledger)(any(scope).(*txn.Ledger))
}
