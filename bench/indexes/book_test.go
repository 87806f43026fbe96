package indexes

import (
	"iter"
	"math/rand/v2"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/txn"
)

const offers, taken = 1_000_000, 100_000

var selling, buying = sample.Asset(0), xdr.MustNewNativeAsset()

type orderBook func(selling, buying xdr.Asset) iter.Seq2[xdr.LedgerEntry, error]

// nth returns an offer by its place in the book, from zero.
func (book orderBook) nth(b *testing.B, n int) xdr.LedgerEntry {
	for offer, err := range book(selling, buying) {
		if check(b, err); n == 0 {
			return offer
		}
		n--
	}
	b.Fatal("the book is too short")
	return xdr.LedgerEntry{}
}

// BenchmarkBestOffer compares reading a pair's best offer with a snapshot's point read of that very offer. A quarter
// of the offers are of that pair. Run it with -benchtime 1x.
func BenchmarkBestOffer(b *testing.B) {
	random, dir := rand.New(rand.NewPCG(1, 2)), b.TempDir()
	network := store.Network{Passphrase: "benchmark", Protocol: 19, Indexes: []store.Index{store.IndexOffers}}
	for id := range int64(offers) {
		asset := selling
		if id%4 != 0 {
			asset = sample.Asset(1 + random.IntN(999))
		}
		network.Entries = append(network.Entries, sample.Offer(random.IntN(1<<30), id, asset, buying, 100, xdr.Price{N: 2 + xdr.Int32(random.IntN(1e7)), D: 1e6}))
	}
	s, err := store.Genesis(b.Context(), dir, network, nil)
	check(b, err)
	defer func() { check(b, s.Close()) }()
	network.Entries = nil
	compact(b, s)

	compare := func(name string, book orderBook, n int) {
		snapshot, key := snapshotOf(b, s), sample.Key(book.nth(b, n))
		times := microseconds(301, 20, func() { book.nth(b, n) }, func() {
			_, _, err := snapshot.Get(key)
			check(b, err)
		})
		b.ReportMetric(times[0], name+"-µs")
		b.ReportMetric(times[0]/times[1], name+"-reads")
	}
	closeLedger := func(work func(*txn.Tx) error) {
		ledger, err := s.Begin(s.Sequence() + 1)
		check(b, err)
		_, err = ledger.Update(work)
		check(b, err)
		sealed, err := s.Seal(b.Context(), ledger, ledger.Protocol())
		check(b, err)
		check(b, sealed.Commit(sealed.Header()))
	}
	compareBoth := func(when string) {
		compare(when+"-snapshot", snapshotOf(b, s).OrderBook, 0)
		closeLedger(func(tx *txn.Tx) error {
			compare(when+"-tx", tx.OrderBook, 0)
			return nil
		})
	}

	compareBoth("1-fresh")
	closeLedger(func(tx *txn.Tx) error {
		for range taken {
			check(b, tx.Delete(sample.Key(orderBook(tx.OrderBook).nth(b, 0))))
		}
		compare("2-taking-tx", tx.OrderBook, 0)
		return nil
	})
	compareBoth("3-taken")
	check(b, s.Close())
	s, err = store.Open(dir, nil)
	check(b, err)
	compareBoth("4-reopened")
}
