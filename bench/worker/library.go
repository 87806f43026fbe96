package main

import (
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/internal/testing/sample"
	"github.com/ledgerstore/ledgerstore/store"
)

var (
	errMissing  = errors.New("an entry of the workload is missing")
	errRollback = errors.New("rolled back on purpose")
)

// payments are transactions that read four entries and write three. One in ten is rolled back after its writes.
func (j *job) payments(e engine) error {
	pay := func(n int, keys []xdr.LedgerKey) error {
		err := e.update(func(tx transaction) error {
			for i, key := range keys {
				entry, found, err := tx.Get(key)
				if !found {
					return errors.Join(errMissing, err)
				}
				if workload.Credit(&entry, xdr.Int64(n)); i < 3 {
					err = tx.Put(entry)
				}
				if err != nil {
					return err
				}
			}
			if n%10 == 9 {
				return errRollback
			}
			return nil
		})
		if errors.Is(err, errRollback) {
			return nil
		}
		return err
	}
	return j.closeLedgers(e, workload.Picker.Payment, pay, func(key xdr.LedgerKey) xdr.LedgerKey { return key })
}

// extensions each reach further than the one before, so that all ten keys are always due.
func (j *job) extensions(e engine) error {
	return j.closeLedgers(e, func(p workload.Picker) []xdr.LedgerKey { return p.Footprint(10) },
		func(n int, keys []xdr.LedgerKey) error { return e.extend(keys, uint32(500_001+n)) },
		func(key xdr.LedgerKey) xdr.LedgerKey { return ttlKey(sample.XDR(key)) })
}

// closeLedgers times run on each transaction's keys, which are drawn off the clock, and then digests what a sample of
// the transactions wrote.
func (j *job) closeLedgers(e engine, draw func(workload.Picker) []xdr.LedgerKey, run func(n int, keys []xdr.LedgerKey) error,
	written func(xdr.LedgerKey) xdr.LedgerKey,
) error {
	picker, footprints := j.state.Picker(), make([][]xdr.LedgerKey, j.transactions)
	var sampled []xdr.LedgerKey
	for ledger := range j.ledgers {
		for i := range footprints {
			footprints[i] = draw(picker)
		}
		sampled = append(append(sampled, footprints[0]...), footprints[len(footprints)-1]...)
		err := j.timed(func() error {
			err := e.begin(uint32(workload.Checkpoint + 1 + ledger))
			for i := 0; i < len(footprints) && err == nil; i++ {
				err = run(ledger*j.transactions+i, footprints[i])
			}
			return err
		}, "alone", "committed")
		if err == nil {
			err = j.timed(e.commit, "committed")
		}
		if err != nil {
			return err
		}
	}
	return e.view(func(state getter) error {
		var d digest
		for _, key := range sampled {
			entry, found, err := state.Get(written(key))
			if !found {
				return errors.Join(errMissing, err)
			}
			d.add(sample.XDR(entry))
		}
		j.Work = "a sample of " + d.String()
		return nil
	})
}

func (j *job) reads(e engine) error {
	return e.view(func(state getter) error {
		return timeReads(j, func(key xdr.LedgerKey) xdr.LedgerKey { return key }, func(key xdr.LedgerKey) (bool, error) {
			_, found, err := state.Get(key)
			return found, err
		})
	})
}

// rawReads and bareRawReads go from a key's bytes to an entry's.
func (j *job) rawReads() error {
	return j.withSnapshot(j.out, func(snapshot *store.Snapshot) error {
		return timeReads(j, rawKey, func(key []byte) (bool, error) {
			entry, err := snapshot.GetRaw(key)
			return entry != nil, err
		})
	})
}

func (j *job) bareRawReads() error {
	return withBare(j.out, func(b *bare) error {
		return timeReads(j, rawKey, func(key []byte) (bool, error) { return b.read(key, nil) })
	})
}

func rawKey(key xdr.LedgerKey) []byte { return sample.XDR(key) }

// timeReads times hits and then misses, after as many other hits to warm the cache. Keys are prepared off the clock.
func timeReads[Key xdr.LedgerKey | []byte](j *job, prepare func(xdr.LedgerKey) Key, get func(Key) (bool, error)) error {
	picker, keys := j.state.Picker(), make([]Key, j.transactions)
	for _, phase := range []string{"warm-up", "hits", "misses"} {
		present := phase != "misses"
		for range j.ledgers {
			for i := range keys {
				keys[i] = prepare(picker.Lookup(present))
			}
			if err := j.timed(func() error {
				for _, key := range keys {
					if found, err := get(key); err != nil || found != present {
						return errors.Join(fmt.Errorf("%s: a key's presence is not the workload's", phase), err)
					}
				}
				return nil
			}, phase); err != nil {
				return err
			}
		}
	}
	j.Work = fmt.Sprintf("%d hits and as many misses", j.ledgers*j.transactions)
	return nil
}
