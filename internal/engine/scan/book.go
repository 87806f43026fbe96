package scan

import (
	"fmt"
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// Book yields a pair's offers from the best, through the index. open gives a state for the terms that start with book.
func Book(open func(book []byte) State, selling, buying xdr.Asset) iter.Seq2[xdr.LedgerEntry, error] {
	book, err := index.Book(selling, buying)
	if err != nil {
		return Failed[xdr.LedgerEntry](err)
	}
	terms := Range{Spaces: []kv.Space{kv.Index}, Prefixes: [][]byte{book}}
	return Each(func() State { return open(book) }, terms, func(state State, term Record) (xdr.LedgerEntry, error) {
		return offerOf(state, term.Key)
	})
}

func offerOf(state State, term []byte) (offer xdr.LedgerEntry, err error) {
	raw, err := listedEntry(state, index.Offers, index.OfferKey(term))
	if err == nil {
		err = rawxdr.Decode(raw, &offer)
	}
	return offer, err
}

// listedEntry returns the entry that a term names.
func listedEntry(state State, in index.Kind, key []byte) ([]byte, error) {
	entry, err := state.Get(key)
	if entry == nil && err == nil {
		err = fault.New(fault.ErrPebbleDamaged, "the index %s is damaged: it lists %s, which does not exist", in, ledgerkey.Describe(key))
	}
	return entry, err
}

// Failed yields only an error.
func Failed[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		yield(none, err)
	}
}

// UnindexedBook is Book for a state that has no index, and that does not change. It reads every offer.
func UnindexedBook(open func() State, selling, buying xdr.Asset) iter.Seq2[xdr.LedgerEntry, error] {
	book, err := index.Book(selling, buying)
	if err != nil {
		return Failed[xdr.LedgerEntry](err)
	}
	return func(yield func(xdr.LedgerEntry, error) bool) {
		state := open()
		defer state.Close()
		wanted := termSearch{kind: index.Offers, sources: index.Offers.Sources(), from: book, end: kv.PrefixEnd(book)}
		for terms, err := range wanted.batches(open) {
			if err != nil {
				yield(xdr.LedgerEntry{}, fmt.Errorf("reading every offer: %w", err))
				return
			}
			for _, term := range terms {
				offer, err := entered(state, func() (xdr.LedgerEntry, error) { return offerOf(state, term) })
				if !yield(offer, err) || err != nil {
					return
				}
			}
		}
	}
}

func entered[T any](state State, read func() (T, error)) (none T, err error) {
	if err := state.Enter(); err != nil {
		return none, err
	}
	defer state.Leave()
	return read()
}
