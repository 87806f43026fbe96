package query_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func allRows[R query.Listed](t *testing.T, source query.Source, q query.Query) (rows []R) {
	t.Helper()
	for page, err := range query.Answers[*query.PageOf[R]](t.Context(), source, q) {
		storetest.Check(t, err)
		rows = append(rows, page.Rows...)
	}
	return rows
}

// A census is what a plain reading of every entry, with the SDK's types, says about who holds what.
type census struct {
	byAsset  map[string][]string // "key units"
	byHolder map[string][]string // keys
	byWasm   map[xdr.Hash][]string
}

func takeCensus(t *testing.T, node *storetest.Node) census {
	snapshot, err := node.Snapshot()
	storetest.Check(t, err)
	defer snapshot.Close()
	c, assets := census{map[string][]string{}, map[string][]string{}, map[xdr.Hash][]string{}}, map[string]string{}
	for item, err := range snapshot.Scan(store.Filter{}) {
		storetest.Check(t, err)
		key := fmt.Sprintf("%x", sample.XDR(sample.Key(item.Entry)))
		hold := func(asset xdr.Asset, units xdr.Int64, holders ...string) {
			if id, err := asset.ContractID(snapshot.Passphrase()); err == nil {
				assets[query.ContractAddress(id)] = asset.StringCanonical()
			}
			if units > 0 {
				c.byAsset[asset.StringCanonical()] = append(c.byAsset[asset.StringCanonical()], fmt.Sprint(key, " ", units))
			}
			for _, holder := range holders {
				c.byHolder[holder] = append(c.byHolder[holder], key)
			}
		}
		switch d := item.Entry.Data; {
		case d.Account != nil:
			hold(xdr.MustNewNativeAsset(), d.Account.Balance, d.Account.AccountId.Address())
		case d.TrustLine != nil && d.TrustLine.Asset.LiquidityPoolId != nil:
			c.byHolder[d.TrustLine.AccountId.Address()] = append(c.byHolder[d.TrustLine.AccountId.Address()], key)
		case d.TrustLine != nil:
			hold(d.TrustLine.Asset.ToAsset(), d.TrustLine.Balance, d.TrustLine.AccountId.Address())
		case d.ClaimableBalance != nil:
			var claimants []string
			for _, claimant := range d.ClaimableBalance.Claimants {
				claimants = append(claimants, claimant.V0.Destination.Address())
			}
			hold(d.ClaimableBalance.Asset, d.ClaimableBalance.Amount, claimants...)
		case d.LiquidityPool != nil:
			pool := d.LiquidityPool.Body.ConstantProduct
			hold(pool.Params.AssetA, pool.ReserveA)
			hold(pool.Params.AssetB, pool.ReserveB)
		case d.ContractData != nil && d.ContractData.Val.Instance != nil && d.ContractData.Val.Instance.Executable.WasmHash != nil:
			hash := *d.ContractData.Val.Instance.Executable.WasmHash
			c.byWasm[hash] = append(c.byWasm[hash], key)
		case d.ContractData != nil:
			if holder, units := balanceIn(d.ContractData); units != nil {
				token := query.FormatAddress(d.ContractData.Contract)
				if c.byHolder[holder] = append(c.byHolder[holder], key); assets[token] != "" {
					token = assets[token]
				}
				if units.Sign() != 0 {
					c.byAsset[token] = append(c.byAsset[token], fmt.Sprint(key, " ", units))
				}
			}
		}
	}
	return c
}

func balanceIn(data *xdr.ContractDataEntry) (holder string, units *big.Int) {
	words, _ := data.Key.GetVec()
	if words == nil || len(*words) != 2 || (*words)[0].String() != "Balance" || (*words)[0].Sym == nil || (*words)[1].Address == nil {
		return "", nil
	}
	value := data.Val
	if fields, _ := value.GetMap(); fields != nil && len(*fields) > 0 && (*fields)[0].Key.String() == "amount" {
		value = (*fields)[0].Val
	}
	if value.I128 == nil {
		return "", nil
	}
	units, _ = new(big.Int).SetString(value.String(), 10)
	return query.FormatAddress(*(*words)[1].Address), units
}

// largest returns the names with the longest lists, and a few of the others.
func largest[K comparable](lists map[K][]string, n int) (names []K) {
	for name := range lists {
		names = append(names, name)
	}
	slices.SortFunc(names, func(a, b K) int {
		return strings.Compare(fmt.Sprintf("%9d%v", len(lists[b]), b), fmt.Sprintf("%9d%v", len(lists[a]), a))
	})
	if vectors.All() || len(names) <= 2*n {
		return names[:min(len(names), 40*n)]
	}
	return slices.Concat(names[:n], names[len(names)/2:][:n])
}

func unitsOf(amount string) *big.Int {
	units, _ := new(big.Int).SetString(strings.Replace(amount, ".", "", 1), 10)
	return units
}

func checkAgainstCensus(t *testing.T, node *storetest.Node) {
	c := takeCensus(t, node)
	t.Logf("%d assets and tokens, %d holders, %d Wasm modules", len(c.byAsset), len(c.byHolder), len(c.byWasm))
	same := func(what string, got, want []string) {
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: %d rows, want %d", what, len(got), len(want))
		}
	}
	eachWay(t, node, func(source query.Source) {
		for _, asset := range largest(c.byAsset, 3) {
			q, err := query.Parse(query.HoldersKind, map[string][]string{"asset": {asset}}, 1)
			storetest.Check(t, err)
			rows, sum := allRows[query.HolderRow](t, source, q), new(big.Int)
			var got []string
			for _, row := range rows {
				got = append(got, fmt.Sprintf("%x %v", row.Key, unitsOf(row.Amount)))
				sum.Add(sum, unitsOf(row.Amount))
			}
			same(asset, got, c.byAsset[asset])
			q.Kind = query.AssetKind
			supply, err := query.First[*query.Supply](t.Context(), source, q)
			if storetest.Check(t, err); unitsOf(supply.Total.Amount).Cmp(sum) != 0 ||
				!slices.IsSortedFunc(rows, func(a, b query.HolderRow) int { return unitsOf(b.Amount).Cmp(unitsOf(a.Amount)) }) {
				t.Errorf("%s: the rows are out of order, or add up to %v of %s", asset, sum, supply.Total.Amount)
			}
		}
		for _, holder := range largest(c.byHolder, 4) {
			address, err := query.ParseHolder(holder)
			storetest.Check(t, err)
			var got []string
			for _, row := range allRows[query.HoldingRow](t, source, query.Query{Kind: query.HoldingsKind, Address: &address, Limit: 70}) {
				got = append(got, fmt.Sprintf("%x", row.Key))
			}
			same(holder, got, c.byHolder[holder])
		}
		for _, hash := range largest(c.byWasm, 2) {
			var got []string
			for _, row := range allRows[query.Row](t, source, query.Query{Filter: store.Filter{Wasm: &hash}, Limit: 7}) {
				got = append(got, fmt.Sprintf("%x", row.Key))
			}
			same(hash.HexString(), got, c.byWasm[hash])
		}
	})
}

func TestAnswersAgreeWithACensusOfFuturenet(t *testing.T) {
	t.Parallel()
	checkAgainstCensus(t, chaintest.Import(t, vectors.Stream{Archive: vectors.Futurenet(t)}))
}

func TestAnswersAgreeWithACensusOfThePublicNetwork(t *testing.T) {
	t.Parallel()
	checkAgainstCensus(t, chaintest.Import(t, vectors.Graft(t)))
}

func symbol(text string) xdr.ScVal {
	return xdr.ScVal{Type: xdr.ScValTypeScvSymbol, Sym: new(xdr.ScSymbol(text))}
}

// tokenNetwork has account 1, which holds something of every kind, and the token 7.
func tokenNetwork(t *testing.T) *storetest.Node {
	owner := xdr.ScAddress{AccountId: new(sample.AccountID(1))}
	account, line, pool := sample.Account(1, 100_0000000), sample.TrustLine(1, sample.Asset(1), 50), sample.Pool(3, sample.Asset(1), sample.Asset(2), 1000)
	account.Data.Account.NumSubEntries = 3
	account.Data.Account.Ext = xdr.AccountEntryExt{V: 1, V1: &xdr.AccountEntryExtensionV1{
		Liabilities: xdr.Liabilities{Selling: 7_0000000}, Ext: xdr.AccountEntryExtensionV1Ext{V: 2, V2: &xdr.AccountEntryExtensionV2{NumSponsored: 2, NumSponsoring: 1}},
	}}
	line.Data.TrustLine.Flags = xdr.Uint32(xdr.TrustLineFlagsAuthorizedToMaintainLiabilitiesFlag)
	shares := sample.TrustLine(1, sample.Asset(1), 250)
	shares.Data.TrustLine.Asset = xdr.TrustLineAsset{Type: xdr.AssetTypeAssetTypePoolShare, LiquidityPoolId: &pool.Data.LiquidityPool.LiquidityPoolId}
	pool.Data.LiquidityPool.Body.ConstantProduct.ReserveB = 30

	instance := sample.Instance(7, sample.ID(9))
	instance.Data.ContractData.Val.Instance.Storage = &xdr.ScMap{{Key: symbol("METADATA"), Val: xdr.ScVal{Type: xdr.ScValTypeScvMap, Map: new(&xdr.ScMap{
		{Key: symbol("decimal"), Val: xdr.ScVal{Type: xdr.ScValTypeScvU32, U32: new(xdr.Uint32(2))}},
		{Key: symbol("name"), Val: symbol("native")}, // which does not make it lumens
		{Key: symbol("symbol"), Val: xdr.ScVal{Type: xdr.ScValTypeScvString, Str: new(xdr.ScString("=1+1\x1b"))}},
	})}}}
	named, bare, other := sample.Balance(7, owner, 1234), sample.Balance(8, owner, 5), sample.Balance(9, owner, 0)
	other.Data.ContractData.Val = symbol("another_layout")
	entries := []xdr.LedgerEntry{storetest.QuickEviction(), account, line, shares, pool, bare, sample.TTL(bare, 1)}
	for n := range 3 {
		entries = append(entries, sample.Balance(7, xdr.ScAddress{AccountId: new(sample.AccountID(2 + n))}, 1234))
	}
	for _, entry := range slices.Concat(entries[7:], []xdr.LedgerEntry{instance, named, other}) {
		entries = append(entries, sample.TTL(entry, 99))
	}
	node := storetest.Genesis(t, 25, append(entries, instance, named, other)...)
	node.Idle(9)
	return node
}

func TestHoldingsOfEveryKind(t *testing.T) {
	owner := xdr.ScAddress{AccountId: new(sample.AccountID(1))}
	eachWay(t, tokenNetwork(t), func(source query.Source) {
		var got []string
		q := query.Query{Kind: query.HoldingsKind, Address: &owner, Limit: 2}
		for _, row := range allRows[query.HoldingRow](t, source, q) {
			got = append(got, fmt.Sprintf("%s|%.4s|%s|%s|%.14s", row.Place, row.Asset, row.Amount, row.Spendable, row.Detail()))
		}
		// The base reserve is 10 lumens, and the account pays four of them.
		want := []string{
			"account|nati|100.0000000|53.0000000|", "trust line|A001|0.0000050|0.0000000|", "pool shares|LAAA|0.0000250||0.0000250 A001",
			"token balance|CAAA|12.34||live until led", "token balance|CAAA|5||archived, in i",
		}
		if !slices.Equal(got, want) {
			t.Errorf("%T gives %q", source, got)
		}
		var file bytes.Buffer
		q.Limit = 4
		if rows, err := query.WriteCSV(t.Context(), &file, source, q); err != nil || rows != 4 || strings.Count(file.String(), "\n") != 5 ||
			!strings.Contains(file.String(), `,'=1+1\x1b,2,live,99,`) || !strings.Contains(file.String(), " and 0.0000007 A002:") {
			t.Errorf("%T gives the file\n%s", source, &file)
		}
	})
}

func TestATokensHoldersComeInPagesDespiteEqualAmounts(t *testing.T) {
	eachWay(t, tokenNetwork(t), func(source query.Source) {
		q := query.Query{Kind: query.HoldersKind, Filter: store.Filter{Contract: new(xdr.ContractId(sample.ID(7)))}}
		for _, q.Limit = range []uint32{0, 1, 3, 4, 5000} {
			rows := allRows[query.HolderRow](t, source, q)
			for i, row := range rows {
				if row.Holder != new(sample.AccountID(1+i)).Address() || row.Amount != "12.34" || row.Share != 0.25 || len(rows) != 4 {
					t.Errorf("%T with pages of %d: row %d of %d is %+v", source, q.Limit, i, len(rows), row)
				}
			}
		}
		q.Contract = new(xdr.ContractId(sample.ID(70)))
		if _, err := query.First[*query.HolderPage](t.Context(), source, q); !errors.Is(err, query.ErrNoContract) {
			t.Errorf("%T: an absent token gives %v", source, err)
		}
	})
}

func TestAContractsStorageAndFirstExpiry(t *testing.T) {
	eachWay(t, tokenNetwork(t), func(source query.Source) {
		c, err := query.First[*query.Contract](t.Context(), source, query.Query{Kind: query.ContractKind, Filter: store.Filter{Contract: new(xdr.ContractId(sample.ID(7)))}})
		storetest.Check(t, err)
		text, _ := json.Marshal(c)
		for _, want := range []string{`"executable":"wasm"`, `"wasmError":"the ledger does not`, `"name":"persistent","entries":4`, `"firstExpiry":{"liveUntilLedgerSeq":99`} {
			if !bytes.Contains(text, []byte(want)) {
				t.Errorf("%T gives %s, without %s", source, text, want)
			}
		}
	})
}
