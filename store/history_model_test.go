package store_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestANewNetworkKeepsHistoryFromItsFirstLedgerAndNoPastRecords(t *testing.T) {
	o := storetest.Options(vfs.NewMem())
	o.KeepHistory = &keepAll
	s, err := store.Genesis(t.Context(), storetest.Dir, store.Network{Passphrase: "test", Protocol: 25}, o)
	check(t, err)
	defer s.Close()
	sealed, err := sealWith(s, 2, putRecords(recordSet{"a": "b"}))
	check(t, err)
	check(t, sealed.Commit(sealed.Header()))
	past := snapshotAt(t, s, 1)
	_, err = past.GetRecord([]byte("a"))
	wantClass(t, err, store.ErrNotKept, "records", "ledger 1")
	_, err = past.StateSize()
	wantClass(t, err, store.ErrNotKept, "state size")
	_, err = collectRecords(past.ScanRecords(nil))
	wantClass(t, err, store.ErrNotKept, "records")
}

func changesOf(t *testing.T, snapshot *store.Snapshot, f store.ChangeFilter) (changes []store.EntryChange) {
	t.Helper()
	for change, err := range snapshot.Changes(t.Context(), f) {
		check(t, err)
		changes = append(changes, change)
	}
	return changes
}

// differences compares two whole states, and lists the entries that differ in key order.
func differences(t *testing.T, ledger uint32, before, after map[string]store.RawItem) (changes []store.EntryChange) {
	keys := maps.Clone(before)
	maps.Copy(keys, after)
	ordered := map[string]store.EntryChange{}
	for key := range keys {
		was, is := before[key], after[key]
		if bytes.Equal(was.Entry, is.Entry) && was.LiveUntil == is.LiveUntil && (was.Status == store.Archived) == (is.Status == store.Archived) {
			continue
		}
		place, err := ledgerkey.AppendKey(nil, []byte(key))
		if check(t, err); ledgerkey.Type(place) != xdr.LedgerEntryTypeTtl {
			ordered[string(place)] = store.EntryChange{Ledger: ledger, Key: []byte(key), Before: was, After: is}
		}
	}
	for _, place := range slices.Sorted(maps.Keys(ordered)) {
		changes = append(changes, ordered[place])
	}
	return changes
}

func wantChanges(t *testing.T, what string, got, want []store.EntryChange) {
	t.Helper()
	if len(want) == 0 || !slices.EqualFunc(got, want, func(a, b store.EntryChange) bool {
		return a.Ledger == b.Ledger && bytes.Equal(a.Key, b.Key) && sameRawItem(a.Before, b.Before) && sameRawItem(a.After, b.After)
	}) {
		t.Errorf("%s: the %d changes are not the %d differences between the ledgers", what, len(got), len(want))
	}
}

func TestChangesAreTheDifferencesBetweenLedgers(t *testing.T) {
	t.Parallel()
	c := chaintest.Generate(t, deepPlan(100))
	node := c.Import(t)
	node.Keep(store.Retention{Ledgers: 100})
	_, err := node.Follow(t.Context(), c.Metas, store.FollowOptions{})
	check(t, err)
	since, until := c.Start+20, c.Last-25
	snapshot := snapshotAt(t, node.Store, until)
	contract := sample.Data(1, "", sample.Persistent, "").Data.ContractData.Contract.ContractId
	for name, filter := range map[string]store.Filter{"all": {}, "contract": {Contract: contract}, "asset": {Asset: new(sample.Asset(1))}} {
		first := rawItemsOf(t, snapshotAt(t, node.Store, since), filter)
		var want []store.EntryChange
		state := first
		for ledger := since + 1; ledger <= until; ledger++ {
			next := rawItemsOf(t, snapshotAt(t, node.Store, ledger), filter)
			want, state = append(want, differences(t, ledger, state, next)...), next
		}
		wantChanges(t, name, changesOf(t, snapshot, store.ChangeFilter{Since: since, Filter: filter}), want)
		wantChanges(t, name+", net", changesOf(t, snapshot, store.ChangeFilter{Since: since, Filter: filter, Net: true}), differences(t, until, first, state))

		middle := want[len(want)/2]
		byKey := slices.DeleteFunc(slices.Clone(want), func(c store.EntryChange) bool { return !bytes.Equal(c.Key, middle.Key) })
		wantChanges(t, name+", one key", changesOf(t, snapshot, store.ChangeFilter{Since: since, Keys: []xdr.LedgerKeyView{middle.Key, middle.Key}}), byKey)
		filter.After = new(xdr.LedgerKey)
		check(t, filter.After.UnmarshalBinary(middle.Key))
		wantChanges(t, name+", continued", changesOf(t, snapshot, store.ChangeFilter{Since: middle.Ledger - 1, Filter: filter}), want[len(want)/2+1:])
	}

	kinds := map[string]int{}
	for _, change := range changesOf(t, snapshot, store.ChangeFilter{}) {
		kinds[fmt.Sprint(change.Kind, " ", change.Before.Status, " ", change.After.Status)]++
		meta := c.Meta(t, change.Ledger)
		listed := slices.ContainsFunc(meta.V2.EvictedKeys, func(key xdr.LedgerKey) bool { return bytes.Equal(sample.XDR(key), change.Key) })
		if listed != (change.Kind == store.Evicted) || change.ClosedAt.Unix() != meta.LedgerCloseTime() {
			t.Fatalf("ledger %d %s an entry at %v, but its meta says evicted is %v", change.Ledger, change.Kind, change.ClosedAt, listed)
		}
	}
	for _, kind := range []string{
		"created absent live", "updated live live", "deleted live absent", "evicted expired absent", "evicted expired archived", "restored archived live",
	} {
		if kinds[kind] == 0 {
			t.Errorf("no change is %q, of %v", kind, kinds)
		}
	}
}

// These ledgers have more changes than the first pass over their records can hold.
func TestChangesOfPubnetComeInOrderOverSeveralPasses(t *testing.T) {
	t.Parallel()
	node, stream := graftWithHistory(t, store.FollowOptions{})
	var want []store.EntryChange
	state := rawItemsOf(t, snapshotAt(t, node.Store, stream.Start), store.Filter{})
	for ledger := stream.Start + 1; ledger <= stream.Last; ledger++ {
		next := rawItemsOf(t, snapshotAt(t, node.Store, ledger), store.Filter{})
		want, state = append(want, differences(t, ledger, state, next)...), next
	}
	wantChanges(t, "all", changesOf(t, snapshotAt(t, node.Store, stream.Last), store.ChangeFilter{}), want)
}
