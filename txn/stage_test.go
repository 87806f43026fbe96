package txn_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

func declared(footprint xdr.LedgerFootprint, work func(*txn.Tx) error) func(*txn.Cluster) error {
	return func(c *txn.Cluster) error {
		_, err := c.Update(footprint, work)
		return err
	}
}

func writer(work func(*txn.Tx) error, writable ...xdr.LedgerEntry) func(*txn.Cluster) error {
	return declared(xdr.LedgerFootprint{ReadWrite: sample.Keys(writable...)}, work)
}

func TestClustersRunTogetherAndSeeTheirOwnAndEarlierWrites(t *testing.T) {
	ledger := storetest.Genesis(t, 25).Next()
	earlier := sample.Account(3, 30)
	check(t, ledger.Stage(writer(storetest.Put(earlier), earlier)))
	var written sync.WaitGroup
	written.Add(2)
	cluster := func(own xdr.LedgerEntry) func(*txn.Cluster) error {
		return func(c *txn.Cluster) error {
			err := writer(storetest.Put(own), own)(c)
			written.Done()
			written.Wait() // returns only if both clusters are running
			return errors.Join(err, declared(xdr.LedgerFootprint{ReadOnly: sample.Keys(own, earlier)}, func(tx *txn.Tx) error {
				for _, entry := range []xdr.LedgerEntry{own, earlier} {
					if _, found, err := tx.Get(sample.Key(entry)); !found || err != nil {
						t.Errorf("the account with %d is found: %v (%v)", entry.Data.Account.Balance, found, err)
					}
				}
				return nil
			})(c))
		}
	}
	check(t, ledger.Stage(cluster(alice), cluster(bob)))
	if !has(t, ledger, alice) || !has(t, ledger, bob) {
		t.Error("the barrier lost a write")
	}
}

func TestFaultyStageKeepsNothing(t *testing.T) {
	code := sample.Code(1, 1)
	ledger := storetest.Genesis(t, 25, code, sample.TTL(code, 100)).Next()
	readsAlice, readsCode := xdr.LedgerFootprint{ReadOnly: sample.Keys(alice)}, xdr.LedgerFootprint{ReadOnly: sample.Keys(code)}
	for name, c := range map[string]struct {
		cluster func(*txn.Cluster) error
		want    string
	}{
		"an undeclared write":  {writer(storetest.Put(alice)), "footprint"},
		"a read-only write":    {declared(readsAlice, storetest.Put(alice)), "footprint"},
		"a read-only deletion": {declared(readsCode, func(tx *txn.Tx) error { return ttlstore.DeleteTTL(tx, sample.KeyHash(code)) }), "footprint"},
		"an undeclared bump":   {writer(func(tx *txn.Tx) error { return ttlstore.DeferROTTLBump(tx, sample.KeyHash(code), 200) }), "footprint"},
		"two writers":          {writer(storetest.Put(bob), bob), "clusters 0 and 1"},
		"a reader of a write":  {declared(xdr.LedgerFootprint{ReadOnly: sample.Keys(bob)}, storetest.Put()), "clusters 0 and 1"},
		"a failing cluster":    {func(*txn.Cluster) error { return errUndo }, "cluster 1: undo"},
		"using the ledger":     {func(*txn.Cluster) error { _, err := ledger.Begin(); return errors.Join(err, ledger.Abort()) }, "a stage is running"},
	} {
		err := ledger.Stage(writer(storetest.Put(bob), bob), c.cluster)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, c.want)
		}
		for text, class := range map[string]error{"footprint": store.ErrOutsideFootprint, "clusters 0 and 1": store.ErrStageConflict} {
			if errors.Is(err, class) != (c.want == text) {
				t.Errorf("%s: errors.Is(%v, %v) is %v", name, err, class, c.want != text)
			}
		}
		if has(t, ledger, alice) || has(t, ledger, bob) {
			t.Errorf("%s: a write was kept", name)
		}
	}
}

func TestClusterEndsWithItsStage(t *testing.T) {
	var kept *txn.Cluster
	check(t, storetest.Genesis(t, 25).Next().Stage(func(c *txn.Cluster) error { kept = c; return nil }))
	if err := writer(storetest.Put(alice), alice)(kept); !errors.Is(err, store.ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
}
