package scan

import (
	"iter"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// A BookFilter is store.BookFilter, which describes the fields and converts to it.
type BookFilter struct {
	Selling, Buying xdr.Asset
	After           *xdr.OfferEntry
	Passed          func(xdr.LedgerEntryView) error
}

// terms returns the bytes that start the book's terms, and the least term that the filter picks.
func (f BookFilter) terms() (book, from []byte, err error) {
	if book, err = index.Book(f.Selling, f.Buying); err != nil || f.After == nil {
		return book, book, err
	}
	return book, kv.PrefixEnd(index.AppendRank(slices.Clip(book), int64(f.After.Price.N), int64(f.After.Price.D), int64(f.After.OfferId))), nil
}

// Book yields the XDR of a pair's offers from the best, through the index. open gives a state for one book's terms.
func Book(open func(book []byte) State, f BookFilter) iter.Seq2[xdr.LedgerEntryView, error] {
	book, from, err := f.terms()
	if err != nil {
		return failed[xdr.LedgerEntryView](err)
	}
	terms := Range{Spaces: []kv.Space{kv.Index}, Prefixes: [][]byte{book}, From: from}
	return Each(func() State { return open(book) }, terms, func(state State, term Record) (xdr.LedgerEntryView, error) {
		return listedEntry(state, index.Offers, index.OfferKey(term.Key))
	})
}

// UnindexedBook is Book for a state that has no index, and that does not change. It reads every offer.
func UnindexedBook(open func() State, f BookFilter) iter.Seq2[xdr.LedgerEntryView, error] {
	book, from, err := f.terms()
	if err != nil {
		return failed[xdr.LedgerEntryView](err)
	}
	wanted := termSearch{kind: index.Offers, sources: index.Offers.Sources(), from: from, end: kv.PrefixEnd(book), passed: f.Passed}
	return func(yield func(xdr.LedgerEntryView, error) bool) {
		state := open()
		defer state.Close()
		for term, err := range searched(open, wanted, func(terms [][]byte) ([][]byte, error) { return terms, nil }) {
			var offer []byte
			if err == nil {
				offer, err = enterAndGet(state, index.Offers, index.OfferKey(term))
			}
			if !yield(offer, err) || err != nil {
				return
			}
		}
	}
}

// Decoded yields a book's offers as the SDK's type.
func Decoded(offers iter.Seq2[xdr.LedgerEntryView, error]) iter.Seq2[xdr.LedgerEntry, error] {
	return func(yield func(xdr.LedgerEntry, error) bool) {
		for raw, err := range offers {
			offer, _, err := rawxdr.Entry(raw, err)
			if !yield(offer, err) || err != nil {
				return
			}
		}
	}
}

// listedEntry returns the entry that a term names.
func listedEntry(state State, in index.Kind, key []byte) ([]byte, error) {
	entry, err := state.Get(key)
	if entry == nil && err == nil {
		err = fault.New(fault.ErrPebbleDamaged, "the index %s is damaged: it lists %s, which does not exist", in, ledgerkey.Describe(key))
	}
	return entry, err
}

// failed yields only an error.
func failed[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		yield(none, err)
	}
}

// enterAndGet is listedEntry for a state that no scan has entered.
func enterAndGet(state State, in index.Kind, key []byte) ([]byte, error) {
	if err := state.Enter(); err != nil {
		return nil, err
	}
	defer state.Leave()
	return listedEntry(state, in, key)
}
