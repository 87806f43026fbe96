package ttlstore

import (
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A LedgerStart is the TTLs as they were when a ledger began. Any goroutine may read it while that ledger is open.
type LedgerStart struct{ ledger *overlay.Ledger }

// CaptureTTLBucketListSnapshot returns a ledger's start, whenever it is called. It copies nothing, since an open
// ledger never writes to the committed state.
func CaptureTTLBucketListSnapshot(ledger *txn.Ledger) LedgerStart {
	return LedgerStart{(*overlay.Ledger)(ledger)}
}

// GetTTLAtLedgerStart returns a TTL as it was before any of the ledger's transactions.
// The network's transactions do not see this value: they see what GetTTL gives.
func GetTTLAtLedgerStart(start LedgerStart, keyHash xdr.Hash) (ttl xdr.TtlEntry, found bool, err error) {
	if start.ledger == nil {
		return ttl, false, errors.New("this LedgerStart did not come from CaptureTTLBucketListSnapshot")
	}
	liveUntil, found, err := start.ledger.GetTTLAtLedgerStart(keyHash)
	return ttlEntry(keyHash, liveUntil, found), found, err
}
