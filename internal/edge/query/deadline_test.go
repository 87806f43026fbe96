package query

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A slowContext makes each entry take a third of a page's time.
type slowContext struct{ context.Context }

func (slowContext) Err() error {
	time.Sleep(pageTime / 3)
	return nil
}

func TestASlowListingReturnsACursor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var entries []xdr.LedgerEntry
		for i := range 10 {
			entries = append(entries, sample.Code(i, 1), sample.TTL(sample.Code(i, 1), uint32(100-i)))
		}
		snapshot, err := storetest.Genesis(t, 25, entries...).Snapshot()
		storetest.Check(t, err)
		defer snapshot.Close()
		var sizes []int
		for page, err := range Answers[*Page](slowContext{context.Background()}, Local{Snapshot: snapshot}, Query{Kind: ExpiringKind, Within: Span{Ledgers: 90}}) {
			storetest.Check(t, err)
			sizes = append(sizes, len(page.Rows))
		}
		if !slices.Equal(sizes, []int{0, 0, 1}) {
			t.Errorf("the pages have %v rows", sizes)
		}
	})
}

func TestASlowSearchReturnsACursorBehindWhatItPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var entries []xdr.LedgerEntry
		for i := range 3000 {
			entries = append(entries, sample.TrustLine(i, sample.Asset(i/2998), 1))
		}
		snapshot, err := storetest.Genesis(t, 25, entries...).Snapshot()
		storetest.Check(t, err)
		defer snapshot.Close()
		var listing Query
		listing.Asset = new(sample.Asset(1))
		rows, emptyPages := 0, 0
		for page, err := range Answers[*Page](slowContext{context.Background()}, pageByPage{Local{Snapshot: snapshot}}, listing) {
			storetest.Check(t, err)
			rows += len(page.Rows)
			if len(page.Rows) == 0 {
				emptyPages++
			}
		}
		if rows != 2 || emptyPages == 0 {
			t.Errorf("the search gave %d rows and %d empty pages", rows, emptyPages)
		}
	})
}
