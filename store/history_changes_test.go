package store_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// notSettings leaves out the eviction scan's position, which every ledger changes.
var notSettings = store.Filter{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeContractData}}

func TestChangesWithoutHistoryFail(t *testing.T) {
	node := storetest.Genesis(t, 25)
	node.Write(sample.Account(1, 1))
	var failure error
	for _, failure = range snapshotAt(t, node.Store, 2).Changes(t.Context(), store.ChangeFilter{}) {
		break
	}
	wantClass(t, failure, store.ErrNotKept, "keeps no history")
}

func TestChangesCallARaiseOfAnEndedTTLARestore(t *testing.T) {
	var entries, raised []xdr.LedgerEntry
	for liveUntil := range uint32(3) {
		data := sample.Data(1, fmt.Sprint(liveUntil), sample.Persistent, "")
		entries, raised = append(entries, data, sample.TTL(data, 2+liveUntil)), append(raised, sample.TTL(data, 100))
	}
	node := storetest.Genesis(t, 22)
	node.Keep(keepAll)
	node.Write(entries...)
	node.Write()
	node.Write(raised...)
	for _, net := range []bool{false, true} {
		var kinds []store.ChangeKind
		for _, c := range changesOf(t, snapshotAt(t, node.Store, 4), store.ChangeFilter{Since: 3, Filter: notSettings, Net: net}) {
			kinds = append(kinds, c.Kind)
		}
		if got := fmt.Sprintf("%v", kinds); got != "[restored restored updated]" {
			t.Errorf("ledger 4 raised TTLs that ended at 2, 3 and 4, and the changes are %s", got)
		}
	}
}

func TestChangesOfOneLedgerReadFewBlocks(t *testing.T) {
	t.Parallel()
	const ledgers, each = 20, 1000
	node := storetest.Genesis(t, 25)
	node.Keep(keepAll)
	for ledger := range ledgers {
		var entries []xdr.LedgerEntry
		for n := range each {
			data := sample.Data(1+ledger, fmt.Sprint(n), sample.Persistent, "")
			entries = append(entries, sample.Account(1+ledger*each+n, 1), data, sample.TTL(data, 1000))
		}
		node.Write(entries...)
	}
	node.Write(sample.Account(1, 2))
	node.Write(sample.Account(1, 3))
	check(t, cmp.Or(compacted(node.Store), node.Close()))
	var reads atomic.Int64
	s, err := store.Open(storetest.Dir, storetest.Options(errorfs.Wrap(node.FS, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt && strings.HasSuffix(op.Path, ".sst") {
			reads.Add(1)
		}
		return nil
	}))))
	check(t, err)
	defer s.Close()
	for net, want := range map[bool]int{false: 2, true: 1} {
		before := reads.Load()
		rows := len(changesOf(t, snapshotAt(t, s, ledgers+3), store.ChangeFilter{Since: ledgers + 1, Filter: notSettings, Net: net}))
		if read := reads.Load() - before; rows != want || read > 50 {
			t.Errorf("with net %v, %d rows took %d reads", net, rows, read)
		}
	}
}

// The ledgers raise only TTLs, whose owners must be searched for unless the index has them.
func TestChangesGoOnFromWhereverTheyHavePassed(t *testing.T) {
	t.Parallel()
	data := func(n int) xdr.LedgerEntry { return sample.Data(n, "", sample.Persistent, "") }
	var entries []xdr.LedgerEntry
	for n := range 2000 {
		entries = append(entries, data(n), sample.TTL(data(n), 100))
	}
	node := storetest.Genesis(t, 25, entries...)
	node.Keep(keepAll)
	node.Write(sample.TTL(data(1999), 200), sample.TTL(data(700), 200), sample.Account(1, 1))
	node.Write()
	node.Write(sample.TTL(data(1500), 200), sample.TTL(data(700), 300))
	stop := errors.New("stop")
	inSteps := func(net bool) (steps int) {
		snapshot := snapshotAt(t, node.Store, node.Sequence())
		f := store.ChangeFilter{Filter: notSettings, Net: net}
		want := changesOf(t, snapshot, f)
		f.Passed = func(since uint32, after xdr.LedgerKeyView) error {
			f.Since, f.Filter.AfterRaw = since, after
			return stop
		}
		var got []store.EntryChange
		for more := true; more && steps < 100; steps++ {
			more = false
			for change, err := range snapshot.Changes(t.Context(), f) {
				if more = errors.Is(err, stop); !more {
					check(t, err)
					got = append(got, change)
				}
			}
		}
		if wantChanges(t, "in steps", got, want); len(want) != map[bool]int{false: 5, true: 4}[net] {
			t.Errorf("with net %v there are %d changes", net, len(want))
		}
		return steps
	}
	searched, searchedNet := inSteps(false), inSteps(true)
	check(t, node.AddIndex(t.Context(), store.IndexExpiry))
	if indexed, indexedNet := inSteps(false), inSteps(true); indexed >= searched || indexedNet >= searchedNet {
		t.Errorf("the lists took %d and %d steps with the index, and %d and %d without", indexed, indexedNet, searched, searchedNet)
	}
}
