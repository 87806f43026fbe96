package ttlstore_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

var (
	check = storetest.Check

	entry     = sample.Data(1, "key", sample.Persistent, "value")
	keyHash   = sample.KeyHash(entry)
	readOnly  = xdr.LedgerFootprint{ReadOnly: sample.Keys(entry)}
	readWrite = xdr.LedgerFootprint{ReadWrite: sample.Keys(entry)}
	errUndo   = errors.New("undo")
)

type work = func(*txn.Tx) error

// newNode holds entry, live until ledger 100. Its next ledger is 2.
func newNode(t *testing.T) *storetest.Node {
	return storetest.Genesis(t, 25, entry, sample.TTL(entry, 100))
}

func ttl(liveUntil uint32) xdr.TtlEntry { return *sample.TTL(entry, liveUntil).Data.Ttl }

func create(v uint32) work { return func(tx *txn.Tx) error { return ttlstore.CreateTTL(tx, ttl(v)) } }
func update(v uint32) work { return func(tx *txn.Tx) error { return ttlstore.UpdateTTL(tx, ttl(v)) } }
func extend(v uint32) work {
	return func(tx *txn.Tx) error { return ttlstore.ExtendTTL(tx, keyHash, v) }
}
func remove(tx *txn.Tx) error { return ttlstore.DeleteTTL(tx, keyHash) }

func silently(v uint32) work {
	return func(tx *txn.Tx) error { return ttlstore.UpdateTTLNoDelta(tx, ttl(v)) }
}

func bump(v uint32) work {
	return func(tx *txn.Tx) error { return ttlstore.RecordROTTLBumpForMeta(tx, keyHash, v) }
}

func deferBump(v uint32) work {
	return func(tx *txn.Tx) error { return ttlstore.DeferROTTLBump(tx, keyHash, v) }
}

func mutate(v uint32) work {
	return func(tx *txn.Tx) error {
		_, err := ttlstore.GetTTLMut(tx, keyHash, func(ttl *xdr.TtlEntry) { ttl.LiveUntilLedgerSeq = xdr.Uint32(v) })
		return err
	}
}

// sees fails unless the transaction reads the given liveUntil, or no TTL if that is zero.
func sees(want uint32) work {
	return func(tx *txn.Tx) error {
		got, found, err := ttlstore.GetTTL(tx, keyHash)
		if err == nil && (uint32(got.LiveUntilLedgerSeq) != want || found != (want != 0)) {
			err = fmt.Errorf("the transaction sees %d, want %d", got.LiveUntilLedgerSeq, want)
		}
		return err
	}
}

func all(steps ...work) work {
	return func(tx *txn.Tx) (err error) {
		for _, step := range steps {
			err = errors.Join(err, step(tx))
		}
		return err
	}
}

func undone(steps ...work) work {
	return func(tx *txn.Tx) error {
		_, err := tx.Nested(func(tx *txn.Tx) error {
			if err := all(steps...)(tx); err != nil {
				return err
			}
			return errUndo
		})
		if errors.Is(err, errUndo) {
			return nil
		}
		return err
	}
}

// describe writes each change as its type, its liveUntil and its last-modified ledger.
func describe(changes xdr.LedgerEntryChanges) string {
	var words []string
	for _, change := range changes {
		word := strings.TrimPrefix(change.Type.String(), "LedgerEntryChangeTypeLedgerEntry")
		if entry, ok := change.GetLedgerEntry(); ok {
			word += fmt.Sprintf(" %d@%d", entry.Data.Ttl.LiveUntilLedgerSeq, entry.LastModifiedLedgerSeq)
		}
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}

// bucketRecord describes what level 0 holds for the TTL.
func bucketRecord(t *testing.T, node *storetest.Node) string {
	for _, rec := range chaintest.NewestRecords(t, node) {
		if rec.DeadEntry != nil && rec.DeadEntry.Ttl != nil {
			return "Dead"
		}
		if rec.LiveEntry != nil && rec.LiveEntry.Data.Ttl != nil {
			kind := strings.TrimSuffix(strings.TrimPrefix(rec.Type.String(), "BucketEntryType"), "entry")
			return fmt.Sprintf("%s %d@%d", kind, rec.LiveEntry.Data.Ttl.LiveUntilLedgerSeq, rec.LiveEntry.LastModifiedLedgerSeq)
		}
	}
	return ""
}

func TestOneTransaction(t *testing.T) {
	for _, c := range []struct {
		name            string
		work            work
		changes, bucket string
	}{
		{"update", all(update(50), sees(50)), "State 100@1, Updated 50@2", "Live 50@2"},
		{"update to the same value", all(update(100), silently(100), mutate(100)), "", ""},
		{"mutate", mutate(120), "State 100@1, Updated 120@2", "Live 120@2"},
		{"extend", all(extend(120), sees(120)), "State 100@1, Updated 120@2", "Live 120@2"},
		{"extend to no more", all(extend(100), extend(99), bump(100), deferBump(99)), "", ""},
		{"extend what is missing", all(remove, extend(120), bump(120), mutate(120), sees(0)), "State 100@1, Removed", "Dead"},
		{"silent update", all(silently(120), sees(120)), "", "Live 120@2"},
		{"update after a silent one", all(silently(120), update(130)), "State 120@2, Updated 130@2", "Live 130@2"},
		{"reported bump", all(bump(120), sees(100)), "State 100@1, Updated 120@2", "Live 120@2"},
		{"highest reported bump", all(bump(130), bump(120)), "State 100@1, Updated 130@2", "Live 130@2"},
		{"unreported bump", all(deferBump(120), sees(100)), "", "Live 120@2"},
		{"delete then create is an update", all(remove, create(30), extend(40)), "State 100@1, Updated 40@2", "Live 40@2"},
		{"a bump does not outlive its TTL", all(bump(500), remove, create(30)), "State 100@1, Updated 30@2", "Live 30@2"},
		{"a savepoint undoes everything", all(undone(update(1), silently(2), bump(500), deferBump(600), remove), sees(100)), "", ""},
		{"a savepoint gives back a bump", all(bump(120), undone(remove)), "State 100@1, Updated 120@2", "Live 120@2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			node := newNode(t)
			ledger := node.Next()
			changes, err := ledger.Update(c.work)
			check(t, err)
			node.Finish(ledger)
			if got := describe(changes); got != c.changes {
				t.Errorf("the changes are %q, want %q", got, c.changes)
			}
			if got := bucketRecord(t, node); got != c.bucket {
				t.Errorf("the bucket has %q, want %q", got, c.bucket)
			}
		})
	}
}

func TestCreatedTTLIsRecordedOnceWithItsFinalValue(t *testing.T) {
	node := storetest.Genesis(t, 25)
	ledger := node.Next()
	changes, err := ledger.Update(all(create(10), extend(20), update(30), mutate(40), silently(50)))
	check(t, err)
	node.Finish(ledger)
	if got := describe(changes) + "; " + bucketRecord(t, node); got != "Created 50@2; Init 50@2" {
		t.Error(got)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	ledger := newNode(t).Next()
	for name, w := range map[string]work{
		"creating twice":         create(1),
		"updating nothing":       all(remove, update(1)),
		"silently updating none": all(remove, silently(1)),
		"changing the key hash": func(tx *txn.Tx) error {
			_, err := ttlstore.GetTTLMut(tx, keyHash, func(ttl *xdr.TtlEntry) { ttl.KeyHash[0]++ })
			return err
		},
		"flushing inside a transaction": func(*txn.Tx) error { return ttlstore.FlushDeferredROTTLBumps(ledger) },
	} {
		if _, err := ledger.Update(w); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestEntryIsLiveThroughItsLastLedger(t *testing.T) {
	_, err := newNode(t).Next().Update(func(tx *txn.Tx) error {
		var got []bool
		for _, step := range []work{update(2), update(1), remove} {
			check(t, step(tx))
			live, err := ttlstore.IsEntryLive(tx, keyHash)
			check(t, err)
			got = append(got, live)
		}
		if want := []bool{true, false, false}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
	check(t, err)
}

func TestLedgerStartIgnoresTheLedgersWrites(t *testing.T) {
	node := newNode(t)
	ledger := node.Next()
	_, err := ledger.Update(remove)
	check(t, err)
	start := ttlstore.CaptureTTLBucketListSnapshot(ledger)
	if got, found, err := ttlstore.GetTTLAtLedgerStart(start, keyHash); !found || got != ttl(100) {
		t.Errorf("got %v, %v, %v", got, found, err)
	}
	node.Finish(ledger)
	if _, _, err := ttlstore.GetTTLAtLedgerStart(start, keyHash); !errors.Is(err, store.ErrClosed) {
		t.Errorf("after the ledger: %v, want ErrClosed", err)
	}
}

type step struct {
	footprint xdr.LedgerFootprint
	work      work
}

func cluster(steps ...step) func(*txn.Cluster) error {
	return func(c *txn.Cluster) error {
		for _, s := range steps {
			if _, err := c.Update(s.footprint, s.work); err != nil && !errors.Is(err, errUndo) {
				return err
			}
		}
		return nil
	}
}

// The order of the bumps does not matter, nor whether they share a cluster.
func TestHighestBumpWins(t *testing.T) {
	high, low, unseen := step{readOnly, bump(300)}, step{readOnly, extend(200)}, step{readOnly, sees(100)}
	flushing := func(c *txn.Cluster) error { return errors.Join(cluster(low)(c), ttlstore.FlushDeferredROTTLBumps(c)) }
	for name, stage := range map[string][]func(*txn.Cluster) error{
		"in one cluster":          {cluster(high, unseen, low)},
		"high in the first":       {cluster(high), cluster(low, unseen)},
		"high in the second":      {cluster(low), cluster(high)},
		"when a cluster flushes":  {cluster(high), flushing},
		"but not one rolled back": {cluster(high, step{readOnly, all(bump(900), func(*txn.Tx) error { return errUndo })})},
	} {
		node := newNode(t)
		ledger := node.Next()
		check(t, ledger.Stage(stage...))
		check(t, ledger.Stage(cluster(step{readOnly, sees(300)})))
		node.Finish(ledger)
		if got := node.Lookup(entry).LiveUntil; got != 300 {
			t.Errorf("%s: live until %d, want 300", name, got)
		}
	}
}

// A bump is written like any other change, so its TTL entry is last modified in the ledger that flushes it.
func TestFlushedBumpIsStampedWithTheLedger(t *testing.T) {
	node := newNode(t)
	ledger := node.Next()
	_, err := ledger.Update(deferBump(200))
	check(t, err)
	check(t, ttlstore.FlushROTTLBumpsForWriteFootprint(ledger, sample.Keys(sample.Account(1, 1), sample.Code(1, 1))))
	_, err = ledger.Update(sees(100))
	check(t, err)
	check(t, ttlstore.FlushROTTLBumpsForWriteFootprint(ledger, readWrite.ReadWrite))
	_, err = ledger.Update(sees(200))
	check(t, err)
	node.Finish(ledger)
	if got := bucketRecord(t, node); got != "Live 200@2" {
		t.Errorf("the bucket has %q, want Live 200@2", got)
	}
}

func TestFlushStandsWhenTheWriterFails(t *testing.T) {
	failing := step{readWrite, func(*txn.Tx) error { return errUndo }}
	check(t, newNode(t).Next().Stage(cluster(step{readOnly, bump(200)}, failing, step{readOnly, sees(200)})))
}

// Writing a TTL's own value is no change, and a record of it would alter the hash.
func TestRewritingAnEntryLeavesItsTTLOutOfTheBucket(t *testing.T) {
	node := newNode(t)
	ledger := node.Next()
	check(t, ledger.Stage(cluster(step{readWrite, all(storetest.Put(entry), update(100))})))
	node.Finish(ledger)
	if got := bucketRecord(t, node); got != "" || node.Lookup(entry).Entry.LastModifiedLedgerSeq != 2 {
		t.Errorf("the bucket has the TTL record %q, or lacks the entry", got)
	}
}

// Neither a later transaction of the cluster nor the next stage may find the entry in the committed state.
func TestDeletedEntryStaysAbsent(t *testing.T) {
	absent := all(sees(0), func(tx *txn.Tx) error {
		if _, found, err := tx.Get(sample.Key(entry)); found || err != nil {
			return fmt.Errorf("the deleted entry is found: %v, %w", found, err)
		}
		return nil
	})
	node := newNode(t)
	ledger := node.Next()
	deleteBoth := all(remove, func(tx *txn.Tx) error { return tx.Delete(sample.Key(entry)) })
	check(t, ledger.Stage(cluster(step{readOnly, bump(200)}, step{readWrite, deleteBoth}, step{readOnly, absent})))
	check(t, ledger.Stage(cluster(step{readOnly, absent})))
	node.Finish(ledger)
	if status := node.Lookup(entry).Status; status != store.Absent {
		t.Errorf("the entry is %v", status)
	}
}
