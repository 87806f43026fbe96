package store_test

import (
	"crypto/sha256"
	"errors"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

// closeWithMeta closes a ledger of the given transactions, each in one cluster with the entry declared read-write or
// else outside a stage, and returns the meta that the node would publish.
func closeWithMeta(t *testing.T, node *storetest.Node, inCluster bool, entry xdr.LedgerEntry, works []func(*txn.Tx) error) xdr.LedgerCloseMeta {
	ledger, closed := node.Next(), &xdr.LedgerCloseMetaV0{}
	runAll := func(update func(func(*txn.Tx) error) (xdr.LedgerEntryChanges, error)) error {
		for _, work := range works {
			changes, err := update(work)
			if err != nil {
				return err
			}
			result := xdr.TransactionResultMeta{TxApplyProcessing: xdr.TransactionMeta{Operations: &[]xdr.OperationMeta{{Changes: changes}}}}
			result.Result.Result.Result.Code = xdr.TransactionResultCodeTxTooLate // the code that needs no body
			closed.TxProcessing = append(closed.TxProcessing, result)
		}
		return nil
	}
	if inCluster {
		check(t, ledger.Stage(func(c *txn.Cluster) error {
			return runAll(func(work func(*txn.Tx) error) (xdr.LedgerEntryChanges, error) {
				return c.Update(xdr.LedgerFootprint{ReadWrite: sample.Keys(entry)}, work)
			})
		}))
	} else {
		check(t, runAll(ledger.Update))
	}
	node.Finish(ledger)
	closed.LedgerHeader = xdr.LedgerHeaderHistoryEntry{Header: node.Header(), Hash: sha256.Sum256(sample.XDR(node.Header()))}
	return xdr.LedgerCloseMeta{V0: closed}
}

func TestFollowerGetsTheTTLsOfANode(t *testing.T) {
	type work = func(*txn.Tx) error
	code := sample.Code(1, 1)
	hash := sample.KeyHash(code)
	update := func(liveUntil uint32) work {
		return func(tx *txn.Tx) error { return ttlstore.UpdateTTL(tx, *sample.TTL(code, liveUntil).Data.Ttl) }
	}
	bump := func(liveUntil uint32) work {
		return func(tx *txn.Tx) error { return ttlstore.RecordROTTLBumpForMeta(tx, hash, liveUntil) }
	}
	recreate := func(tx *txn.Tx) error {
		return errors.Join(tx.Delete(sample.Key(code)), ttlstore.DeleteTTL(tx, hash), storetest.Put(code, sample.TTL(code, 50))(tx))
	}
	restoreAndLower := func(tx *txn.Tx) error {
		_, err := tx.Restore(sample.Key(code), 90)
		return errors.Join(err, update(70)(tx))
	}
	const archived = 0
	for name, c := range map[string]struct {
		start     uint32
		inCluster bool
		works     []work
		want      uint32
	}{
		"lowered":                    {100, false, []work{update(50)}, 50},
		"raised, then lowered":       {100, false, []work{update(200), update(150)}, 150},
		"lowered, then raised":       {100, false, []work{update(50), update(60)}, 60},
		"deleted and created lower":  {100, false, []work{recreate}, 50},
		"bumped, then created lower": {100, false, []work{bump(200), recreate}, 50},
		"two bumps":                  {100, false, []work{bump(300), bump(200)}, 300},
		"lowered, then two bumps":    {100, false, []work{update(50), bump(80), bump(60)}, 80},
		"bumped, flushed, lowered":   {100, true, []work{bump(300), update(200)}, 200},
		"expired, restored, lowered": {1, false, []work{restoreAndLower}, 70},
		"evicted, restored, lowered": {archived, false, []work{restoreAndLower}, 70},
	} {
		t.Run(name, func(t *testing.T) {
			start := func() *storetest.Node {
				if c.start != archived {
					return storetest.Genesis(t, 25, code, sample.TTL(code, c.start))
				}
				node := storetest.Genesis(t, 25, code, sample.TTL(code, 1), sample.Archival(nil))
				if node.IdleUntil(8); node.Lookup(code).Status != store.Archived {
					t.Fatal("the entry was not evicted")
				}
				return node
			}
			follower := start()
			check(t, follower.Apply(t.Context(), closeWithMeta(t, start(), c.inCluster, code, c.works)))
			if got := follower.Lookup(code).LiveUntil; got != c.want {
				t.Errorf("the TTL is %d, want %d", got, c.want)
			}
		})
	}
}
