package query_test

import (
	"encoding/json"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// eachWay gives a node's last ledger to test as a snapshot and through a server, without indexes and then with them.
func eachWay(t *testing.T, node *storetest.Node, test func(query.Source)) {
	for _, indexes := range [][]store.Index{nil, {store.IndexExpiry, store.IndexOffers, store.IndexAssets, store.IndexClaimants, store.IndexBalances, store.IndexCode}} {
		for _, name := range indexes {
			storetest.Check(t, node.AddIndex(t.Context(), name))
		}
		snapshot, err := node.Snapshot()
		storetest.Check(t, err)
		test(query.Local{Snapshot: snapshot})
		snapshot.Close()

		handler, err := server.New(node.Store, nil)
		storetest.Check(t, err)
		listening := httptest.NewServer(handler)
		remote, err := client.New(listening.URL)
		storetest.Check(t, err)
		test(remote)
		remote.Close()
		listening.Close()
		handler.Close()
	}
}

func inPagesOf(t *testing.T, size uint32, source query.Source, listing query.Query, cell func(query.Row) string) (cells []string) {
	listing.Limit = size
	for page, err := range query.Answers[*query.Page](t.Context(), source, listing) {
		storetest.Check(t, err)
		for _, row := range page.Rows {
			cells = append(cells, cell(row))
		}
	}
	return cells
}

func TestTheSoonestToExpireComeFirstAcrossPages(t *testing.T) {
	eachWay(t, querytest.New(t, 25), func(source query.Source) {
		var ledgers []uint32
		listing := query.Query{Kind: query.ExpiringKind, Within: query.Span{Ledgers: 20}, Soonest: true}
		keys := inPagesOf(t, 1, source, listing, func(row query.Row) string {
			ledgers = append(ledgers, row.LiveUntil)
			return string(row.Key)
		})
		slices.Sort(keys)
		if want := []uint32{20, 20, 30, 30, 31, 40}; !slices.Equal(ledgers, want) || len(slices.Compact(keys)) != len(want) {
			t.Errorf("%T lists the last ledgers %v, want %v", source, ledgers, want)
		}
	})
}

func TestABookComesFromTheBestAcrossPages(t *testing.T) {
	selling, buying := sample.Asset(1), xdr.MustNewNativeAsset()
	offer := func(id int64, n xdr.Int32) xdr.LedgerEntry {
		return sample.Offer(int(9-id), id, selling, buying, id, xdr.Price{N: n, D: 4})
	}
	eachWay(t, storetest.Genesis(t, 25, offer(1, 3), offer(2, 1), offer(3, 3), offer(4, 2)), func(source query.Source) {
		got := inPagesOf(t, 1, source, query.Query{Kind: query.BookKind, Selling: selling, Buying: buying}, func(row query.Row) string {
			price, amount := query.DescribeOffer(row)
			return amount + " at " + price
		})
		want := []string{"0.0000002 at 0.2500000", "0.0000004 at 0.5000000", "0.0000001 at 0.7500000", "0.0000003 at 0.7500000"}
		if !slices.Equal(got, want) {
			t.Errorf("%T lists %q", source, got)
		}
	})
}

func TestSupplyAddsUpEachPlace(t *testing.T) {
	asset, other := sample.Asset(2), sample.Asset(1)
	contract, err := asset.ContractID("test network")
	storetest.Check(t, err)
	symbol := func(name xdr.ScSymbol) xdr.ScVal { return xdr.ScVal{Type: xdr.ScValTypeScvSymbol, Sym: &name} }
	stored := func(name xdr.ScSymbol, holder int, amount xdr.Int128Parts) xdr.LedgerEntry {
		entry := sample.Data(0, "", sample.Persistent, "")
		data := entry.Data.ContractData
		data.Contract.ContractId = new(xdr.ContractId(contract))
		data.Key = xdr.ScVal{Type: xdr.ScValTypeScvVec, Vec: new(&xdr.ScVec{symbol(name), {Type: xdr.ScValTypeScvAddress, Address: &xdr.ScAddress{AccountId: new(sample.AccountID(holder))}}})}
		data.Val = xdr.ScVal{Type: xdr.ScValTypeScvMap, Map: new(&xdr.ScMap{{Key: symbol("amount"), Val: xdr.ScVal{Type: xdr.ScValTypeScvI128, I128: &amount}}})}
		return entry
	}
	huge, lapsed, allowance := stored("Balance", 1, xdr.Int128Parts{Hi: 1}), stored("Balance", 2, xdr.Int128Parts{Lo: 5}), stored("Allowance", 1, xdr.Int128Parts{Lo: 9})
	frozen, pool := sample.TrustLine(3, asset, 20), sample.Pool(1, other, asset, 300)
	frozen.Data.TrustLine.Flags, pool.Data.LiquidityPool.Body.ConstantProduct.ReserveA = 0, 7
	balance := xdr.ClaimableBalanceEntry{BalanceId: xdr.ClaimableBalanceId{V0: new(xdr.Hash)}, Asset: asset, Amount: 4000}
	node := storetest.Genesis(t, 25, sample.TrustLine(1, asset, 1), sample.TrustLine(2, asset, 0), sample.TrustLine(1, other, 9), frozen, pool,
		xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeClaimableBalance, ClaimableBalance: &balance}},
		huge, sample.TTL(huge, 99), lapsed, sample.TTL(lapsed, 1), allowance, sample.TTL(allowance, 99))
	node.IdleUntil(2)
	const want = `[{"name":"trust lines","entries":2,"holders":1,"amount":"0.0000001"},` +
		`{"name":"trust lines, only to maintain liabilities","entries":0,"holders":0,"amount":"0.0000000"},` +
		`{"name":"trust lines, not authorized","entries":1,"holders":1,"amount":"0.0000020"},` +
		`{"name":"claimable balances","entries":1,"holders":1,"amount":"0.0004000"},` +
		`{"name":"pools","entries":1,"holders":1,"amount":"0.0000300"},` +
		`{"name":"contracts","entries":1,"holders":1,"amount":"1844674407370.9551616"},` +
		`{"name":"contracts, expired or archived","entries":1,"holders":1,"amount":"0.0000005"},` +
		`{"name":"total","entries":7,"holders":6,"amount":"1844674407370.9555942"}]`
	eachWay(t, node, func(source query.Source) {
		supply, err := query.First[*query.Supply](t.Context(), source, query.Query{Kind: query.AssetKind, Filter: store.Filter{Asset: &asset}})
		storetest.Check(t, err)
		if got, _ := json.Marshal(append(supply.Places, supply.Total)); string(got) != want {
			t.Errorf("%T gives %s", source, got)
		}
	})
}
