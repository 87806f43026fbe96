package store_test

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

var lumens, dollars = xdr.MustNewNativeAsset(), sample.Asset(1)

func offerAt(id int64, n, d xdr.Int32) xdr.LedgerEntry {
	return sample.Offer(int(id%7), id, lumens, dollars, 10, xdr.Price{N: n, D: d})
}

func offerIDs(t testing.TB, book iter.Seq2[xdr.LedgerEntry, error]) (ids []int64) {
	t.Helper()
	for offer, err := range book {
		check(t, err)
		ids = append(ids, int64(offer.Data.Offer.OfferId))
	}
	return ids
}

func snapshotOf(t testing.TB, s *store.Store) *store.Snapshot {
	t.Helper()
	snapshot, err := s.Snapshot()
	check(t, err)
	t.Cleanup(snapshot.Close)
	return snapshot
}

func TestOrderBookComparesPricesAsFloats(t *testing.T) {
	// As fractions offer 4 is cheaper than offer 3, but as floats they are equal, so the lower ID wins.
	const top = 1<<31 - 1
	offers := []xdr.LedgerEntry{offerAt(1, 2, 1), offerAt(2, 4, 2), offerAt(3, top-1, top-2), offerAt(4, top, top-1), offerAt(5, 1, 3),
		sample.Offer(1, 6, dollars, lumens, 10, xdr.Price{N: 1, D: 9})}
	for _, indexes := range [][]store.Index{nil, {store.IndexOffers}} {
		s, err := store.Genesis(t.Context(), t.TempDir(), store.Network{Passphrase: "test", Protocol: 19, Entries: offers, Indexes: indexes}, nil)
		check(t, err)
		if got, want := offerIDs(t, snapshotOf(t, s).OrderBook(lumens, dollars)), []int64{5, 3, 4, 1, 2}; !slices.Equal(got, want) {
			t.Errorf("with the indexes %v the book is %v, want %v", indexes, got, want)
		}
		listed, err := s.Indexes()
		check(t, errors.Join(err, verified(s), s.Close()))
		if len(listed) != len(indexes) {
			t.Errorf("the store has the indexes %v, want %v", listed, indexes)
		}
	}
}

// A bookModel is the offers by ID.
type bookModel map[int64]xdr.LedgerEntry

func (m bookModel) book(selling xdr.Asset) (ids []int64) {
	price := func(id int64) float64 { return float64(m[id].Data.Offer.Price.N) / float64(m[id].Data.Offer.Price.D) }
	for id, offer := range m {
		if offer.Data.Offer.Selling.Equals(selling) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b int64) int { return cmp.Or(cmp.Compare(price(a), price(b)), cmp.Compare(a, b)) })
	return ids
}

func (m bookModel) compare(t *testing.T, orderBook func(selling, buying xdr.Asset) iter.Seq2[xdr.LedgerEntry, error]) {
	t.Helper()
	for _, pair := range [][2]xdr.Asset{{lumens, dollars}, {dollars, lumens}} {
		if got, want := offerIDs(t, orderBook(pair[0], pair[1])), m.book(pair[0]); !slices.Equal(got, want) {
			t.Fatalf("the book is %v, want %v", got, want)
		}
	}
}

// trade places, moves and crosses offers at random, with savepoints of which half roll back.
func (m bookModel) trade(t *testing.T, random *rand.Rand, tx *txn.Tx, readsBook bool, depth int) {
	for range random.IntN(8) {
		switch choice := random.IntN(8); {
		case choice < 5:
			offer := offerAt(random.Int64N(40), 1+xdr.Int32(random.IntN(6)), 1+xdr.Int32(random.IntN(3)))
			if body := offer.Data.Offer; random.IntN(3) == 0 {
				body.Selling, body.Buying = body.Buying, body.Selling
			}
			m[int64(offer.Data.Offer.OfferId)] = offer
			check(t, tx.Put(offer))
		case choice < 7 && readsBook:
			wanted := random.IntN(6)
			for offer, err := range tx.OrderBook(lumens, dollars) {
				check(t, errors.Join(err, tx.Delete(sample.Key(offer))))
				delete(m, int64(offer.Data.Offer.OfferId))
				if wanted--; wanted < 0 {
					break
				}
			}
		case depth < 2:
			m.attempt(t, random, tx.Nested, readsBook, depth+1)
		}
		if readsBook {
			m.compare(t, tx.OrderBook)
		}
	}
}

func (m bookModel) attempt(t *testing.T, random *rand.Rand, run func(func(*txn.Tx) error) (xdr.LedgerEntryChanges, error), readsBook bool, depth int) {
	inner, undone := maps.Clone(m), errors.New("undone")
	_, err := run(func(tx *txn.Tx) error {
		if inner.trade(t, random, tx, readsBook, depth); random.IntN(3) == 0 {
			return undone
		}
		return nil
	})
	if !errors.Is(err, undone) {
		check(t, err)
		clear(m)
		maps.Copy(m, inner)
	}
}

// The index comes and goes at every point of a ledger's life, and the store crashes with a ledger sealed.
func TestOrderBookMatchesAModel(t *testing.T) {
	random, model, node := rand.New(rand.NewPCG(13, 2)), bookModel{}, storetest.Genesis(t, 19)
	indexed := false
	perhapsToggle := func() {
		switch {
		case indexed && random.IntN(15) == 0:
			check(t, node.DropIndex(t.Context(), store.IndexOffers))
			indexed = false
		case !indexed && random.IntN(3) == 0:
			check(t, node.AddIndex(t.Context(), store.IndexOffers))
			indexed = true
		}
	}
	for range 150 {
		perhapsToggle()
		ledger, readsBook := node.Next(), indexed
		for range 3 {
			perhapsToggle()
			model.attempt(t, random, ledger.Update, readsBook, 0)
		}
		_, err := node.Seal(t.Context(), ledger, ledger.Protocol())
		check(t, err)
		if perhapsToggle(); random.IntN(20) == 0 {
			node.Crash()
		}
		check(t, node.Pending().Commit(node.Pending().Header()))
		snapshot := snapshotOf(t, node.Store)
		model.compare(t, snapshot.OrderBook)
		snapshot.Close()
		node.MustVerify()
	}
}

func TestATransactionsOrderBookNeedsTheIndex(t *testing.T) {
	_, err := storetest.Genesis(t, 19).Next().Update(func(tx *txn.Tx) error {
		for _, err := range tx.OrderBook(lumens, dollars) {
			return err
		}
		return nil
	})
	wantClass(t, err, store.ErrNoIndex, "offers")
}
