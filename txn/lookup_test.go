package txn_test

import (
	"errors"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

func TestAClusterReadsOnlyItsFootprintTheSettingsAndTheLastHeader(t *testing.T) {
	declared, other := storetest.Data(1, "a", storetest.Persistent, "x"), storetest.Data(1, "b", storetest.Persistent, "y")
	node := storetest.Genesis(t, 25, declared, storetest.TTL(declared, 9), other, storetest.TTL(other, 9))
	work := func(tx *txn.Tx) error {
		key := sample.Key(other)
		_, _, get := tx.Get(key)
		_, _, archived := tx.GetArchived(key)
		_, raw := tx.GetRaw(sample.XDR(key))
		_, lookup := tx.Lookup(key)
		_, lookupRaw := tx.LookupRaw(sample.XDR(key))
		_, _, ttl := ttlstore.GetTTL(tx, sample.KeyHash(other))
		_, _, absent := tx.Get(sample.Key(storetest.Account(1, 0)))
		for i, err := range []error{get, archived, raw, lookup, lookupRaw, ttl, absent} {
			if !errors.Is(err, store.ErrOutsideFootprint) {
				t.Errorf("read %d gives %v", i, err)
			}
		}
		if item, err := tx.LookupRaw(sample.XDR(sample.Key(declared))); err != nil || item.Status != txn.Live || item.LiveUntil != 9 {
			t.Errorf("the declared entry is %+v, %v", item, err)
		}
		if last := tx.LastHeader().Header; last.LedgerSeq != 1 || last.BaseReserve != node.Header().BaseReserve {
			t.Errorf("the last header is %+v", last)
		}
		_, err := ops.NetworkRules(tx)
		return err
	}
	storetest.Check(t, node.Next().Stage(func(c *txn.Cluster) error {
		_, err := c.Update(xdr.LedgerFootprint{ReadOnly: sample.Keys(declared)}, work)
		return err
	}))
}

func TestARecordOutsideTheLedgerIsSeenAtOnceAndOutlastsIt(t *testing.T) {
	node := storetest.Genesis(t, 25)
	ledger := node.Next()
	tx, err := ledger.Begin()
	storetest.Check(t, err)
	listed := func() (all string) {
		for record, err := range tx.ScanRecords(nil) {
			storetest.Check(t, err)
			all += string(record.Key) + "=" + string(record.Value) + " "
		}
		return all
	}
	storetest.Check(t, errors.Join(tx.PutRecord([]byte("both"), []byte("ledger")), tx.DeleteRecord([]byte("a"))))
	_ = listed() // which must not remember that nothing lies between the two
	storetest.Check(t, errors.Join(node.PutRecord([]byte("b"), nil), node.PutRecord([]byte("both"), []byte("outside")), node.PutRecord([]byte("vote"), []byte("1"))))
	if vote, err := tx.GetRecord([]byte("vote")); string(vote) != "1" || err != nil || listed() != "b= both=ledger vote=1 " {
		t.Errorf("the transaction reads %q (%v) and lists %q", vote, err, listed())
	}
	_, err = tx.Commit()
	storetest.Check(t, err)
	_, err = node.Seal(t.Context(), ledger, 25)
	storetest.Check(t, errors.Join(err, node.PutRecord([]byte("vote"), []byte("2"))))

	expect := func(key, want string) {
		t.Helper()
		node.MustVerify()
		if got, err := node.GetRecord([]byte(key)); string(got) != want || err != nil {
			t.Errorf("the record %s is %q (%v), want %q", key, got, err, want)
		}
	}
	node.Crash()
	expect("both", "outside")
	storetest.Check(t, node.Pending().Commit(node.Pending().Header()))
	expect("both", "ledger")
	expect("vote", "2")
	ledger = node.Next()
	storetest.Check(t, errors.Join(node.DeleteRecord([]byte("vote")), ledger.Abort()))
	node.Crash()
	expect("vote", "")
	if err := node.PutRecord(make([]byte, 4097), nil); !errors.Is(err, store.ErrTooLarge) {
		t.Errorf("a long key gives %v", err)
	}
}
