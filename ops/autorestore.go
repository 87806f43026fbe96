package ops

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
	"github.com/ledgerstore/ledgerstore/txn"
)

// AutoRestore prepares a transaction's footprint for a contract's call, as stellar-core does from protocol 23 (CAP-66).
// Each expired or archived entry that data marks in archivedSorobanEntries is written again, and lives for the minimum
// persistent TTL. Call it in the transaction or savepoint of the contract's call, so that they fail together.
//
// The operation fails if the footprint has such an entry that is not marked, if an entry is too large, or if the classic
// and the restored entries exceed the declared bytes to read from disk.
//
// The result's Rent is that of the restored entries as they are now. The host charges once, for the entries as the call
// leaves them, and [WriteRent] gives that whole sum. So no refundable fee is checked here.
//
// A mark that names no persistent entry of the read-write footprint is an error. The network's rules before protocol 23
// give store.ErrUnsupported.
func AutoRestore(tx *txn.Tx, rules Rules, data xdr.SorobanTransactionData) (Result[xdr.InvokeHostFunctionResultCode], error) {
	type result = Result[xdr.InvokeHostFunctionResultCode]
	if rules == (Rules{}) {
		return result{}, errNoRules
	}
	if !rules.parallel && !rules.lenient {
		return result{}, fault.New(fault.ErrUnsupported, "automatic restoration exists from protocol %d", protocol.HotArchive)
	}
	footprint := data.Resources.Footprint
	keys, err := encodeDistinct(slices.Concat(footprint.ReadOnly, footprint.ReadWrite))
	if err != nil {
		return result{}, err
	}
	marked, err := markedKeys(data)
	if err != nil {
		return result{}, err
	}

	// Nothing is written until every check has passed.
	raw, bill := (*overlay.Tx)(tx), bill{prices: rules.prices}
	due, entries, readBytes := keys[:0], [][]byte(nil), 0
	for _, key := range keys {
		item, err := raw.Lookup(key.ordered)
		if err != nil {
			return result{}, err
		}
		isClassic := !ledgerkey.HasTTL(key.ordered)
		lapsed := item.Status == scan.Expired || item.Status == scan.Archived
		switch {
		case lapsed && ledgerkey.IsTemporary(key.ordered):
			continue
		case lapsed && !marked[key.hash]:
			return result{Code: xdr.InvokeHostFunctionResultCodeInvokeHostFunctionEntryArchived}, nil
		case lapsed:
			if err := bill.add(key.ordered, item.Entry, rules.minPersistentTTL); err != nil {
				return result{}, err
			}
			due, entries = append(due, key), append(entries, bytes.Clone(item.Entry))
		}
		if lapsed || isClassic {
			readBytes += len(item.Entry)
		}
		if !isClassic && !rules.fitsEntry(key.ordered, item.Entry) || !rules.fitsBytes(readBytes, data.Resources.DiskReadBytes) {
			return result{Code: xdr.InvokeHostFunctionResultCodeInvokeHostFunctionResourceLimitExceeded}, nil
		}
	}

	liveUntil := rules.ledgersAhead(tx.Sequence(), rules.minPersistentTTL-1)
	for i, key := range due {
		if _, err := raw.Restore(key.ordered, key.raw, liveUntil); err != nil {
			return result{}, err
		}
		// The host writes back every read-write entry, even one that had only expired and that the call leaves alone.
		if err := raw.Put(key.ordered, entries[i]); err != nil {
			return result{}, err
		}
	}
	return result{Rent: bill.total()}, nil
}

// markedKeys returns the hashes of the keys that a transaction asks to restore.
func markedKeys(data xdr.SorobanTransactionData) (map[xdr.Hash]bool, error) {
	if data.Ext.ResourceExt == nil {
		return nil, nil
	}
	marked, writable := map[xdr.Hash]bool{}, data.Resources.Footprint.ReadWrite
	for _, place := range data.Ext.ResourceExt.ArchivedSorobanEntries {
		if int(place) >= len(writable) || !isRestorable(writable[place]) {
			return nil, fmt.Errorf("archivedSorobanEntries has %d, which is not the place of contract code or persistent data among the %d read-write keys", place, len(writable))
		}
		hash, err := ComputeLedgerKeyHash(writable[place])
		if err != nil {
			return nil, err
		}
		marked[hash] = true
	}
	return marked, nil
}
