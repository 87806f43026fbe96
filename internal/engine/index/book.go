package index

// The index Offers files an offer under its pair, its price and its ID, so a pair's terms are its order book.
//
// The offers that leave a book are mostly its best ones, and Pebble steps over each deleted term until it has compacted
// them. So the index also stores a pointer to each book's best offer. Reading that offer then takes no search at all.

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

const (
	offerKeySize = 1 + 1 + 32 + 8
	// placeSize is the length of what follows the pair in a term: the price, the ID and the key.
	placeSize = 8 + 8 + offerKeySize
	// bestMark follows the index's tag in the key of a book's pointer. A term has a zero there, the first byte of an asset.
	bestMark = 0xff
)

func (r *reading) placeInBook() {
	body := r.body("Offer")
	price := body.Field("Price")
	subject := append(append(make([]byte, 0, 128), r.raw(body.Field("Selling"))...), r.raw(body.Field("Buying"))...)
	r.add(AppendRank(subject, r.int(price.Field("N")), r.int(price.Field("D")), r.int(body.Field("OfferId"))))
}

// AppendRank appends the bytes that put an offer of price n/d in its place in a book.
func AppendRank(book []byte, n, d, offerID int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(book, orderedPrice(n, d)), uint64(offerID)^1<<63)
}

// orderedPrice follows stellar-core's isBetterOffer, which compares prices as 64-bit floats and not as fractions.
// The bits of positive floats sort as the floats do. No valid offer has another price, so those go last.
func orderedPrice(n, d int64) uint64 {
	if n <= 0 || d <= 0 {
		return math.MaxUint64
	}
	return math.Float64bits(float64(n) / float64(d))
}

// Book returns the bytes that start the terms of a pair's offers.
func Book(selling, buying xdr.Asset) ([]byte, error) {
	book, err := rawxdr.Append(append(make([]byte, 0, 128), definitions[Offers].tag), &selling)
	if err == nil {
		book, err = rawxdr.Append(book, &buying)
	}
	if err != nil {
		return nil, fmt.Errorf("an asset of the pair is malformed: %w", err)
	}
	return book, nil
}

// OfferKey returns the ordered key in a term of Offers.
func OfferKey(term []byte) []byte { return term[len(term)-offerKeySize:] }

func bestKey(book []byte) []byte { return slices.Concat(book[:1], []byte{bestMark}, book[1:]) }

// A BestOffer is a book's first term in some view, with its space. It is nil if the book is empty.
type BestOffer []byte

// ReadBestOffer reads a book's pointer to its best offer.
func ReadBestOffer(view *kv.View, book []byte) (BestOffer, error) {
	return view.Get(append(append(make([]byte, 0, 1+len(book)+placeSize), byte(kv.Index)), book...), kv.Index, bestKey(book))
}

// First is the seeker's First for a range within the offer's book. It searches only if the range starts past the offer.
func (best BestOffer) First(terms *kv.Seeker, from, end []byte) (key, value []byte, err error) {
	switch {
	case best == nil || bytes.Compare(best, end) >= 0:
		return nil, nil, nil
	case bytes.Compare(from, best) <= 0:
		return best, nil, nil
	}
	return terms.First(from, end)
}

// UpdateBestOffers adds to writes the new best offer of each book whose terms they change. view is the state before them.
func UpdateBestOffers(view *kv.View, writes *kv.Writes) error {
	return FindBestOffers(view, writes.Net(OfferTerms()), writes)
}

// OfferTerms starts the terms of all books, with their space.
func OfferTerms() []byte { return kv.Index.Key(Offers.Prefix([]byte{0})) }

// FindBestOffers is UpdateBestOffers for terms that come and go in order, and that it may keep.
func FindBestOffers(view *kv.View, changes iter.Seq2[[]byte, bool], writes *kv.Writes) error {
	terms := view.NewSeeker()
	defer terms.Close()
	var change bookChange
	for term, comes := range changes {
		if book := term[1 : len(term)-placeSize]; !bytes.Equal(book, change.book) {
			if err := change.updateBest(view, terms, writes); err != nil {
				return err
			}
			change = bookChange{book: book}
		}
		switch {
		case change.firstNew != nil:
		case comes:
			change.firstNew = term
		default:
			change.gone = append(change.gone, term)
		}
	}
	return change.updateBest(view, terms, writes)
}

// A bookChange is what one batch does to the best end of one book. Its terms have their space.
type bookChange struct {
	book     []byte
	firstNew []byte   // the best term that comes, if any does
	gone     [][]byte // the better terms that go, in order
}

func (c bookChange) updateBest(view *kv.View, terms *kv.Seeker, writes *kv.Writes) error {
	if c.book == nil {
		return nil
	}
	old, err := ReadBestOffer(view, c.book)
	if err != nil {
		return err
	}
	from, end := kv.Index.Key(c.book), c.firstNew
	if end == nil {
		end = kv.PrefixEnd(from)
	}
	var best []byte
	for isGone := true; isGone; from = kv.JustAfter(from, best) {
		if best, _, err = old.First(terms, from, end); err != nil {
			return err
		}
		_, isGone = slices.BinarySearchFunc(c.gone, best, bytes.Compare)
	}
	if best == nil {
		best = c.firstNew
	}
	switch {
	case bytes.Equal(best, old):
	case best == nil:
		writes.Delete(kv.Index, bestKey(c.book))
	default:
		writes.Set(kv.Index, bestKey(c.book), best[len(best)-placeSize:])
	}
	return nil
}
