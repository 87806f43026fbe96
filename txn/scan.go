package txn

import (
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// A Filter picks entries. The zero value picks all. Each choice is a range of keys, so a scan reads only what it returns.
type Filter struct {
	// Types, unless empty, are the types to return.
	Types []xdr.LedgerEntryType
	// Account picks an account with its trust lines, offers and data entries.
	Account *xdr.AccountId
	// Contract picks a contract's data, its instance included. It cannot be combined with Account.
	Contract *xdr.ContractId
	// After starts the scan behind a key, such as the last one of the page before.
	After *xdr.LedgerKey
}

// Scan yields the entries of live state and of the hot archive in key order, each with its status and TTL. It sees what
// Get sees: the transaction's own writes, those of its savepoints, and those of the ledger's earlier transactions.
//
// The loop may write, run savepoints and start other scans. Each step yields the first entry after the last one, as the
// transaction sees it at that moment. So an entry that the loop puts further ahead is yielded, one that it deletes there
// is not, and no key is yielded twice. A loop that always adds a key further ahead never ends.
//
// An error ends the iteration. A cluster's transaction cannot scan, and gets store.ErrOutsideFootprint.
func (t *Tx) Scan(f Filter) iter.Seq2[Item, error] {
	return scan.Items(t.raw().State, scan.Filter(f), func(item scan.Item) (Item, error) {
		entry, err := item.Decode("Tx.ScanRawItems")
		return Item{Entry: entry, Status: Status(item.Status), LiveUntil: item.LiveUntil}, err
	})
}

// ScanRawItems is Scan without decoding. An item's bytes are valid until the next item.
func (t *Tx) ScanRawItems(f Filter) iter.Seq2[RawItem, error] {
	return scan.Items(t.raw().State, scan.Filter(f), func(item scan.Item) (RawItem, error) {
		return RawItem{Entry: item.Entry, Status: Status(item.Status), LiveUntil: item.LiveUntil}, nil
	})
}

// ScanRaw is Scan over live state alone. It yields each entry's XDR, which is valid until the next entry, and reads no TTLs.
func (t *Tx) ScanRaw(f Filter) iter.Seq2[xdr.LedgerEntryView, error] {
	return scan.Entries(t.raw().State, scan.Filter(f))
}
