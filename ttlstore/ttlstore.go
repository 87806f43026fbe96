// Package ttlstore reads and writes TTL entries, which say through which ledger contract data and code stay live.
// A TTL is named by the hash of its entry's key: see ops.ComputeLedgerKeyHash.
//
// A bump is a raise of a TTL by a transaction that only reads the entry. It is deferred: no read sees it until it is
// flushed, so that transactions which read the same entry can run in parallel.
//
// Every write goes to the transaction's batch: the TTL, its last-modified ledger and any deferred bump. So a rollback,
// of a transaction or a savepoint, undoes them all, and the change records too. Errors are those of package txn.
//
// A follower learns of a ledger only through its change records. store.Sealed.Meta adds what a transaction's
// own records cannot express.
package ttlstore

// The rules themselves are all in internal/engine/overlay/ttl.go, under the same names. They lie below this package
// because stages and sealing apply them too.

import (
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/txn"
)

func raw(tx *txn.Tx) *overlay.Tx { return (*overlay.Tx)(tx) }

// GetTTL returns a TTL as the transaction sees it, which leaves out deferred bumps.
func GetTTL(tx *txn.Tx, keyHash xdr.Hash) (ttl xdr.TtlEntry, found bool, err error) {
	liveUntil, found, err := raw(tx).GetTTL(keyHash)
	return ttlEntry(keyHash, liveUntil, found), found, err
}

// IsEntryLive reports whether there is a TTL that reaches the open ledger.
func IsEntryLive(tx *txn.Tx, keyHash xdr.Hash) (bool, error) { return raw(tx).IsEntryLive(keyHash) }

// CreateTTL adds a TTL. It is an error if there is one already.
func CreateTTL(tx *txn.Tx, ttl xdr.TtlEntry) error {
	return raw(tx).CreateTTL(ttl.KeyHash, uint32(ttl.LiveUntilLedgerSeq))
}

// UpdateTTL sets a TTL, higher or lower. An equal value leaves no record in the changes or the bucket.
// It is an error if there is no such TTL.
//
// Flush the TTL's deferred bump before you lower it, as Cluster.Update does by itself. Otherwise the bump raises it again
// when it is flushed.
func UpdateTTL(tx *txn.Tx, ttl xdr.TtlEntry) error {
	return raw(tx).UpdateTTL(ttl.KeyHash, uint32(ttl.LiveUntilLedgerSeq))
}

// UpdateTTLNoDelta is UpdateTTL without a record in the transaction's changes. The bucket gets the new value, a later
// change in the transaction starts from it, and a rollback still undoes it.
//
// Followers learn of it from store.Sealed.Meta.
func UpdateTTLNoDelta(tx *txn.Tx, ttl xdr.TtlEntry) error {
	return raw(tx).UpdateTTLNoDelta(ttl.KeyHash, uint32(ttl.LiveUntilLedgerSeq))
}

// GetTTLMut lets edit change a TTL's liveUntil, then writes it as UpdateTTL does. If there is none, edit is not called.
func GetTTLMut(tx *txn.Tx, keyHash xdr.Hash, edit func(*xdr.TtlEntry)) (found bool, err error) {
	ttl, found, err := GetTTL(tx, keyHash)
	if !found {
		return false, err
	}
	if edit(&ttl); ttl.KeyHash != keyHash {
		return true, fmt.Errorf("ledger %d: TTL %x cannot change its key hash", tx.Sequence(), keyHash)
	}
	return true, UpdateTTL(tx, ttl)
}

// ExtendTTL raises a TTL, and does nothing if it is missing or that high already. For a key that a cluster's
// transaction has declared read-only it is RecordROTTLBumpForMeta, as on the network.
func ExtendTTL(tx *txn.Tx, keyHash xdr.Hash, liveUntil uint32) error {
	return raw(tx).ExtendTTL(keyHash, liveUntil)
}

// DeleteTTL removes a TTL, if there is one, together with any deferred bump of it.
func DeleteTTL(tx *txn.Tx, keyHash xdr.Hash) error { return raw(tx).DeleteTTL(keyHash) }

func ttlEntry(keyHash xdr.Hash, liveUntil uint32, found bool) xdr.TtlEntry {
	if !found {
		return xdr.TtlEntry{}
	}
	return xdr.TtlEntry{KeyHash: keyHash, LiveUntilLedgerSeq: xdr.Uint32(liveUntil)}
}
