package ttlstore_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

const modelKeys = 6

func modelEntry(key int) xdr.LedgerEntry { return sample.Code(key, 1) }

// A model is plain values, so a copy is a savepoint. A liveUntil of zero is no TTL.
type model [modelKeys]struct{ liveUntil, modified, bump uint32 }

func (m *model) set(key int, liveUntil, ledger uint32) {
	if m[key].liveUntil != liveUntil {
		m[key].liveUntil, m[key].modified = liveUntil, ledger
	}
}

func (m *model) flush(key int, ledger uint32) {
	m.set(key, max(m[key].liveUntil, m[key].bump), ledger)
	m[key].bump = 0
}

func (m *model) flushAll(ledger uint32) {
	for key := range m {
		m.flush(key, ledger)
	}
}

// transact does random work on both the transaction and the model, and sometimes asks for a rollback.
func (m *model) transact(rng *rand.Rand, tx *txn.Tx, writable, bumpable []int, depth int) (err error) {
	saved := *m
	for range rng.IntN(6) {
		if depth < 2 && rng.IntN(5) == 0 {
			if _, err = tx.Nested(func(tx *txn.Tx) error { return m.transact(rng, tx, writable, bumpable, depth+1) }); errors.Is(err, errUndo) {
				err = nil
			}
		} else {
			err = m.step(rng, tx, writable, bumpable)
		}
		if err = errors.Join(err, m.compare(tx, slices.Concat(writable, bumpable))); err != nil {
			return err
		}
	}
	if rng.IntN(4) == 0 {
		*m = saved
		return errUndo
	}
	return nil
}

func (m *model) step(rng *rand.Rand, tx *txn.Tx, writable, bumpable []int) error {
	value := 1000 + rng.Uint32N(8)
	if len(writable) == 0 || rng.IntN(3) == 0 {
		key := bumpable[rng.IntN(len(bumpable))]
		if m[key].liveUntil != 0 && value > m[key].liveUntil {
			m[key].bump = max(m[key].bump, value)
		}
		if rng.IntN(2) == 0 {
			return ttlstore.DeferROTTLBump(tx, sample.KeyHash(modelEntry(key)), value)
		}
		return ttlstore.RecordROTTLBumpForMeta(tx, sample.KeyHash(modelEntry(key)), value)
	}
	key := writable[rng.IntN(len(writable))]
	next := *sample.TTL(modelEntry(key), value).Data.Ttl
	switch action := rng.IntN(4); {
	case m[key].liveUntil == 0:
		m.set(key, value, tx.Sequence())
		return ttlstore.CreateTTL(tx, next)
	case action == 0:
		m[key] = model{}[key]
		return ttlstore.DeleteTTL(tx, next.KeyHash)
	case action == 1:
		m.set(key, max(value, m[key].liveUntil), tx.Sequence())
		return ttlstore.ExtendTTL(tx, next.KeyHash, value)
	case action == 2:
		m.set(key, value, tx.Sequence())
		return ttlstore.UpdateTTLNoDelta(tx, next)
	default:
		m.set(key, value, tx.Sequence())
		return ttlstore.UpdateTTL(tx, next)
	}
}

func (m *model) compare(tx *txn.Tx, keys []int) error {
	for _, key := range keys {
		want := m[key]
		got, _, err := ttlstore.GetTTL(tx, sample.KeyHash(modelEntry(key)))
		stored, _, modifiedErr := tx.Get(sample.Key(sample.TTL(modelEntry(key), 0)))
		modified := uint32(stored.LastModifiedLedgerSeq)
		if err != nil || modifiedErr != nil || uint32(got.LiveUntilLedgerSeq) != want.liveUntil || modified != want.modified {
			return fmt.Errorf("key %d is %d@%d, want %+v (%w)", key, got.LiveUntilLedgerSeq, modified, want, errors.Join(err, modifiedErr))
		}
	}
	return nil
}

// stage runs two clusters. Each owns two keys, and both may bump the remaining two.
func (m *model) stage(rng *rand.Rand, ledger *txn.Ledger) error {
	m.flushAll(ledger.Sequence())
	first := rng.Perm(modelKeys)
	shared, views := first[4:], [2]model{*m, *m}
	var clusters []func(*txn.Cluster) error
	for i := range views {
		rng, owned, view := rand.New(rand.NewPCG(rng.Uint64(), 0)), first[2*i:2*i+2], &views[i]
		clusters = append(clusters, func(c *txn.Cluster) error {
			for range 4 {
				split := rng.IntN(3)
				writable, readable := owned[:split], slices.Concat(owned[split:], shared)
				var footprint xdr.LedgerFootprint
				for _, key := range writable {
					footprint.ReadWrite = append(footprint.ReadWrite, sample.Key(modelEntry(key)))
					view.flush(key, ledger.Sequence())
				}
				for _, key := range readable {
					footprint.ReadOnly = append(footprint.ReadOnly, sample.Key(modelEntry(key)))
				}
				if _, err := c.Update(footprint, func(tx *txn.Tx) error { return view.transact(rng, tx, writable, readable, 0) }); err != nil && !errors.Is(err, errUndo) {
					return err
				}
			}
			return nil
		})
	}
	err := ledger.Stage(clusters...)
	for i, key := range first {
		if i < 4 {
			m[key] = views[i/2][key]
		} else {
			m[key].bump = max(views[0][key].bump, views[1][key].bump)
		}
	}
	m.flushAll(ledger.Sequence())
	return err
}

// runModel returns the last bucket list hash.
func runModel(t *testing.T, seed uint64) xdr.Hash {
	rng := rand.New(rand.NewPCG(seed, 0))
	node := storetest.Genesis(t, 25)
	everyKey := rng.Perm(modelKeys)
	var m model
	for range 20 {
		ledger, committed := node.Next(), m
		_, err := ledger.Update(func(tx *txn.Tx) error { return m.compare(tx, everyKey) })
		check(t, err)
		for range 5 {
			switch rng.IntN(5) {
			case 0, 1:
				err = m.stage(rng, ledger)
			case 2:
				m.flushAll(ledger.Sequence())
				err = ttlstore.FlushDeferredROTTLBumps(ledger)
			default:
				_, err = ledger.Update(func(tx *txn.Tx) error { return m.transact(rng, tx, everyKey, everyKey, 0) })
			}
			if !errors.Is(err, errUndo) {
				check(t, err)
			}
		}
		if rng.IntN(6) == 0 {
			m = committed
			node.Crash()
			continue
		}
		m.flushAll(ledger.Sequence())
		if node.Finish(ledger); rng.IntN(4) == 0 {
			node.Reopen()
		}
	}
	node.MustVerify()
	return node.Header().BucketListHash
}

func TestRandomWorkMatchesAPlainModel(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runModel(t, seed) })
	}
}

func TestHashIsTheSameForEverySchedule(t *testing.T) {
	first := runModel(t, 99)
	for range 5 {
		if again := runModel(t, 99); again != first {
			t.Fatalf("the same work gave %x and %x", first, again)
		}
	}
}
