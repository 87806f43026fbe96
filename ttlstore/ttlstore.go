// Package ttlstore holds the rules for TTL entries, which say through which ledger contract data and code stay live.
// A TTL is named by the hash of its entry's key: see ops.ComputeLedgerKeyHash.
//
// Every write goes to the transaction's batch: the TTL, its last-modified ledger and any deferred bump. So a rollback,
// of a transaction or a savepoint, undoes them all, and the change records too. Errors are those of package txn.
package ttlstore

import (
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/txn"
)

// GetTTL returns a TTL as the transaction sees it, which leaves out deferred bumps.
func GetTTL(tx *txn.Tx, keyHash xdr.Hash) (ttl xdr.TtlEntry, found bool, err error) {
	raw, err := (*overlay.Tx)(tx).Get(ledgerkey.TTL(keyHash))
	return decode(keyHash, raw), raw != nil, err
}

// IsEntryLive reports whether there is a TTL that reaches the open ledger.
func IsEntryLive(tx *txn.Tx, keyHash xdr.Hash) (bool, error) {
	ttl, found, err := GetTTL(tx, keyHash)
	return found && uint32(ttl.LiveUntilLedgerSeq) >= tx.Sequence(), err
}

// CreateTTL adds a TTL. It is an error if there is one already.
func CreateTTL(tx *txn.Tx, ttl xdr.TtlEntry) error {
	_, found, err := GetTTL(tx, ttl.KeyHash)
	if err != nil {
		return err
	}
	if found {
		return fmt.Errorf("ledger %d: TTL %x exists already; update or extend it", tx.Sequence(), ttl.KeyHash)
	}
	return (*overlay.Tx)(tx).Put(encode(tx, ttl))
}

// UpdateTTL sets a TTL, higher or lower. An equal value leaves no record in the changes or the bucket.
// It is an error if there is no such TTL.
func UpdateTTL(tx *txn.Tx, ttl xdr.TtlEntry) error {
	if differs, err := differs(tx, ttl); !differs {
		return err
	}
	return (*overlay.Tx)(tx).Put(encode(tx, ttl))
}

// UpdateTTLNoDelta is UpdateTTL without a record in the transaction's changes. The bucket gets the new value, a later
// change in the transaction starts from it, and a rollback still undoes it.
func UpdateTTLNoDelta(tx *txn.Tx, ttl xdr.TtlEntry) error {
	if differs, err := differs(tx, ttl); !differs {
		return err
	}
	return (*overlay.Tx)(tx).PutSilently(encode(tx, ttl))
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
	if raises, err := raises(tx, keyHash, liveUntil); !raises {
		return err
	}
	key, entry := encode(tx, xdr.TtlEntry{KeyHash: keyHash, LiveUntilLedgerSeq: xdr.Uint32(liveUntil)})
	if (*overlay.Tx)(tx).ReadsOnly(key) {
		return (*overlay.Tx)(tx).Bump(key, liveUntil, true)
	}
	return (*overlay.Tx)(tx).Put(key, entry)
}

// DeleteTTL removes a TTL, if there is one, together with any deferred bump of it.
func DeleteTTL(tx *txn.Tx, keyHash xdr.Hash) error {
	return (*overlay.Tx)(tx).Delete(ledgerkey.TTL(keyHash))
}

func differs(tx *txn.Tx, ttl xdr.TtlEntry) (bool, error) {
	now, found, err := GetTTL(tx, ttl.KeyHash)
	if !found && err == nil {
		err = fmt.Errorf("ledger %d: there is no TTL %x to update; create it first", tx.Sequence(), ttl.KeyHash)
	}
	return found && now != ttl, err
}

func raises(tx *txn.Tx, keyHash xdr.Hash, liveUntil uint32) (bool, error) {
	now, found, err := GetTTL(tx, keyHash)
	return found && liveUntil > uint32(now.LiveUntilLedgerSeq), err
}

func encode(tx *txn.Tx, ttl xdr.TtlEntry) (key, entry []byte) {
	return ledgerkey.TTL(ttl.KeyHash), rawxdr.NewTTL(ttl.KeyHash, uint32(ttl.LiveUntilLedgerSeq), tx.Sequence())
}

func decode(keyHash xdr.Hash, raw []byte) xdr.TtlEntry {
	if raw == nil {
		return xdr.TtlEntry{}
	}
	return xdr.TtlEntry{KeyHash: keyHash, LiveUntilLedgerSeq: xdr.Uint32(rawxdr.LiveUntil(raw))}
}
