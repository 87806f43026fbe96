package ops_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

func writing(read, write int, entries ...xdr.LedgerEntry) *xdr.SorobanResources {
	return &xdr.SorobanResources{
		Footprint: xdr.LedgerFootprint{ReadWrite: sample.Keys(entries...)}, DiskReadBytes: xdr.Uint32(read), WriteBytes: xdr.Uint32(write),
	}
}

// restore runs the operation as a transaction, and returns the types of its changes.
func restore(t *testing.T, ledger *txn.Ledger, resources *xdr.SorobanResources, fee int64, want xdr.RestoreFootprintResultCode) (types []xdr.LedgerEntryChangeType) {
	t.Helper()
	rules := rulesOf(t, ledger)
	changes, err := ledger.Update(func(tx *txn.Tx) error {
		result, err := ops.RestoreFootprint(tx, rules, ops.Input{Resources: resources, RefundableFee: fee})
		if result.Code != want || !result.Succeeded() && result.Rent != 0 {
			t.Errorf("got %+v, want code %v", result, want)
		}
		return err
	})
	check(t, err)
	for _, change := range changes {
		types = append(types, change.Type)
	}
	return types
}

// nodeWithArchived returns a store whose hot archive holds the entry expired.
func nodeWithArchived(t *testing.T) *storetest.Node {
	node := storetest.Genesis(t, 25, sample.Archival(nil), expired, sample.TTL(expired, 1))
	node.IdleUntil(8)
	if status := node.Lookup(expired).Status; status != store.Archived {
		t.Fatalf("the entry is %v, want it archived", status)
	}
	return node
}

func TestRestoreFailuresAndSkipsChangeNothing(t *testing.T) {
	size := sizeOf(expired)
	ledger := newNode(t, 25).Next()
	for name, c := range map[string]struct {
		resources *xdr.SorobanResources
		fee       int64
		code      xdr.RestoreFootprintResultCode
	}{
		"no Soroban data":     {nil, math.MaxInt64, malformed},
		"a read-only key":     {reading(size, expired), math.MaxInt64, malformed},
		"temporary data":      {writing(1000, 1000, expired, lastDay), math.MaxInt64, malformed},
		"an account":          {writing(1000, 1000, sample.Account(1, 1)), math.MaxInt64, malformed},
		"too many bytes read": {writing(size-1, size, expired), math.MaxInt64, limitExceeded},
		"too many written":    {writing(size, size-1, expired), math.MaxInt64, limitExceeded},
		"too small a fee":     {writing(size, size, expired), 1, cannotPay},
		"live and absent":     {writing(0, 0, live, sample.Code(9, 1)), 0, success},
	} {
		if changes := restore(t, ledger, c.resources, c.fee, c.code); changes != nil {
			t.Errorf("%s: changed %v", name, changes)
		}
	}
}

func TestRestoreInPlaceWritesOnlyTheTTL(t *testing.T) {
	for protocol, want := range map[uint32][]xdr.LedgerEntryChangeType{
		22: {xdr.LedgerEntryChangeTypeLedgerEntryState, xdr.LedgerEntryChangeTypeLedgerEntryUpdated},
		23: {xdr.LedgerEntryChangeTypeLedgerEntryRestored, xdr.LedgerEntryChangeTypeLedgerEntryRestored},
	} {
		node := newNode(t, protocol)
		ledger := node.Next()
		if got := restore(t, ledger, writing(1000, 1000, expired), math.MaxInt64, success); !slices.Equal(got, want) {
			t.Errorf("protocol %d: changes are %v, want %v", protocol, got, want)
		}
		node.Finish(ledger)
		if item := node.Lookup(expired); item.Status != store.Live || item.LiveUntil != 2+20-1 || item.Entry.LastModifiedLedgerSeq != 1 {
			t.Errorf("protocol %d: got %+v", protocol, item)
		}
	}
}

// The first restore takes the entry out of the hot archive, so the second has nothing to restore.
func TestRestoreDeleteRestoreLeavesTheEntryGone(t *testing.T) {
	node := nodeWithArchived(t)
	ledger := node.Next()
	restore(t, ledger, writing(1000, 1000, expired), math.MaxInt64, success)
	_, err := ledger.Update(func(tx *txn.Tx) error {
		return errors.Join(tx.Delete(sample.Key(expired)), ttlstore.DeleteTTL(tx, sample.KeyHash(expired)))
	})
	check(t, err)
	if changes := restore(t, ledger, writing(1000, 1000, expired), 0, success); changes != nil {
		t.Errorf("the second restore changed %v", changes)
	}
	node.Finish(ledger)
	if status := node.Lookup(expired).Status; status != store.Absent {
		t.Errorf("the entry is %v, want it absent", status)
	}
	node.MustVerify()
	for _, rec := range chaintest.NewestRecords(t, node) {
		if rec.LiveEntry == nil || rec.LiveEntry.Data.ConfigSetting == nil {
			t.Errorf("level 0 holds a %v that is not a setting", rec.Type)
		}
	}
}

// A failed restore leaves the entry archived. After a successful one, the next transaction can use it.
func TestOnlyASuccessfulRestoreLeavesTheHotArchive(t *testing.T) {
	node := nodeWithArchived(t)
	ledger := node.Next()
	restore(t, ledger, writing(1000, 1000, expired), 1, cannotPay)
	undone := errors.New("undone")
	_, err := ledger.Update(func(tx *txn.Tx) error {
		_, err := ops.RestoreFootprint(tx, ops.Baseline(), ops.Input{Resources: writing(0, 0, expired)})
		return errors.Join(err, undone)
	})
	if !errors.Is(err, undone) {
		t.Fatal(err)
	}
	node.Finish(ledger)
	if status := node.Lookup(expired).Status; status != store.Archived {
		t.Fatalf("after failed restores the entry is %v, want it archived", status)
	}

	ledger = node.Next()
	restore(t, ledger, writing(1000, 1000, expired), math.MaxInt64, success)
	_, err = ledger.Update(func(tx *txn.Tx) error {
		entry, found, err := tx.Get(sample.Key(expired))
		_, archived, archiveErr := tx.GetArchived(sample.Key(expired))
		if !found || archived || uint32(entry.LastModifiedLedgerSeq) != tx.Sequence() {
			t.Errorf("the next transaction finds it: %v, archived: %v, last modified in %d", found, archived, entry.LastModifiedLedgerSeq)
		}
		return errors.Join(err, archiveErr)
	})
	check(t, err)
	node.Finish(ledger)
	node.MustVerify()
}
