package query

import (
	"math"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/internal/testing/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/storetest"
	"github.com/ledgerstore/ledgerstore/store"
)

func TestContractsSortAlikeInPagesAndBatchesOfAnySize(t *testing.T) {
	snapshot, err := qt.New(t, 25).Snapshot()
	storetest.Check(t, err)
	defer snapshot.Close()
	contracts := []xdr.ContractId{sample.ID(qt.Contract), sample.ID(qt.Contract + 1)}
	listing := Listing{Expiry: &Expiry{Contracts: contracts, Within: math.MaxUint32, Soonest: true}}
	listing.Passed = func(xdr.LedgerEntryView) error { return nil }
	want := []uint32{0, 19, 20, 20, 30, 30, 31, 40, 50}
	for size := 1; size <= len(want)+1; size++ {
		var batched, paged []uint32
		notGone := func(item store.RawItem) bool { return item.Status == store.Live || !IsTemporary(item.Entry) }
		items, err := soonestOfContracts(snapshot, listing, notGone, size)
		storetest.Check(t, err)
		for item, err := range items {
			storetest.Check(t, err)
			batched = append(batched, item.LiveUntil)
		}
		// The wrapper makes each page a question of its own, as through a server.
		for page, err := range Pages(t.Context(), struct{ Source }{Local{Snapshot: snapshot}}, listing, size) {
			storetest.Check(t, err)
			for _, row := range page.Rows {
				paged = append(paged, row.LiveUntil)
			}
		}
		if !slices.Equal(batched, want) || !slices.Equal(paged, want) {
			t.Errorf("by %d: batches give %v, and pages %v", size, batched, paged)
		}
	}
}
