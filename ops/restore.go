package ops

import (
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

// RestoreFootprint makes each expired or archived entry of the read-write footprint live for the minimum persistent
// TTL. It skips entries that are live or absent.
func RestoreFootprint(tx *txn.Tx, rules Rules, in Input) (Result[xdr.RestoreFootprintResultCode], error) {
	type result = Result[xdr.RestoreFootprintResultCode]
	if rules == (Rules{}) {
		return result{}, errNoRules
	}
	if restoreIsMalformed(in.Resources) {
		return result{Code: xdr.RestoreFootprintResultCodeRestoreFootprintMalformed}, nil
	}
	keys, err := encodeDistinct(in.Resources.Footprint.ReadWrite)
	if err != nil {
		return result{}, err
	}

	// Nothing is written until every check has passed.
	bill := bill{prices: rules.prices}
	due, size := keys[:0], 0
	for _, key := range keys {
		entry, err := dueForRestore(tx, rules, key)
		if err != nil {
			return result{}, err
		}
		if entry == nil {
			continue
		}
		size += len(entry)
		if !rules.fitsBytes(size, in.Resources.DiskReadBytes) || !rules.fitsEntry(key.ordered, entry) || !rules.fitsBytes(size, in.Resources.WriteBytes) {
			return result{Code: xdr.RestoreFootprintResultCodeRestoreFootprintResourceLimitExceeded}, nil
		}
		if err := bill.add(key.ordered, entry, rules.minPersistentTTL); err != nil {
			return result{}, err
		}
		due = append(due, key)
	}
	if rules.prices != nil && bill.total() > in.RefundableFee {
		return result{Code: xdr.RestoreFootprintResultCodeRestoreFootprintInsufficientRefundableFee}, nil
	}

	liveUntil := rules.ledgersAhead(tx.Sequence(), rules.minPersistentTTL-1)
	for _, key := range due {
		if _, err := (*overlay.Tx)(tx).Restore(key.ordered, key.raw, liveUntil); err != nil {
			return result{}, err
		}
	}
	return result{Rent: bill.total()}, nil
}

func restoreIsMalformed(resources *xdr.SorobanResources) bool {
	return resources == nil || len(resources.Footprint.ReadOnly) > 0 ||
		slices.ContainsFunc(resources.Footprint.ReadWrite, func(key xdr.LedgerKey) bool { return !isRestorable(key) })
}

func isRestorable(key xdr.LedgerKey) bool {
	return IsTTLEntry(key) && (key.ContractData == nil || key.ContractData.Durability != xdr.ContractDataDurabilityTemporary)
}

// dueForRestore returns the entry to restore, or nil if it is skipped.
func dueForRestore(tx *txn.Tx, rules Rules, key encodedKey) ([]byte, error) {
	switch ttl, found, err := ttlstore.GetTTL(tx, key.hash); {
	case err != nil:
		return nil, err
	case !found:
		return (*overlay.Tx)(tx).GetArchived(key.ordered)
	case uint32(ttl.LiveUntilLedgerSeq) < tx.Sequence():
		return entryOfTTL(tx, rules, key)
	default:
		return nil, nil
	}
}
