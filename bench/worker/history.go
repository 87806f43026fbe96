package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/source"
)

// The store of past reads has accounts that every ledger changes, then ones that take turns, then ones that never change.
const (
	hotAccounts, warmAccounts, coldAccounts = 2, 10_000, 10_000
	firstCold                               = hotAccounts + warmAccounts
	contractEntries                         = 1000
)

func storageEntry(n int, ledger uint32) xdr.LedgerEntry {
	return sample.Data(1, fmt.Sprint("balance", n), sample.Persistent, fmt.Sprint(ledger))
}

// makePast closes many small ledgers with history. It works in memory, since syncing each would take minutes.
func (j *job) makePast() error {
	noEviction := sample.Archival(func(a *xdr.StateArchivalSettings) { a.EvictionScanSize = 0 })
	network := store.Network{Passphrase: "past reads", Protocol: 20, Entries: []xdr.LedgerEntry{noEviction}}
	for n := range firstCold + coldAccounts {
		network.Entries = append(network.Entries, sample.Account(n, 1))
	}
	for n := range contractEntries {
		network.Entries = append(network.Entries, storageEntry(n, 1), sample.TTL(storageEntry(n, 1), 1<<30))
	}
	o := j.options()
	o.FS, o.KeepHistory = vfs.NewMem(), &store.Retention{All: true}
	s, err := store.Genesis(j.ctx, "/store", network, o)
	if err != nil {
		return err
	}
	for n := 0; n < j.ledgers && err == nil; n++ {
		ledger := uint32(2 + n)
		written := []xdr.LedgerEntry{sample.Account(hotAccounts+n%warmAccounts, int64(ledger))}
		for hot := range hotAccounts {
			written = append(written, sample.Account(hot, int64(ledger)))
		}
		if every := max(1, j.ledgers/(contractEntries/10)); n%every == 0 {
			written = append(written, storageEntry(n/every*10%contractEntries, ledger))
		}
		err = closeWith(&node{store: s}, ledger, written)
	}
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	_, err = vfs.Clone(o.FS, vfs.Default, "/store", j.out)
	return err
}

func closeWith(n *node, ledger uint32, written []xdr.LedgerEntry) error {
	if err := n.begin(ledger); err != nil {
		return err
	}
	err := n.update(func(tx transaction) (err error) {
		for _, entry := range written {
			err = errors.Join(err, tx.Put(entry))
		}
		return err
	})
	return errors.Join(err, n.commit())
}

// pastReads times the same reads at the first ledger and at the last.
func (j *job) pastReads() error {
	o := j.options()
	o.ReadOnly = true
	return withStore(j.out, o, func(s *store.Store) error {
		return errors.Join(j.readsAt(s, "warm-up", 1), j.readsAt(s, "present", s.Sequence()), j.readsAt(s, "past", 1))
	})
}

func (j *job) readsAt(s *store.Store, when string, ledger uint32) error {
	snapshot, err := s.SnapshotAt(ledger)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	// An account's balance is the ledger that wrote it, so each answer is known.
	lookUp := func(name string, first, accounts int, written uint32) error {
		keys, want := make([][]byte, accounts), make([]string, accounts)
		for i := range keys {
			entry := sample.Account(first+i, int64(written))
			entry.LastModifiedLedgerSeq = xdr.Uint32(written)
			if keys[i] = sample.XDR(sample.Key(entry)); written != 0 {
				want[i] = string(sample.XDR(entry))
			}
		}
		return j.timed(when+" "+name, func() error {
			for i := range j.transactions {
				if item, err := snapshot.LookupRaw(keys[i%accounts]); err != nil || string(item.Entry) != want[i%accounts] {
					return errors.Join(fmt.Errorf("a %s key is wrong at ledger %d", name, ledger), err)
				}
			}
			return nil
		})
	}
	err = errors.Join(lookUp("hot", 0, hotAccounts, ledger), lookUp("cold", firstCold, coldAccounts, 1), lookUp("absent", firstCold+coldAccounts, coldAccounts, 0))
	contract := store.Filter{Contract: storageEntry(0, 0).Data.ContractData.Contract.ContractId}
	return errors.Join(err, j.timed(when+" scan", func() error {
		scans, found := 1+j.transactions/1000, 0
		for range scans {
			for _, err := range snapshot.ScanRawItems(contract) {
				if found++; err != nil {
					return err
				}
			}
		}
		if found != scans*contractEntries {
			return errMissing
		}
		return nil
	}))
}

// historyDisk follows recorded ledgers, and compares Pebble's compacted tables with history and without it.
func (j *job) historyDisk() error {
	const firstLedger = 63_092_981
	o, changes := j.options(), 0
	o.KeepHistory = &store.Retention{All: true}
	s, err := j.importFrom(filepath.Join(j.in, "archive"), firstLedger, o)
	if err != nil {
		return err
	}
	ledgers, err := source.Open(j.ctx, filepath.Join(j.in, "ledgers.xdr.gz"), source.Options{})
	if err == nil {
		_, err = s.Follow(j.ctx, ledgers, store.FollowOptions{Checked: func(l *store.CheckedLedger) error {
			all, err := l.RawChanges()
			changes += len(all)
			return err
		}})
		err = errors.Join(err, ledgers.Close())
	}
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	with, withErr := j.compactedTables(o)
	o.KeepHistory = new(store.Retention)
	without, withoutErr := j.compactedTables(o)
	j.Note = fmt.Sprintf("%d changes of the public network take %.1f bytes each after compacting", changes, float64(with-without)/float64(changes))
	return errors.Join(withErr, withoutErr)
}

func (j *job) compactedTables(o *store.Options) (size int64, err error) {
	err = withStore(j.out, o, func(s *store.Store) error {
		_, err := s.Compact(j.ctx, store.CompactOptions{})
		return err
	})
	tables, _ := filepath.Glob(filepath.Join(j.out, "pebble", "*.sst"))
	for _, table := range tables {
		info, statErr := os.Stat(table)
		if statErr != nil {
			return 0, statErr
		}
		size += info.Size()
	}
	return size, err
}
