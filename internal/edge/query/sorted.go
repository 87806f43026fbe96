package query

// This file holds the two listings that are not in key order, and so have cursors of their own: what expires soonest,
// and an order book.

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
)

// A Book names an order book.
type Book struct{ Selling, Buying xdr.Asset }

const (
	soonestCursorSize = 4 + sha256.Size // the last ledger, and the key's hash
	bookCursorSize    = 4 + 4 + 8       // the price, and the offer's ID
)

// IsSorted reports whether the listing's cursor is a Place, and not a key.
func (l Listing) IsSorted() bool { return l.Book != nil || l.Expiry != nil && l.Expiry.Soonest }

// CursorAfter returns the cursor at which the listing goes on behind one of its rows.
func (l Listing) CursorAfter(row Row) []byte { return l.cursorAfter(row.Key, row.item()) }

func (l Listing) cursorAfter(key []byte, item store.RawItem) []byte {
	switch {
	case l.Book != nil:
		offer := entryType.At(item.Entry).Field("Data", "Offer")
		price, _ := offer.Field("Price").Raw() // a book lists only offers
		id, _ := offer.Field("OfferId").Raw()
		return slices.Concat(price, id)
	case l.IsSorted():
		keyHash := sha256.Sum256(key)
		return append(binary.BigEndian.AppendUint32(nil, item.LiveUntil), keyHash[:]...)
	default:
		return bytes.Clone(key)
	}
}

// continueAt makes the listing start behind a page's cursor.
func (l *Listing) continueAt(cursor []byte) {
	if l.IsSorted() {
		l.Place = cursor
	} else {
		l.AfterRaw = cursor
	}
}

// ParsePlace reads the cursor of a sorted listing, in base64.
func ParsePlace(text string) ([]byte, error) {
	place, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(toStandardBase64.Replace(text), "=\r\n"))
	if err != nil || len(place) == 0 {
		return nil, invalid("%s is not a cursor; give the one that the page before ended with", quote(text))
	}
	return place, nil
}

func (l Listing) checkPlace(size int) error {
	if l.AfterRaw != nil || l.Place != nil && len(l.Place) != size {
		return invalid("the cursor is from another kind of listing; give the one that the page before ended with")
	}
	return nil
}

// soonestItems yields the live entries that expire within the listing's time, the soonest first.
func soonestItems(snapshot *store.Snapshot, listing Listing) (iter.Seq2[store.RawItem, error], error) {
	if err := listing.checkPlace(soonestCursorSize); err != nil {
		return nil, err
	}
	now := snapshot.Sequence()
	filter := store.ExpiryFilter{From: now, Until: now + min(listing.Expiry.Within, math.MaxUint32-now), Passed: listing.Passed}
	if place := listing.Place; place != nil && binary.BigEndian.Uint32(place) >= now {
		filter.From, filter.After = binary.BigEndian.Uint32(place), new(xdr.Hash(place[4:]))
	}
	return snapshot.ScanByExpiry(filter), nil
}

func bookItems(snapshot *store.Snapshot, listing Listing) (iter.Seq2[store.RawItem, error], error) {
	if err := listing.checkPlace(bookCursorSize); err != nil {
		return nil, err
	}
	filter := store.BookFilter{Selling: listing.Book.Selling, Buying: listing.Book.Buying, Passed: listing.Passed}
	if place := listing.Place; place != nil {
		price := xdr.Price{N: xdr.Int32(binary.BigEndian.Uint32(place)), D: xdr.Int32(binary.BigEndian.Uint32(place[4:]))}
		filter.After = &xdr.OfferEntry{Price: price, OfferId: xdr.Int64(binary.BigEndian.Uint64(place[8:]))}
	}
	return func(yield func(store.RawItem, error) bool) {
		for offer, err := range snapshot.ScanBook(filter) {
			if !yield(store.RawItem{Entry: offer, Status: store.Live}, err) {
				return
			}
		}
	}, nil
}
