package ops

import (
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

// ExtendFootprintTTL makes each live entry of the read-only footprint last at least op.ExtendTo ledgers beyond the open
// one. It skips entries that are absent, expired or that far ahead already.
//
// Under NetworkRules from protocol 23 each extension is a deferred bump: the changes show it, but later transactions
// see it only once it is flushed. See package ttlstore.
func ExtendFootprintTTL(tx *txn.Tx, rules Rules, op xdr.ExtendFootprintTtlOp, in Input) (Result[xdr.ExtendFootprintTtlResultCode], error) {
	type result = Result[xdr.ExtendFootprintTtlResultCode]
	if rules == (Rules{}) {
		return result{}, errNoRules
	}
	if extendIsMalformed(rules, uint32(op.ExtendTo), in.Resources) {
		return result{Code: xdr.ExtendFootprintTtlResultCodeExtendFootprintTtlMalformed}, nil
	}
	keys, err := encodeDistinct(in.Resources.Footprint.ReadOnly)
	if err != nil {
		return result{}, err
	}

	// Nothing is written until every check has passed.
	liveUntil := rules.ledgersAhead(tx.Sequence(), uint32(op.ExtendTo))
	bill := bill{prices: rules.prices}
	due, readBytes := keys[:0], 0
	for _, key := range keys {
		entry, ledgers, err := dueForExtension(tx, rules, key, liveUntil)
		if err != nil {
			return result{}, err
		}
		if entry == nil {
			continue
		}
		readBytes += len(entry)
		if !rules.fitsEntry(key.ordered, entry) || !rules.parallel && !rules.fitsBytes(readBytes, in.Resources.DiskReadBytes) {
			return result{Code: xdr.ExtendFootprintTtlResultCodeExtendFootprintTtlResourceLimitExceeded}, nil
		}
		if err := bill.add(key.ordered, entry, ledgers); err != nil {
			return result{}, err
		}
		due = append(due, key)
	}
	if rules.prices != nil && bill.total() > in.RefundableFee {
		return result{Code: xdr.ExtendFootprintTtlResultCodeExtendFootprintTtlInsufficientRefundableFee}, nil
	}

	extend := ttlstore.ExtendTTL
	if rules.parallel {
		extend = ttlstore.RecordROTTLBumpForMeta
	}
	for _, key := range due {
		if err := extend(tx, key.hash, liveUntil); err != nil {
			return result{}, err
		}
	}
	return result{Rent: bill.total()}, nil
}

func extendIsMalformed(rules Rules, extendTo uint32, resources *xdr.SorobanResources) bool {
	return extendTo == 0 && rules.lenient || extendTo > rules.MaxExtendTo() ||
		resources == nil || len(resources.Footprint.ReadWrite) > 0 ||
		slices.ContainsFunc(resources.Footprint.ReadOnly, func(key xdr.LedgerKey) bool { return !IsTTLEntry(key) })
}

// dueForExtension returns the entry and the ledgers that it gains, or nil if it is skipped.
func dueForExtension(tx *txn.Tx, rules Rules, key encodedKey, liveUntil uint32) (entry []byte, ledgers uint32, err error) {
	ttl, found, err := ttlstore.GetTTL(tx, key.hash)
	now := uint32(ttl.LiveUntilLedgerSeq)
	if !found || now < tx.Sequence() || now >= liveUntil {
		return nil, 0, err
	}
	entry, err = entryOfTTL(tx, rules, key)
	return entry, liveUntil - now, err
}

// entryOfTTL reads the entry of a TTL that exists.
func entryOfTTL(tx *txn.Tx, rules Rules, key encodedKey) ([]byte, error) {
	entry, err := (*overlay.Tx)(tx).Get(key.ordered)
	if entry == nil && err == nil && !rules.lenient {
		err = fault.New(fault.ErrCorrupt, "ledger %d: TTL %x exists but its entry, %s, does not; delete a TTL together with its entry",
			tx.Sequence(), key.hash, ledgerkey.Describe(key.ordered))
	}
	return entry, err
}
