package store

import (
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// OrderBook yields the offers that sell one asset for another, from the best. The order is stellar-core's: by price as
// a 64-bit float, and then by offer ID. Without [IndexOffers] it first reads every offer. An error ends the iteration.
func (s *Snapshot) OrderBook(selling, buying xdr.Asset) iter.Seq2[xdr.LedgerEntry, error] {
	if !s.indexes().Has(index.Offers) {
		return scan.UnindexedBook(s.state, selling, buying)
	}
	return scan.Book(func(book []byte) scan.State {
		return &bookState{snapshotState: snapshotState{s.head.view.NewSeeker(), s}, book: book}
	}, selling, buying)
}

// indexes returns those that the snapshot can read.
func (s *Snapshot) indexes() index.Set { return s.head.Indexes.Whole() }

// A bookState is a snapshot as one scan of an order book reads it.
type bookState struct {
	snapshotState
	book  []byte // nil once front is read
	front index.Front
}

func (s *bookState) First(from, end []byte) (key, value []byte, err error) {
	if s.book != nil {
		if s.front, err = index.ReadFront(s.snapshot.head.view, s.book); err != nil {
			return nil, nil, err
		}
		s.book = nil
	}
	return s.front.First(s.Seeker, from, end)
}
