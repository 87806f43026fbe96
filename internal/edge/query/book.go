package query

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/lowest"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// assetsOfOffer is where an offer's XDR has its two assets: after its ledger, its type, its seller and its ID.
const assetsOfOffer = 4 + 4 + 36 + 8

func (l Local) book(ctx context.Context, q Query, send func(Answer) error) error {
	list := l.newListing(ctx, q, send)
	filter := store.BookFilter{Selling: q.Selling, Buying: q.Buying, Passed: list.passed}
	if c := q.Cursor; c != nil {
		filter.After = new(offerAt(c))
	}
	// Without the index, no offer is known to be the best until all are read. At a deadline the best so far must do.
	best := lowest.New(MaxRows, func(a, b xdr.LedgerEntryView) int { return compareOffers(q.offerPlace(a), q.offerPlace(b)) })
	if !q.Deadline.IsZero() {
		pair, err := rawxdr.Append(nil, &q.Selling)
		if err == nil {
			pair, err = rawxdr.Append(pair, &q.Buying)
		}
		if err != nil {
			return err
		}
		filter.Passed = func(entry xdr.LedgerEntryView) error {
			if bytes.HasPrefix(entry[assetsOfOffer:], pair) && (filter.After == nil || compareOffers(q.offerPlace(entry), *filter.After) > 0) {
				best.Add(bytes.Clone(entry))
			}
			if time.Now().After(q.Deadline) {
				return errDeadline
			}
			return list.passed(entry)
		}
	}
	err := each(ctx, asItems(l.Snapshot.ScanBook(filter)), list.take)
	if errors.Is(err, errDeadline) && len(list.page.Rows) == 0 {
		list.page.Partial, err = true, nil
		for _, entry := range best.Sorted() {
			if err == nil {
				err = list.take(store.RawItem{Entry: entry, Status: store.Live})
			}
		}
	}
	return list.end(err)
}

// offerAt returns the price and the ID in a book's cursor.
func offerAt(c Cursor) xdr.OfferEntry {
	price := xdr.Price{N: xdr.Int32(binary.BigEndian.Uint32(c)), D: xdr.Int32(binary.BigEndian.Uint32(c[priceSize/2:]))}
	return xdr.OfferEntry{Price: price, OfferId: xdr.Int64(binary.BigEndian.Uint64(c[priceSize:]))}
}

func (q Query) offerPlace(entry xdr.LedgerEntryView) xdr.OfferEntry {
	return offerAt(q.cursorAfter(nil, store.RawItem{Entry: entry}))
}

func compareOffers(a, b xdr.OfferEntry) int {
	return cmp.Or(cmp.Compare(float64(a.Price.N)/float64(a.Price.D), float64(b.Price.N)/float64(b.Price.D)), cmp.Compare(a.OfferId, b.OfferId))
}

// DescribeOffer gives the price and the amount in a row of an order book, as decimals.
func DescribeOffer(row Row) (price, amount string) {
	var d describer // Describe reports a malformed row
	offer := entryType.At(row.Entry).Field("Data", "Offer")
	return d.price(offer.Field("Price")), d.amount(offer.Field("Amount"))
}
