package overlay_test

import (
	"errors"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

var check = storetest.Check

func TestRewritingOneEntryHoldsLittleMemory(t *testing.T) {
	const rewrites, size = 400, 64 << 10 // 25 MiB, if every version were kept
	type begin = func(func(*txn.Tx) error) (xdr.LedgerEntryChanges, error)
	footprint := xdr.LedgerFootprint{ReadWrite: sample.Keys(sample.Code(1, 1))}
	var written, held int
	rewrite := func(tx *txn.Tx) error {
		written++
		held = max(held, (*overlay.Tx)(tx).Size())
		return tx.Put(sample.Code(1, size+written))
	}
	repeat := func(update begin) (err error) {
		for i := 0; i < rewrites && err == nil; i++ {
			_, err = update(rewrite)
		}
		return err
	}
	inCluster := func(c *txn.Cluster) begin {
		return func(work func(*txn.Tx) error) (xdr.LedgerEntryChanges, error) { return c.Update(footprint, work) }
	}
	inOneTransaction := func(ledger *txn.Ledger, each func(*txn.Tx) begin) error {
		_, err := ledger.Update(func(tx *txn.Tx) error { return repeat(each(tx)) })
		return err
	}
	for name, run := range map[string]func(*txn.Ledger) error{
		"transactions": func(l *txn.Ledger) error { return repeat(l.Update) },
		"savepoints":   func(l *txn.Ledger) error { return inOneTransaction(l, func(tx *txn.Tx) begin { return tx.Nested }) },
		"one transaction": func(l *txn.Ledger) error {
			return inOneTransaction(l, func(tx *txn.Tx) begin {
				return func(work func(*txn.Tx) error) (xdr.LedgerEntryChanges, error) { return nil, work(tx) }
			})
		},
		"one cluster": func(l *txn.Ledger) error { return l.Stage(func(c *txn.Cluster) error { return repeat(inCluster(c)) }) },
		"stages": func(l *txn.Ledger) error {
			return repeat(func(work func(*txn.Tx) error) (xdr.LedgerEntryChanges, error) {
				return nil, l.Stage(func(c *txn.Cluster) error { _, err := inCluster(c)(work); return err })
			})
		},
	} {
		written, held = 0, 0
		node := storetest.Genesis(t, 25)
		ledger := node.Next()
		_, err := ledger.Update(storetest.Put(sample.Account(1, 10)))
		check(t, errors.Join(err, run(ledger)))
		node.Finish(ledger)
		if held > 9<<20 {
			t.Errorf("%s: the ledger held %d bytes", name, held)
		}
		if got := len(node.Lookup(sample.Code(1, 1)).Entry.Data.ContractCode.Code); got != size+rewrites {
			t.Errorf("%s: the code has %d bytes, want the last version's %d", name, got, size+rewrites)
		}
		if node.Lookup(sample.Account(1, 0)).Status != store.Live {
			t.Errorf("%s: an entry that was written once is lost", name)
		}
	}
}

// roomForThree begins a ledger that has room for three of the entries that big returns.
func roomForThree(node *storetest.Node) *txn.Ledger {
	ledger := node.Next()
	(*overlay.Ledger)(ledger).SetMaxSize(1 << 20)
	return ledger
}

func big(n int) xdr.LedgerEntry { return sample.Code(n, 300<<10) }

func TestFullLedgerRefusesAWriteAndStillCommits(t *testing.T) {
	node := storetest.Genesis(t, 25)
	ledger := roomForThree(node)
	_, err := ledger.Update(storetest.Put(big(1), big(2)))
	check(t, err)
	cluster := func(n int) func(*txn.Cluster) error {
		return func(c *txn.Cluster) error {
			_, err := c.Update(xdr.LedgerFootprint{ReadWrite: sample.Keys(big(n))}, storetest.Put(big(n)))
			return err
		}
	}
	if err := ledger.Stage(cluster(5), cluster(6)); !errors.Is(err, store.ErrTooLarge) {
		t.Errorf("two clusters that each fit alone gave %v", err)
	}
	_, err = ledger.Update(func(tx *txn.Tx) error {
		check(t, tx.Put(big(3)))
		if _, err := tx.Nested(storetest.Put(big(4))); !errors.Is(err, store.ErrTooLarge) {
			t.Errorf("a savepoint gave %v", err)
		}
		if err := tx.Put(big(4)); !errors.Is(err, store.ErrTooLarge) {
			t.Errorf("Put gave %v", err)
		}
		return nil
	})
	check(t, err)
	node.Finish(ledger)
	for n := 1; n <= 6; n++ {
		if kept := node.Lookup(big(n)).Status != store.Absent; kept != (n <= 3) {
			t.Errorf("entry %d is kept: %v", n, kept)
		}
	}
}

func TestFollowersRunHasTheSameLimit(t *testing.T) {
	run := (*overlay.Ledger)(roomForThree(storetest.Genesis(t, 25))).AsRun()
	for n := 1; n <= 4; n++ {
		key, entry, err := ledgerkey.EncodeEntry(big(n))
		check(t, err)
		if err := run.Put(key, entry, false); errors.Is(err, store.ErrTooLarge) != (n == 4) {
			t.Errorf("entry %d gave %v", n, err)
		}
	}
}
