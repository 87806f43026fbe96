package txn

import (
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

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
