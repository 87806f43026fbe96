package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/testing/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/storetest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A pastModel keeps a copy of every ledger's balances, by account.
type pastModel struct {
	*testing.T
	*rand.Rand
	node     *storetest.Node
	balances map[uint32]map[int]int64
	keep     store.Retention
	oldest   uint32
}

const modelAccounts = 12

// closeLedger runs transactions of which some roll back, and sometimes seals a ledger that it then drops.
func (m *pastModel) closeLedger() {
	ledger, now := m.node.Next(), maps.Clone(m.balances[m.node.Sequence()])
	for range m.IntN(4) {
		account, balance, rollsBack := m.IntN(modelAccounts), m.Int64N(4), m.IntN(4) == 0
		_, err := ledger.Update(func(tx *txn.Tx) error {
			err := tx.Put(sample.Account(account, balance))
			if balance == 0 {
				err = tx.Delete(sample.Key(sample.Account(account, 0)))
			}
			if rollsBack {
				return errors.New("rolled back")
			}
			return err
		})
		if !rollsBack {
			check(m.T, err)
			now[account] = balance
		}
	}
	sealed, err := m.node.Seal(m.Context(), ledger, ledger.Protocol())
	check(m.T, err)
	if m.IntN(12) == 0 {
		m.node.Crash()
		sealed = m.node.Pending()
	}
	if m.IntN(10) == 0 {
		check(m.T, sealed.Abort())
		return
	}
	check(m.T, sealed.Commit(sealed.Header()))
	m.balances[m.node.Sequence()] = now
	m.moveWindow()
}

func (m *pastModel) moveWindow() {
	if last := m.node.Sequence(); !m.keep.All {
		m.oldest = max(m.oldest, last-min(m.keep.Ledgers, last))
	}
}

func (m *pastModel) compare(ledger uint32) {
	snapshot, err := m.node.SnapshotAt(ledger)
	if ledger < m.oldest {
		wantClass(m.T, err, store.ErrNotKept)
		return
	}
	check(m.T, err)
	defer snapshot.Close()
	scanned := rawItemsOf(m.T, snapshot, store.Filter{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeAccount}})
	for account := range modelAccounts {
		key, want := sample.Key(sample.Account(account, 0)), m.balances[ledger][account]
		entry, found, err := snapshot.Get(key)
		check(m.T, err)
		if got := scanned[string(sample.XDR(key))].Entry; found != (want != 0) || found != (got != nil) ||
			found && (int64(entry.Data.Account.Balance) != want || !bytes.Equal(got, sample.XDR(entry))) {
			m.Fatalf("at ledger %d of %d, account %d should have %d, but is %+v and scans as %x", ledger, m.node.Sequence(), account, want, entry.Data.Account, got)
		}
	}
}

func TestHistoryMatchesAModelThroughRollbacksRestartsAndWindows(t *testing.T) {
	t.Parallel()
	settings := []store.Retention{keepAll, {Ledgers: 1}, {Ledgers: 9}, {Ledgers: 45}, {Ledgers: 45}, {Ledgers: 140}, {}}
	for seed := range uint64(3) {
		m := &pastModel{T: t, Rand: rand.New(rand.NewPCG(seed, 2)), node: storetest.Genesis(t, 19), balances: map[uint32]map[int]int64{1: {}}, oldest: 1}
		for step := range 260 {
			switch luck := m.IntN(100); {
			case luck < 2 || step == 0:
				m.keep = settings[m.IntN(len(settings))]
				m.node.Keep(m.keep)
				m.moveWindow()
			case luck < 4:
				m.node.Crash()
			case luck < 6:
				check(t, compacted(m.node.Store))
				m.node.MustVerify()
			default:
				m.closeLedger()
			}
			for _, ledger := range []uint32{m.oldest - 1, m.oldest, m.oldest + m.Uint32N(m.node.Sequence()-m.oldest+1)} {
				m.compare(ledger)
			}
		}
		m.node.MustVerify()
	}
}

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
	c := storetest.Generate(t, deepPlan(100))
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
