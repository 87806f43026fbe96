package store

import (
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A Filter picks entries by type, account, contract, asset, signer, sponsor or claimant. The zero value picks all.
type Filter = txn.Filter

// Scan yields the entries of both lists in key order, each with its status and TTL. An error ends the iteration.
// An entry that the SDK's types cannot hold gives ErrUnsupported: ScanRawItems reads it.
func (s *Snapshot) Scan(f Filter) iter.Seq2[Item, error] {
	return scan.Items(s.source(), scan.Filter(f), func(item scan.Item) (Item, error) { return decodeItem(item, "Snapshot.ScanRawItems") })
}

// ScanRawItems is Scan without decoding. An item's bytes are valid until the next item.
func (s *Snapshot) ScanRawItems(f Filter) iter.Seq2[RawItem, error] {
	return scan.Items(s.source(), scan.Filter(f), func(item scan.Item) (RawItem, error) { return rawItem(item), nil })
}

// ScanRaw yields the XDR of the live list's entries in key order. The bytes are valid until the next entry.
// An error ends the iteration.
func (s *Snapshot) ScanRaw(f Filter) iter.Seq2[xdr.LedgerEntryView, error] {
	return scan.Entries(s.source(), scan.Filter(f))
}

func (s *Snapshot) state() scan.State {
	if s.later != nil {
		return snapshotState{s.later.NewSeeker(s.Sequence()), s}
	}
	return snapshotState{s.version.View.NewSeeker(), s}
}

// A snapshotState is a snapshot as one scan reads it. The seeker gives it First and Close.
type snapshotState struct {
	scan.Seeker
	snapshot *Snapshot
}

func (s snapshotState) Enter() error                   { return s.snapshot.enter() }
func (s snapshotState) Leave()                         { s.snapshot.leave() }
func (s snapshotState) Get(key []byte) ([]byte, error) { return s.snapshot.readLive(key) }
func (s snapshotState) Sequence() uint32               { return s.snapshot.Sequence() }

// OrderBook yields the offers that sell one asset for another, from the best. The order is stellar-core's: by price as
// a 64-bit float, and then by offer ID. Without [IndexOffers] it first reads every offer. An error ends the iteration.
func (s *Snapshot) OrderBook(selling, buying xdr.Asset) iter.Seq2[xdr.LedgerEntry, error] {
	return scan.Decoded(s.ScanBook(BookFilter{Selling: selling, Buying: buying}))
}

// A BookFilter picks a part of an order book.
type BookFilter struct {
	Selling, Buying xdr.Asset
	// After starts the scan behind the price and ID of an offer, such as the last one of the page before.
	After *xdr.OfferEntry
	// Passed is as in [Filter]. It hears of each offer that is read for want of the index.
	Passed func(xdr.LedgerEntryView) error
}

// ScanBook is [Snapshot.OrderBook] in pages, and without decoding. The bytes are the caller's.
func (s *Snapshot) ScanBook(f BookFilter) iter.Seq2[xdr.LedgerEntryView, error] {
	if !s.version.Indexes.Whole().Has(index.Offers) {
		return scan.UnindexedBook(s.state, scan.BookFilter(f))
	}
	return scan.Book(func(book []byte) scan.State {
		present := s.version.View.NewSeeker()
		return &bookState{snapshotState: snapshotState{present, s}, present: present, book: book}
	}, scan.BookFilter(f))
}

// An ExpiryFilter picks contract data and code by the last ledger of their TTL.
type ExpiryFilter struct {
	// From and Until are the least and the greatest last ledger to return.
	From, Until uint32
	// After leaves out those entries of ledger From whose key's hash is not above it. To go on behind an item, set From
	// to its LiveUntil, and After to the SHA-256 of its key's XDR.
	After *xdr.Hash
	// Passed is as in [Filter]. It hears of each entry that is read for want of the index.
	Passed func(xdr.LedgerEntryView) error
}

// ScanByExpiry yields contract data and code of the live list, the soonest to expire first, and those of one ledger by
// the hash of their key. The bytes are the caller's. An error ends the iteration.
//
// Without [IndexExpiry] it reads all contract data, code and TTLs, once for every 32,768 items.
func (s *Snapshot) ScanByExpiry(f ExpiryFilter) iter.Seq2[RawItem, error] {
	return scan.ByExpiry(s.source(), scan.ExpiryFilter(f), rawItem)
}

// source has the indexes that the snapshot's manifest names. That of a past ledger names none, as terms have no history.
func (s *Snapshot) source() scan.Source {
	return scan.Source{Open: s.state, Indexes: s.version.Indexes.Whole(), Passphrase: s.Passphrase()}
}

// A bookState is a snapshot as one scan of an order book reads it.
type bookState struct {
	snapshotState
	present *kv.Seeker
	book    []byte // nil once best is read
	best    index.BestOffer
}

func (s *bookState) First(from, end []byte) (key, value []byte, err error) {
	if s.book != nil {
		if s.best, err = index.ReadBestOffer(s.snapshot.version.View, s.book); err != nil {
			return nil, nil, err
		}
		s.book = nil
	}
	return s.best.First(s.present, from, end)
}
