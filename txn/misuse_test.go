package txn_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

var (
	check   = storetest.Check
	errUndo = errors.New("undo")

	alice, bob = sample.Account(1, 10), sample.Account(2, 20)
)

// calls tries every method of a transaction.
func calls(tx *txn.Tx) map[string]error {
	key := sample.Key(sample.Code(1, 1))
	results := map[string]error{"Put": tx.Put(alice), "Delete": tx.Delete(key), "ScanRaw": scanError(tx)}
	_, _, results["Get"] = tx.Get(key)
	_, _, results["GetArchived"] = tx.GetArchived(key)
	_, results["Restore"] = tx.Restore(key, 1)
	_, results["Nested"] = tx.Nested(storetest.Put())
	_, results["Commit"] = tx.Commit()
	return results
}

func has(t *testing.T, ledger *txn.Ledger, entry xdr.LedgerEntry) bool {
	t.Helper()
	_, found, err := ledger.Get(sample.Key(entry))
	check(t, err)
	return found
}

// enders are the ways in which a transaction can end.
var enders = map[string]func(*storetest.Node, *txn.Ledger, *txn.Tx) error{
	"committed":      func(_ *storetest.Node, _ *txn.Ledger, tx *txn.Tx) error { _, err := tx.Commit(); return err },
	"rolled back":    func(_ *storetest.Node, _ *txn.Ledger, tx *txn.Tx) error { tx.Rollback(); return nil }, //nolint:unparam // the table's type
	"ledger aborted": func(_ *storetest.Node, ledger *txn.Ledger, _ *txn.Tx) error { return ledger.Abort() },
	"store closed":   func(node *storetest.Node, _ *txn.Ledger, _ *txn.Tx) error { return node.Close() },
}

func TestEndedTransactionRefusesEveryCall(t *testing.T) {
	for name, end := range enders {
		node := storetest.Genesis(t, 25)
		ledger := node.Next()
		tx, err := ledger.Begin()
		check(t, errors.Join(err, tx.Put(bob), end(node, ledger, tx)))
		for call, err := range calls(tx) {
			if !errors.Is(err, store.ErrClosed) {
				t.Errorf("%s: %s gave %v, want ErrClosed", name, call, err)
			}
		}
		tx.Rollback()
		check(t, ledger.Abort())
	}
}

func TestZeroValuesGiveErrors(t *testing.T) {
	for call, err := range calls(new(txn.Tx)) {
		if err == nil {
			t.Errorf("%s succeeded", call)
		}
	}
	if _, err := new(txn.Ledger).Update(storetest.Put()); err == nil {
		t.Error("Update succeeded")
	}
}

func TestOnlyTheInnermostTransactionIsUsable(t *testing.T) {
	node := storetest.Genesis(t, 25)
	ledger := node.Next()
	_, err := ledger.Update(func(outer *txn.Tx) error {
		_, beginErr := ledger.Begin()
		_, sealErr := node.Seal(t.Context(), ledger, 25)
		_, commitErr := outer.Commit()
		if beginErr == nil || sealErr == nil || commitErr == nil || ledger.Stage() == nil {
			t.Errorf("inside Update: Begin gave %v, Seal %v, Commit %v", beginErr, sealErr, commitErr)
		}
		_, err := outer.Nested(func(inner *txn.Tx) error {
			for call, err := range calls(outer) {
				if err == nil {
					t.Errorf("%s on the outer transaction succeeded", call)
				}
			}
			return inner.Put(bob)
		})
		return err
	})
	check(t, err)
	if has(t, ledger, alice) || !has(t, ledger, bob) {
		t.Error("the refused calls changed the ledger")
	}
	node.Finish(ledger)
	if _, err := ledger.Begin(); !errors.Is(err, store.ErrClosed) {
		t.Errorf("Begin on a sealed ledger gave %v", err)
	}
}

func TestMalformedEntriesAreRefused(t *testing.T) {
	longDomain, manySigners, noKey := sample.Account(1, 1), sample.Account(1, 1), sample.Account(1, 1)
	longDomain.Data.Account.HomeDomain = xdr.String32(strings.Repeat("x", 33))
	for range 21 {
		manySigners.Data.Account.Signers = append(manySigners.Data.Account.Signers, xdr.Signer{Key: xdr.SignerKey{Ed25519: new(xdr.Uint256)}})
	}
	noKey.Data.Account.AccountId.Ed25519 = nil
	changes, err := storetest.Genesis(t, 25).Next().Update(func(tx *txn.Tx) error {
		for i, entry := range []xdr.LedgerEntry{
			{}, {Data: xdr.LedgerEntryData{Type: 99}}, longDomain, manySigners, noKey, sample.Code(1, 16<<20),
			sample.Data(1, strings.Repeat("x", 33), sample.Persistent, ""), sample.Data(1, "k", 7, ""),
		} {
			if tx.Put(entry) == nil {
				t.Errorf("entry %d was accepted", i)
			}
		}
		if _, _, err := tx.Get(xdr.LedgerKey{}); err == nil || tx.Delete(xdr.LedgerKey{Type: 99}) == nil {
			t.Error("a malformed key was accepted")
		}
		return nil
	})
	if err != nil || changes != nil {
		t.Errorf("got %v and %v", changes, err)
	}
}

func TestEntriesAreCopied(t *testing.T) {
	_, err := storetest.Genesis(t, 25).Next().Update(func(tx *txn.Tx) error {
		mine := sample.Account(1, 10)
		check(t, tx.Put(mine))
		mine.Data.Account.Balance++
		for range 2 {
			got, _, err := tx.Get(sample.Key(mine))
			if err != nil || got.Data.Account.Balance != 10 || mine.LastModifiedLedgerSeq != 0 {
				t.Errorf("got %+v, %v", got.Data.Account, err)
			}
			got.Data.Account.Balance++
		}
		return nil
	})
	check(t, err)
}

func TestPanicRollsBack(t *testing.T) {
	ledger := storetest.Genesis(t, 25).Next()
	explode := func(tx *txn.Tx) error {
		check(t, tx.Put(alice))
		panic("the caller's own")
	}
	for name, run := range map[string]func(){
		"Update": func() { _, _ = ledger.Update(explode) },
		"Nested": func() {
			_, _ = ledger.Update(func(tx *txn.Tx) error { _, err := tx.Nested(explode); return err })
		},
		"Stage": func() { _ = ledger.Stage(writer(storetest.Put(bob), bob), writer(explode, alice)) },
	} {
		func() {
			defer func() {
				if got := recover(); got != "the caller's own" {
					t.Errorf("%s: recovered %v", name, got)
				}
			}()
			run()
		}()
		if has(t, ledger, alice) || has(t, ledger, bob) {
			t.Errorf("%s kept a write", name)
		}
	}
}

func TestSavepointsNestUpToTheirLimit(t *testing.T) {
	ledger := storetest.Genesis(t, 25).Next()
	if _, err := ledger.Update(nest(txn.MaxSavepointDepth + 1)); !errors.Is(err, store.ErrTooLarge) {
		t.Errorf("one savepoint too many gave %v", err)
	}
	if changes, err := ledger.Update(nest(txn.MaxSavepointDepth)); err != nil || len(changes) != txn.MaxSavepointDepth+1 {
		t.Errorf("got %d changes and %v", len(changes), err)
	}
}
