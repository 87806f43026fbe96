package ops_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

func TestAutoRestoreRestoresAllOrNothing(t *testing.T) {
	archived, expired := storetest.Data(1, "a", storetest.Persistent, "x"), storetest.Data(1, "b", storetest.Persistent, "y")
	node := storetest.Genesis(t, 25, storetest.QuickEviction(), archived, storetest.TTL(archived, 1), expired, storetest.TTL(expired, 9))
	node.IdleUntil(9)
	tx, err := node.Next().Begin()
	check(t, err)
	rules, err := ops.NetworkRules(tx)
	check(t, err)
	restore := func(readBytes xdr.Uint32, marks ...xdr.Uint32) (ops.Result[xdr.InvokeHostFunctionResultCode], error) {
		return ops.AutoRestore(tx, rules, xdr.SorobanTransactionData{
			Ext:       xdr.SorobanTransactionDataExt{V: 1, ResourceExt: &xdr.SorobanResourcesExtV0{ArchivedSorobanEntries: marks}},
			Resources: xdr.SorobanResources{Footprint: xdr.LedgerFootprint{ReadWrite: sample.Keys(archived, expired)}, DiskReadBytes: readBytes},
		})
	}
	size := xdr.Uint32(len(sample.XDR(archived)) + len(sample.XDR(expired)))
	if got, err := restore(size, 0); err != nil || got.Code != xdr.InvokeHostFunctionResultCodeInvokeHostFunctionEntryArchived {
		t.Errorf("with one mark: %+v, %v", got, err)
	}
	if got, err := restore(size-1, 0, 1); err != nil || got.Code != xdr.InvokeHostFunctionResultCodeInvokeHostFunctionResourceLimitExceeded {
		t.Errorf("with too few bytes: %+v, %v", got, err)
	}
	if _, err := restore(size, 2); err == nil || !strings.Contains(err.Error(), "archivedSorobanEntries has 2") {
		t.Errorf("with a mark past the footprint: %v", err)
	}

	var writes []ops.Write
	for entry, status := range map[*xdr.LedgerEntry]txn.Status{&archived: txn.Archived, &expired: txn.Expired} {
		before, err := tx.Lookup(sample.Key(*entry))
		if check(t, err); before.Status != status {
			t.Fatalf("an entry is %v, want %v", before.Status, status)
		}
		writes = append(writes, ops.Write{Before: before, Entry: *entry, LiveUntil: 29})
	}
	got, err := restore(size, 0, 1)
	rent, rentErr := ops.WriteRent(rules, 10, writes...)
	if check(t, errors.Join(err, rentErr)); !got.Succeeded() || got.Rent != rent || rent == 0 {
		t.Errorf("the result is %+v, and the rent of its writes %d", got, rent)
	}
	for _, key := range sample.Keys(archived, expired) {
		if item, err := tx.Lookup(key); err != nil || item.Status != txn.Live || item.LiveUntil != 29 || item.Entry.LastModifiedLedgerSeq != 10 {
			t.Errorf("a restored entry is %+v, %v", item, err)
		}
	}
}

func TestAutoRestoreNeedsProtocol23(t *testing.T) {
	_, err := storetest.Genesis(t, 22).Next().Update(func(tx *txn.Tx) error {
		rules, err := ops.NetworkRules(tx)
		check(t, err)
		_, err = ops.AutoRestore(tx, rules, xdr.SorobanTransactionData{})
		return err
	})
	if !errors.Is(err, store.ErrUnsupported) {
		t.Error(err)
	}
}

// With these prices 1 KiB costs 1,000 / 1,215 a ledger, and writing a TTL costs 2,500 + 42.
func TestWriteRentChargesGrowthForTheLedgersLeft(t *testing.T) {
	rules, err := ops.NetworkRules(pubnetSettings{protocol: 25})
	check(t, err)
	ofSize := func(size int) xdr.LedgerEntry {
		return sample.Data(1, "a", sample.Persistent, strings.Repeat("x", size-len(sample.XDR(sample.Data(1, "a", sample.Persistent, "")))))
	}
	before := txn.Item{Entry: ofSize(1024), Status: txn.Live, LiveUntil: 100 + 1214}
	for name, c := range map[string]struct {
		write ops.Write
		want  int64
	}{
		"created":            {ops.Write{Entry: ofSize(1024), LiveUntil: 100 + 1214}, 1000 + 2542},
		"grown":              {ops.Write{Before: before, Entry: ofSize(3072), LiveUntil: before.LiveUntil}, 2000},
		"grown and extended": {ops.Write{Before: before, Entry: ofSize(3072), LiveUntil: before.LiveUntil + 1215}, 2000 + 3000 + 2542},
		"shrunk":             {ops.Write{Before: before, Entry: ofSize(512), LiveUntil: before.LiveUntil}, 0},
	} {
		if got, err := ops.WriteRent(rules, 100, c.write); got != c.want || err != nil {
			t.Errorf("%s: %d (%v), want %d", name, got, err, c.want)
		}
	}
}
