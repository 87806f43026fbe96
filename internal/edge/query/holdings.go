package query

import (
	"context"
	"fmt"
	"math/big"
	"strings"

	"github.com/stellar/go-stellar-sdk/amount"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// A HoldingRow is one thing that an address holds. Its JSON fields are a promise to users.
type HoldingRow struct {
	Ledger uint32 `json:"ledger"`
	// Asset is native, CODE:ISSUER, a pool's address for its shares, or the address of a token that is no asset's.
	Asset  string `json:"asset"`
	Amount string `json:"amount"`
	// Place is account, trust line, pool shares, claimable balance or token balance.
	Place string `json:"place"`
	// Spendable is what is left of an account's or a trust line's balance after its reserve and its offers.
	Spendable string `json:"spendable,omitempty"`
	// Reserves are what a pool would pay for the shares.
	Reserves []Reserve `json:"reserves,omitempty"`
	// The next five are a token balance's. Without Decimals its amount is a whole number of the smallest unit.
	Contract  string  `json:"contract,omitempty"`
	Symbol    string  `json:"symbol,omitempty"`
	Decimals  *uint32 `json:"decimals,omitempty"`
	Status    string  `json:"status,omitempty"`
	LiveUntil uint32  `json:"liveUntilLedgerSeq,omitempty"`
	Key       []byte  `json:"key"`
}

// A Reserve is an amount of one of a pool's assets. Its JSON fields are a promise to users.
type Reserve struct {
	Asset  string `json:"asset"`
	Amount string `json:"amount"`
}

func (r HoldingRow) jsonSize() int               { return 400 + len(r.Key)*4/3 }
func (r HoldingRow) cursor(Query, uint32) Cursor { return r.Key }

func (l Local) holdings(ctx context.Context, q Query, send func(Answer) error) error {
	l.XDROnly = true
	pages := newPager[HoldingRow](q, l.Snapshot.Sequence(), 0, send)
	// These are in key order, so one cursor serves them all.
	filters := []store.Filter{{Holders: []xdr.ScAddress{*q.Address}}}
	if account := q.Address.AccountId; account != nil {
		own := store.Filter{Account: account, Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeTrustline}}
		filters = []store.Filter{own, {Claimant: account}, filters[0]}
	}
	for _, filter := range filters {
		filter.AfterRaw, filter.Passed = xdr.LedgerKeyView(q.Cursor), pages.whileSearching(ctx)
		err := each(ctx, l.Snapshot.ScanRawItems(filter), func(item store.RawItem) error {
			row, err := l.newHoldingRow(ctx, item)
			if err != nil || row.Amount == "" {
				return err
			}
			return pages.add(row)
		})
		if err != nil {
			return err
		}
	}
	return pages.end(nil)
}

// newHoldingRow leaves the amount empty for contract data that is no balance.
func (l Local) newHoldingRow(ctx context.Context, item store.RawItem) (row HoldingRow, err error) {
	row.Ledger = l.Snapshot.Sequence()
	if row.Key, err = ledgerkey.AppendRawKey(nil, item.Entry); err != nil {
		return row, err
	}
	if contract := contractOf(Row{Key: row.Key}.Type(), row.Key); contract != nil {
		err = row.setToken(ctx, l, xdr.ContractId(contract), item)
		return row, err
	}
	var entry xdr.LedgerEntry
	if err := rawxdr.Decode(item.Entry, &entry); err != nil {
		return row, err
	}
	var d describer
	_, body := d.arm(entryType.At(item.Entry).Field("Data"))
	switch data := entry.Data; {
	case data.Account != nil:
		a, baseReserve := data.Account, int64(l.Snapshot.Header().Header.BaseReserve)
		reserve := (2 + int64(a.NumSubEntries) + int64(a.NumSponsoring()) - int64(a.NumSponsored())) * baseReserve
		row.Place, row.Asset, row.Amount = "account", "native", amount.String(a.Balance)
		row.Spendable = amount.String(max(a.Balance-xdr.Int64(reserve)-a.Liabilities().Selling, 0))
	case data.ClaimableBalance != nil:
		row.Place, row.Asset, row.Amount = "claimable balance", d.asset(body.Field("Asset")), amount.String(data.ClaimableBalance.Amount)
	case data.TrustLine.Asset.LiquidityPoolId != nil:
		row.Place, row.Asset, row.Amount = "pool shares", d.asset(body.Field("Asset")), amount.String(data.TrustLine.Balance)
		if row.Reserves, err = reservesOf(ctx, l, data.TrustLine); err != nil {
			return row, err
		}
	default:
		line := data.TrustLine
		row.Place, row.Asset, row.Amount = "trust line", d.asset(body.Field("Asset")), amount.String(line.Balance)
		if row.Spendable = amount.String(0); xdr.TrustLineFlags(line.Flags).IsAuthorized() {
			row.Spendable = amount.String(max(line.Balance-line.Liabilities().Selling, 0))
		}
	}
	return row, d.err
}

func (r *HoldingRow) setToken(ctx context.Context, source Source, contract xdr.ContractId, item store.RawItem) error {
	units := tokenBalance(item)
	if units == nil {
		return nil
	}
	t, err := readToken(ctx, source, contract)
	r.Place, r.Contract, r.Status, r.LiveUntil = "token balance", ContractAddress(contract), item.Status.String(), item.LiveUntil
	if r.Asset, r.Symbol, r.Decimals = r.Contract, t.symbol, t.decimals; t.asset != nil {
		r.Asset, r.Decimals = t.asset.StringCanonical(), new(uint32(assetDecimals))
	}
	r.Amount = withDecimals(units, r.Decimals)
	return err
}

// reservesOf rounds down, as a withdrawal does.
func reservesOf(ctx context.Context, source Source, shares *xdr.TrustLineEntry) (reserves []Reserve, err error) {
	item, err := lookup(ctx, source, tagged(xdr.LedgerEntryTypeLiquidityPool, shares.Asset.LiquidityPoolId[:]))
	if err != nil || item.Entry == nil {
		return nil, err
	}
	var d describer
	pool := entryType.At(item.Entry).Field("Data", "LiquidityPool", "Body", "ConstantProduct")
	for _, side := range []string{"A", "B"} {
		part := big.NewInt(d.integer(pool.Field("Reserve" + side)))
		part.Mul(part, big.NewInt(int64(shares.Balance))).Quo(part, big.NewInt(max(d.integer(pool.Field("TotalPoolShares")), 1)))
		reserves = append(reserves, Reserve{d.asset(pool.Field("Params", "Asset"+side)), withDecimals(part, new(uint32(assetDecimals)))})
	}
	return reserves, d.err
}

// Detail puts a row's other fields into words, which hold text from the ledger.
func (r HoldingRow) Detail() string {
	if r.Contract == "" {
		return r.DescribeReserves()
	}
	parts := []string{r.Status}
	if r.Status == store.Live.String() && r.LiveUntil != 0 {
		parts[0] += fmt.Sprint(" until ledger ", r.LiveUntil)
	}
	if r.Symbol != "" && r.Asset == r.Contract {
		parts = append(parts, "calls itself "+r.Symbol)
	}
	if r.Decimals == nil {
		parts = append(parts, "in its smallest unit")
	}
	return strings.Join(parts, ", ")
}
