package ledgerend_test

// A store calls Ledger.Finish as it seals each ledger. These tests close ledgers that change little else.

import (
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestEvictionDeletesTemporaryDataAndArchivesPersistentData(t *testing.T) {
	temporary, persistent := sample.Data(1, "a", sample.Temporary, ""), sample.Data(1, "b", sample.Persistent, "")
	lasting := sample.Data(1, "c", sample.Temporary, "")
	node := storetest.Genesis(t, 25, sample.Archival(nil),
		temporary, sample.TTL(temporary, 5), persistent, sample.TTL(persistent, 5), lasting, sample.TTL(lasting, 100))

	for _, step := range []struct {
		ledger uint32
		want   []store.Status
	}{
		{5, []store.Status{store.Live, store.Live, store.Live}},
		{6, []store.Status{store.Absent, store.Archived, store.Live}},
	} {
		node.IdleUntil(step.ledger)
		got := []store.Status{node.Lookup(temporary).Status, node.Lookup(persistent).Status, node.Lookup(lasting).Status}
		if !slices.Equal(got, step.want) {
			t.Errorf("after ledger %d the entries are %v, want %v", step.ledger, got, step.want)
		}
	}
}

// The scan of ledger 6 starts when ledger 5 commits, and finds both entries due.
func TestAScanThatRanAheadSparesAnEntryWhoseTTLTheLedgerChanges(t *testing.T) {
	spared, evicted := sample.Data(1, "a", sample.Persistent, ""), sample.Data(1, "b", sample.Persistent, "")
	node := storetest.Genesis(t, 25, sample.Archival(nil), spared, sample.TTL(spared, 5), evicted, sample.TTL(evicted, 5))
	node.IdleUntil(5)
	node.Write(sample.TTL(spared, 100))
	if got, want := []store.Status{node.Lookup(spared).Status, node.Lookup(evicted).Status}, []store.Status{store.Live, store.Archived}; !slices.Equal(got, want) {
		t.Errorf("the entries are %v, want %v", got, want)
	}
}

// sample.Archival has a window of four samples, and takes one every eight ledgers.
func TestTheStateSizeIsSampledOnceInEachPeriod(t *testing.T) {
	node := storetest.Genesis(t, 25, sample.Archival(nil))
	data := sample.Data(1, "a", sample.Persistent, "some bytes")
	node.Write(data, sample.TTL(data, 100))
	size := xdr.Uint64(len(sample.XDR(data)))

	window := sample.Setting(xdr.ConfigSettingEntry{ConfigSettingId: xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow})
	for _, step := range []struct {
		ledger uint32
		want   []xdr.Uint64
	}{{7, []xdr.Uint64{0, 0, 0, 0}}, {8, []xdr.Uint64{0, 0, 0, size}}, {16, []xdr.Uint64{0, 0, size, size}}} {
		node.IdleUntil(step.ledger)
		if got := *node.Lookup(window).Entry.Data.ConfigSetting.LiveSorobanStateSizeWindow; !slices.Equal(got, step.want) {
			t.Errorf("after ledger %d the window is %v, want %v", step.ledger, got, step.want)
		}
	}
}
