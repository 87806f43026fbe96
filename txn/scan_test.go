package txn_test

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

var onlyAccounts = txn.Filter{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeAccount}}

// numbered returns an account whose balance is its number.
func numbered(n int) xdr.LedgerEntry { return sample.Account(n, int64(n)) }

func collect[T any](t *testing.T, seq iter.Seq2[T, error], show func(T) string) (shown []string) {
	t.Helper()
	for value, err := range seq {
		check(t, err)
		shown = append(shown, show(value))
	}
	return shown
}

func TestScanSeesWhatItsLoopWritesAhead(t *testing.T) {
	ledger := storetest.Genesis(t, 25, numbered(10), numbered(20), numbered(30), numbered(40), numbered(50)).Next()
	var got []int64
	_, err := ledger.Update(func(tx *txn.Tx) error {
		for item, err := range tx.Scan(onlyAccounts) {
			check(t, err)
			balance := int64(item.Entry.Data.Account.Balance)
			if got = append(got, balance); balance != 10 {
				continue
			}
			check(t, errors.Join(
				tx.Put(numbered(5)),                 // behind: not yielded
				tx.Put(sample.Account(10, 11)),      // the current one: not yielded again
				tx.Put(numbered(15)),                // ahead: yielded
				tx.Delete(sample.Key(numbered(20))), // ahead: not yielded
			))
			_, err := tx.Nested(storetest.Put(sample.Account(30, 31)))
			check(t, err)
			_, _ = tx.Nested(func(tx *txn.Tx) error {
				check(t, errors.Join(tx.Delete(sample.Key(numbered(40))), tx.Put(numbered(45))))
				collect(t, tx.Scan(onlyAccounts), func(txn.Item) string { return "" })
				return errUndo
			})
		}
		return nil
	})
	if want := []int64{10, 15, 31, 40, 50}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func TestScanGivesWhatTheNextSnapshotWill(t *testing.T) {
	data := func(contract int, name string) xdr.LedgerEntry {
		return sample.Data(contract, name, sample.Persistent, "v")
	}
	archived, restored, expiring, extended, other := data(1, "a"), data(1, "b"), data(1, "c"), data(1, "d"), data(2, "a")
	node := chaintest.Crafted{Ledger: 63, Protocol: 25, Archived: []xdr.LedgerEntry{archived, restored}, Curr: map[int][]xdr.LedgerEntry{
		2: append(genesisSettings(t), alice, expiring, sample.TTL(expiring, 63), extended, sample.TTL(extended, 63), other, sample.TTL(other, 99)),
	}}.Import(t)
	filters := []txn.Filter{
		{Contract: new(xdr.ContractId(sample.ID(1)))},
		{Account: new(sample.AccountID(2))},
		{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeTtl, xdr.LedgerEntryTypeAccount}},
		{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData}, After: new(sample.Key(restored))},
	}
	type scanner interface {
		ScanRaw(txn.Filter) iter.Seq2[xdr.LedgerEntryView, error]
		ScanRawItems(txn.Filter) iter.Seq2[txn.RawItem, error]
	}
	scanAll := func(s scanner) (all [][]string) {
		for _, f := range filters {
			all = append(all, collect(t, s.ScanRawItems(f), func(item txn.RawItem) string { return fmt.Sprint(item) }),
				collect(t, s.ScanRaw(f), func(entry xdr.LedgerEntryView) string { return fmt.Sprintf("%x", []byte(entry)) }))
		}
		return all
	}

	var inside [][]string
	ledger := node.Next()
	_, err := ledger.Update(func(tx *txn.Tx) error {
		_, err := tx.Restore(sample.Key(restored), 80)
		check(t, errors.Join(err, storetest.Put(bob, sample.TTL(extended, 70))(tx), tx.Delete(sample.Key(alice))))
		got := collect(t, tx.Scan(filters[0]), func(item txn.Item) string { return fmt.Sprint(item.Status, item.LiveUntil) })
		if want := []string{"archived 0", "live 80", "expired 63", "live 70"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		inside = scanAll(tx)
		return nil
	})
	check(t, err)
	node.Finish(ledger)
	snapshot, err := node.Snapshot()
	check(t, err)
	defer snapshot.Close()
	if after := scanAll(snapshot); !slices.EqualFunc(inside, after, slices.Equal) {
		t.Errorf("the transaction saw\n%v\nbut the snapshot has\n%v", inside, after)
	}
}

func genesisSettings(t *testing.T) (settings []xdr.LedgerEntry) {
	_, err := storetest.Genesis(t, 25).Next().Update(func(tx *txn.Tx) error {
		for item, err := range tx.Scan(txn.Filter{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeConfigSetting}}) {
			check(t, err)
			settings = append(settings, item.Entry)
		}
		return nil
	})
	check(t, err)
	return settings
}

func scanError(tx *txn.Tx) error {
	for _, err := range tx.ScanRaw(txn.Filter{}) {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestClusterCannotScan(t *testing.T) {
	if err := storetest.Genesis(t, 25).Next().Stage(writer(scanError)); !errors.Is(err, store.ErrOutsideFootprint) {
		t.Errorf("got %v", err)
	}
}

func TestScanEndsWithItsTransaction(t *testing.T) {
	for name, end := range enders {
		node := storetest.Genesis(t, 25, alice, bob)
		ledger := node.Next()
		tx, err := ledger.Begin()
		check(t, err)
		var errs []error
		for _, err := range tx.Scan(txn.Filter{}) {
			if errs = append(errs, err); len(errs) == 1 {
				check(t, end(node, ledger, tx))
			}
		}
		if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], store.ErrClosed) {
			t.Errorf("%s: got %v, want one entry and ErrClosed", name, errs)
		}
		check(t, ledger.Abort())
	}
}
