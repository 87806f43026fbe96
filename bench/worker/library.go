package main

import (
	"errors"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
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

// closeLedgers times whole ledgers, from their beginning until they are durable. The transactions' keys are drawn off
// the clock. Afterwards it digests what a sample of the transactions wrote.
func (j *job) closeLedgers(e engine, draw func(workload.Picker) []xdr.LedgerKey, run func(n int, keys []xdr.LedgerKey) error,
	written func(xdr.LedgerKey) xdr.LedgerKey,
) error {
	picker, footprints := j.state.Picker(), make([][]xdr.LedgerKey, j.transactions)
	var sampled []xdr.LedgerKey
	for ledger := range j.ledgers {
		picker.NextLedger()
		for i := range footprints {
			footprints[i] = draw(picker)
		}
		sampled = append(append(sampled, footprints[0]...), footprints[len(footprints)-1]...)
		err := j.timed("ledgers", func() error {
			err := e.begin(uint32(workload.Checkpoint + 1 + ledger))
			if j.prefetch && err == nil {
				err = e.prefetch(slices.Concat(footprints...))
			}
			for i := 0; i < len(footprints) && err == nil; i++ {
				err = run(ledger*j.transactions+i, footprints[i])
			}
			if err != nil {
				return err
			}
			return e.commit()
		})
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
