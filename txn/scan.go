package txn

import (
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// A Filter picks the entries that meet all its choices. The zero value picks all. Choices that no entry could meet
// are an error, and so is a type that the other choices rule out, such as offers with an Asset.
//
// Types, Account, Contract and After are ranges of keys, so a scan reads only what it returns. The same holds for each
// of the others in a snapshot that has its store.Index. Without that, and always in a transaction, the scan reads every
// entry of the types that could match.
type Filter struct {
	// Types, unless empty, are the types to return.
	Types []xdr.LedgerEntryType
	// Account picks an account with its trust lines, offers and data entries.
	Account *xdr.AccountId
	// Contract picks a contract's data, its instance included. It cannot be combined with Account.
	Contract *xdr.ContractId
	// After starts the scan behind a key, such as the last one of the page before.
	After *xdr.LedgerKey
	// AfterRaw is After as XDR, so it can be a key that is newer than the SDK's types. Set at most one of the two.
	AfterRaw xdr.LedgerKeyView

	// Asset picks what holds an asset: trust lines, claimable balances, pools, the balances in the asset's own contract,
	// and for lumens every account.
	Asset *xdr.Asset
	// Pool picks the trust lines that hold a liquidity pool's shares. No index serves it.
	Pool *xdr.PoolId
	// Signer picks the accounts for which a key can sign. That includes its own, unless the master weight is zero.
	Signer *xdr.SignerKey
	// Sponsor picks the entries whose reserve an account pays, and the accounts for one of whose signers it pays.
	Sponsor *xdr.AccountId
	// Claimant picks the claimable balances that name an account, whatever their conditions.
	Claimant *xdr.AccountId
	// Holders, unless empty, pick the token balances of these accounts and contracts: the entries that any contract keeps
	// under the storage key [Balance, address]. Without its index, the scan visits each contract but not all of its storage.
	Holders []xdr.ScAddress
	// Wasm picks the instances of the contracts that run this code. Without its index, the scan visits each contract.
	Wasm *xdr.Hash

	// Passed, unless nil, hears of each entry that the scan has read and does not return, so that a long search can
	// show progress or be stopped. The bytes last until it returns, and its error ends the scan.
	Passed func(xdr.LedgerEntryView) error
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
	return scan.Items(t.raw().Source(), scan.Filter(f), func(item scan.Item) (Item, error) {
		entry, err := item.Decode("Tx.ScanRawItems")
		return Item{Entry: entry, Status: Status(item.Status), LiveUntil: item.LiveUntil}, err
	})
}

// ScanRawItems is Scan without decoding. An item's bytes are valid until the next item.
func (t *Tx) ScanRawItems(f Filter) iter.Seq2[RawItem, error] {
	return scan.Items(t.raw().Source(), scan.Filter(f), func(item scan.Item) (RawItem, error) {
		return RawItem{Entry: item.Entry, Status: Status(item.Status), LiveUntil: item.LiveUntil}, nil
	})
}

// ScanRaw is Scan over live state alone. It yields each entry's XDR, which is valid until the next entry, and reads no TTLs.
func (t *Tx) ScanRaw(f Filter) iter.Seq2[xdr.LedgerEntryView, error] {
	return scan.Entries(t.raw().Source(), scan.Filter(f))
}

// OrderBook yields the offers that sell one asset for another, from the best. The order is stellar-core's: by price
// as a 64-bit float, and then by offer ID. It needs the index store.IndexOffers, and gives store.ErrNoIndex if the
// store lacked that when the ledger began.
//
// It sees what [Tx.Scan] sees, and its loop may write in the same way: each step yields the best offer that is worse
// than the last one was when it was yielded. So the loop can delete or reduce each offer as it crosses it. An offer
// whose price the loop raises comes again at its new place.
//
// An error ends the iteration. A cluster's transaction has no order book, and gets store.ErrOutsideFootprint.
func (t *Tx) OrderBook(selling, buying xdr.Asset) iter.Seq2[xdr.LedgerEntry, error] {
	return scan.Decoded(scan.Book(t.raw().BookState, scan.BookFilter{Selling: selling, Buying: buying}))
}
