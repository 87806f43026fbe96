package query

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// pageByPage makes each page a question of its own, as a server does.
type pageByPage struct{ Local }

func (s pageByPage) Ask(ctx context.Context, q Query, send func(Answer) error) error {
	page, err := First[Answer](ctx, s.Local, q)
	if err != nil {
		return err
	}
	return send(page)
}

func TestContractsSortAlikeInPagesAndBatchesOfAnySize(t *testing.T) {
	snapshot, err := qt.New(t, 25).Snapshot()
	storetest.Check(t, err)
	defer snapshot.Close()
	contracts := []xdr.ContractId{sample.ID(qt.Contract), sample.ID(qt.Contract + 1)}
	source, q := Local{Snapshot: snapshot}, Query{Kind: ExpiringKind, Contracts: contracts, Within: Span{Ledgers: math.MaxUint32}, Soonest: true}
	want := []uint32{0, 19, 20, 20, 30, 30, 31, 40, 50}
	for size := 1; size <= len(want)+1; size++ {
		var batched, paged []uint32
		list := source.newListing(t.Context(), q, nil)
		list.wants = func(item store.RawItem) bool { return item.Status == store.Live || !IsTemporary(item.Entry) }
		storetest.Check(t, list.eachSoonest(t.Context(), size, func(item store.RawItem) error {
			batched = append(batched, item.LiveUntil)
			return nil
		}))
		q.Limit = uint32(size)
		for page, err := range Answers[*Page](t.Context(), pageByPage{source}, q) {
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
