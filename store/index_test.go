package store_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

var allIndexes = []store.Index{store.IndexOffers, store.IndexAssets, store.IndexSigners, store.IndexSponsors, store.IndexClaimants, store.IndexExpiry}

func addIndexes(s *store.Store, names ...store.Index) error {
	for _, name := range names {
		if err := s.AddIndex(context.Background(), name); err != nil {
			return err
		}
	}
	return nil
}

// hasIndexes gives an error unless the store has exactly these indexes, all ready.
func hasIndexes(s *store.Store, want ...store.Index) error {
	listed, err := s.Indexes()
	if err == nil && !slices.EqualFunc(listed, want, func(got store.IndexStats, name store.Index) bool { return got.Index == name && got.Ready }) {
		err = fmt.Errorf("the store has the indexes %+v, want %v", listed, want)
	}
	return err
}

// manyOffers are more than one step of building takes at the least memory. The later an offer's key, the better it is.
func manyOffers() (offers []xdr.LedgerEntry) {
	for i := range 2500 {
		offers = append(offers, sample.Offer(i, int64(i), lumens, dollars, 10, xdr.Price{N: xdr.Int32(5000 - i), D: 7}))
	}
	return offers
}

// indexJob builds an index in several steps, follows with it, and drops another.
func indexJob(t *testing.T) diskJob {
	c := generated(t, chaintest.Plan{Start: 30, Ledgers: 3, Keys: 2000})
	drive := c.diskAt(t, 30)
	check(t, withStore(drive, storetest.Dir, func(s *store.Store) error { return addIndexes(s, store.IndexSigners, store.IndexOffers) }))
	return storeJob(c, copyDisk(drive), 30, func(s *store.Store, acked *acks) error {
		if err := addIndexes(s, store.IndexExpiry); err != nil {
			return err
		}
		if err := c.follow(s, 32, acked.committed.Store); err != nil {
			return err
		}
		if err := s.DropIndex(t.Context(), store.IndexSigners); err != nil {
			return err
		}
		return hasIndexes(s, store.IndexOffers, store.IndexExpiry)
	})
}

func repairIndexJob(t *testing.T) diskJob {
	c := smallChain(t, 30)
	drive := c.diskAt(t, 30)
	check(t, withStore(drive, storetest.Dir, func(s *store.Store) error { return addIndexes(s, allIndexes...) }))
	editTerms(t, drive, "ie", func(db *pebble.DB, term []byte) error { return db.Delete(term, pebble.Sync) })
	job := repairJob(c, copyDisk(drive), 30)
	repair := job.run
	job.discards, job.run = true, func(drive vfs.FS, acked *acks) error {
		if err := repair(drive, acked); err != nil {
			return err
		}
		return withStore(drive, storetest.Dir, func(s *store.Store) error { return hasIndexes(s, allIndexes...) })
	}
	return job
}

// editTerms gives edit the first key with a prefix in a closed store's Pebble.
func editTerms(t *testing.T, drive vfs.FS, prefix string, edit func(db *pebble.DB, term []byte) error) {
	options := kv.Tuning(16 << 20)
	options.FS, options.Logger = drive, quietPebble{}
	db, err := pebble.Open(pebbleDir, options)
	check(t, err)
	terms, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte(prefix), UpperBound: kv.PrefixEnd([]byte(prefix))})
	check(t, err)
	if !terms.First() {
		t.Fatalf("no key starts with %q", prefix)
	}
	check(t, errors.Join(edit(db, terms.Key()), terms.Close(), db.Flush(), db.Close()))
}

type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}

func TestAnIndexIsBuiltWhileLedgersCloseAndAcrossCrashes(t *testing.T) {
	offers := manyOffers()
	node, model := storetest.Genesis(t, 19, offers...), bookModel{}
	for _, offer := range offers {
		model[int64(offer.Data.Offer.OfferId)] = offer
	}
	interruptions := 0
	for ; hasIndexes(node.Store, store.IndexOffers) != nil; interruptions++ {
		// The first report comes before the first step, which a cancelled call still finishes.
		ctx, cancel := context.WithCancel(t.Context())
		if err := node.AddIndex(store.WithProgress(ctx, func(store.Progress) { cancel() }), store.IndexOffers); !errors.Is(err, context.Canceled) {
			check(t, err)
		}
		node.Crash()
		ledger := node.Next()
		_, err := ledger.Update(func(tx *txn.Tx) error {
			// These lie on both sides of the place that the building has reached.
			for id := int64(interruptions); id < 2500; id += 100 {
				model[id+50].Data.Offer.Price.N = xdr.Int32(1 + id%9)
				check(t, errors.Join(tx.Delete(sample.Key(model[id])), tx.Put(model[id+50])))
				delete(model, id)
			}
			return nil
		})
		check(t, err)
		node.Finish(ledger)
		model.compare(t, snapshotOf(t, node.Store).OrderBook)
		node.MustVerify()
	}
	if interruptions != 3 {
		t.Errorf("building took %d calls of one step each, want 3", interruptions)
	}
}

func TestBackupFinishesAnUnfinishedIndex(t *testing.T) {
	node := storetest.Genesis(t, 19, manyOffers()...)
	ctx, cancel := context.WithCancel(t.Context())
	wantClass(t, node.AddIndex(store.WithProgress(ctx, func(store.Progress) { cancel() }), store.IndexOffers), context.Canceled)
	if listed, _ := node.Indexes(); len(listed) != 1 || listed[0].Ready {
		t.Fatalf("the interrupted index is listed as %+v", listed)
	}
	_, err := node.Backup(t.Context(), "/copy")
	check(t, err)
	check(t, withStore(node.FS, "/copy", func(s *store.Store) error { return errors.Join(hasIndexes(s, store.IndexOffers), verified(s)) }))
}

func TestVerifyFindsAWrongIndexAndRepairMendsIt(t *testing.T) {
	for name, harm := range map[string]struct {
		prefix string
		edit   func(*pebble.DB, []byte) error
	}{
		"a lost term": {"ig", func(db *pebble.DB, term []byte) error { return db.Delete(term, nil) }},
		"a stray term": {"io", func(db *pebble.DB, term []byte) error {
			return db.Set(append(slices.Clone(term[:len(term)-1]), 0x77), nil, nil)
		}},
		"a lost best offer":  {"io\xff", func(db *pebble.DB, term []byte) error { return db.Delete(term, nil) }},
		"a wrong best offer": {"io\xff", func(db *pebble.DB, term []byte) error { return db.Set(term, make([]byte, 58), nil) }},
	} {
		t.Run(name, func(t *testing.T) {
			account := sample.Account(1, 1)
			account.Data.Account.Thresholds[0] = 1
			node := storetest.Genesis(t, 19, account, offerAt(1, 1, 1), offerAt(2, 2, 1))
			check(t, errors.Join(addIndexes(node.Store, allIndexes...), node.Close()))
			editTerms(t, node.FS, harm.prefix, harm.edit)
			wantClass(t, withStore(node.FS, storetest.Dir, verified), store.ErrCorrupt, "its index")
			_, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(node.FS))
			check(t, err)
			check(t, withStore(node.FS, storetest.Dir, func(s *store.Store) error { return errors.Join(hasIndexes(s, allIndexes...), verified(s)) }))
		})
	}
}

func TestGoingBackToACheckpointKeepsTheIndexes(t *testing.T) {
	node := storetest.Genesis(t, 19, offerAt(1, 1, 1))
	node.IdleUntil(63)
	node.Write(offerAt(2, 1, 2))
	check(t, errors.Join(addIndexes(node.Store, store.IndexOffers), node.Close()))
	_, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(node.FS), store.ToCheckpoint)
	check(t, err)
	s := openStore(t, node.FS)
	check(t, hasIndexes(s, store.IndexOffers))
	if got := offerIDs(t, snapshotOf(t, s).OrderBook(lumens, dollars)); !slices.Equal(got, []int64{1}) {
		t.Errorf("the book at the checkpoint is %v", got)
	}
}

func TestAClustersOffersReachTheOrderBook(t *testing.T) {
	node := storetest.Genesis(t, 23, offerAt(1, 1, 1))
	check(t, addIndexes(node.Store, store.IndexOffers))
	ledger, better := node.Next(), offerAt(2, 1, 2)
	check(t, ledger.Stage(func(c *txn.Cluster) error {
		_, err := c.Update(xdr.LedgerFootprint{ReadWrite: sample.Keys(better)}, storetest.Put(better))
		return err
	}))
	_, err := ledger.Update(func(tx *txn.Tx) error {
		if got := offerIDs(t, tx.OrderBook(lumens, dollars)); !slices.Equal(got, []int64{2, 1}) {
			t.Errorf("after the stage the book is %v", got)
		}
		return nil
	})
	check(t, err)
}

func TestAnEarlierBackupWithoutAnIndexIsNotTakenForANewOne(t *testing.T) {
	t.Parallel()
	node := storetest.Genesis(t, 25)
	check(t, errorOf(node.Backup(t.Context(), "/copy")))
	check(t, node.AddIndex(t.Context(), store.IndexOffers))
	wantClass(t, errorOf(node.Backup(t.Context(), "/copy")), fs.ErrExist)
}
