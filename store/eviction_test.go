package store_test

import (
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/testing/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/storetest"
	"github.com/ledgerstore/ledgerstore/store"
)

type levels = map[int][]xdr.LedgerEntry

// A bucket's metadata takes 20 bytes, and the record of each of these entries 88.
const metadataSize, dataRecordSize = 20, 88

var (
	dataA = sample.Data(1, "a", sample.Persistent, "new")
	dataB = sample.Data(1, "b", sample.Temporary, "new")
	dataC = sample.Data(1, "c", sample.Persistent, "new")
)

func iteratorEntry(at xdr.EvictionIterator) xdr.LedgerEntry {
	return sample.Setting(xdr.ConfigSettingEntry{ConfigSettingId: xdr.ConfigSettingIdConfigSettingEvictionIterator, EvictionIterator: &at})
}

func iteratorOf(node *storetest.Node) xdr.EvictionIterator {
	return *node.Lookup(iteratorEntry(xdr.EvictionIterator{})).Entry.Data.ConfigSetting.EvictionIterator
}

func level3Curr(offset xdr.Uint64) xdr.EvictionIterator {
	return xdr.EvictionIterator{BucketListLevel: 3, IsCurrBucket: true, BucketFileOffset: offset}
}

// evicting imports ledger 1,054, whose scan starts at level 3's curr. That is replaced in ledger 1,056.
// The TTLs, which have all run out, and the settings are in level 1.
func evicting(t *testing.T, protocol uint32, curr levels, edit func(*xdr.StateArchivalSettings)) *storetest.Node {
	archival := sample.Archival(func(a *xdr.StateArchivalSettings) {
		a.StartingEvictionScanLevel, a.LiveSorobanStateSizeWindowSamplePeriod = 3, 1_000_000
		if edit != nil {
			edit(a)
		}
	})
	curr[1] = append(curr[1], archival, iteratorEntry(level3Curr(0)), sample.TTL(dataA, 1), sample.TTL(dataB, 1), sample.TTL(dataC, 1))
	return storetest.Crafted{Ledger: 1054, Protocol: protocol, Curr: curr}.Import(t)
}

func wantEvicted(t *testing.T, sealed *store.Sealed, want ...xdr.LedgerEntry) {
	t.Helper()
	if !slices.EqualFunc(sealed.Evicted(), sample.Keys(want...), func(a, b xdr.LedgerKey) bool { return a.Equals(b) }) {
		t.Errorf("evicted %d keys, want these %d in order: %v", len(sealed.Evicted()), len(want), sample.Keys(want...))
	}
}

// Known bug 28.
func TestStaleVersionIsArchivedOnlyInProtocol23(t *testing.T) {
	for protocol, want := range map[uint32]xdr.ScString{23: "old", 24: "new"} {
		node := evicting(t, protocol, levels{1: {dataA}, 3: {sample.Data(1, "a", sample.Persistent, "old")}}, nil)
		node.Write()
		if item := node.Lookup(dataA); item.Status != store.Archived || *item.Entry.Data.ContractData.Val.Str != want {
			t.Errorf("protocol %d: the entry is %v with %v, want it archived with %q", protocol, item.Status, item.Entry.Data.ContractData.Val, want)
		}
	}
}

// Known bug 29.
func TestKeyInTwoScannedBucketsIsEvictedOnce(t *testing.T) {
	wantEvicted(t, evicting(t, 25, levels{3: {dataB}, 4: {dataB}}, nil).Write(), dataB, sample.TTL(dataB, 0))
}

// Known bug 30.
func TestEvictionStopsJustAfterTheCap(t *testing.T) {
	node := evicting(t, 25, levels{3: {dataA, dataB, dataC}}, func(a *xdr.StateArchivalSettings) { a.MaxEntriesToArchive = 2 })
	node.Write()
	if got, want := iteratorOf(node), level3Curr(metadataSize+2*dataRecordSize); got != want || node.Lookup(dataC).Status != store.Expired {
		t.Errorf("the iterator is %+v and the third entry %v, want %+v and expired", got, node.Lookup(dataC).Status, want)
	}
	wantEvicted(t, node.Write(), sample.TTL(dataC, 0), dataC)
}

// Known bug 31.
func TestIteratorRestartsInTheLedgerAfterItsBucketChanges(t *testing.T) {
	node := evicting(t, 25, levels{3: {dataA, dataB, dataC}}, func(a *xdr.StateArchivalSettings) { a.EvictionScanSize = 1 })
	for _, offset := range []xdr.Uint64{metadataSize, metadataSize + dataRecordSize, metadataSize} {
		if node.Write(); iteratorOf(node) != level3Curr(offset) {
			t.Errorf("after ledger %d the iterator is %+v, want offset %d", node.Sequence(), iteratorOf(node), offset)
		}
	}
}

// Known bug 32.
func TestZeroBudgetLeavesTheIteratorInPlace(t *testing.T) {
	node := evicting(t, 25, levels{3: {dataB}}, func(a *xdr.StateArchivalSettings) { a.EvictionScanSize = 0 })
	if wantEvicted(t, node.Write()); iteratorOf(node) != level3Curr(0) {
		t.Errorf("the iterator moved to %+v", iteratorOf(node))
	}
}

// Known bug 33.
func TestEvictedKeysListTemporaryAndTTLKeysFirst(t *testing.T) {
	node := evicting(t, 25, levels{3: {dataA, dataB, dataC}}, nil)
	wantEvicted(t, node.Write(), sample.TTL(dataA, 0), dataB, sample.TTL(dataB, 0), sample.TTL(dataC, 0), dataA, dataC)
	node.MustVerify()
}

func TestOnlyTemporaryDataIsEvictedBeforeProtocol23(t *testing.T) {
	wantEvicted(t, evicting(t, 22, levels{3: {dataA, dataB}}, nil).Write(), dataB, sample.TTL(dataB, 0))
}

func TestEntryWhoseTTLTheLedgerTouchesIsNotEvicted(t *testing.T) {
	wantEvicted(t, evicting(t, 25, levels{3: {dataB}}, nil).Write(sample.TTL(dataB, 2)))
}
