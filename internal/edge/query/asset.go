package query

import (
	"context"
	"math/big"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Supply says where an asset is held. Its JSON fields are a promise to users.
type Supply struct {
	Ledger uint32 `json:"ledger"`
	Asset  string `json:"asset"`
	// Places are the kinds of entry that can hold the asset.
	Places []*Holding `json:"places"`
	Total  *Holding   `json:"total"`
}

// A Holding is some entries that hold an asset. Its JSON fields are a promise to users.
type Holding struct {
	Name    string `json:"name"`
	Entries int64  `json:"entries"`
	// Holders are those of the entries whose balance is above zero.
	Holders int64 `json:"holders"`
	// Amount has seven decimals. It is text, since a contract's balance has 128 bits.
	Amount string `json:"amount"`

	stroops big.Int
}

func (h *Holding) add(stroops *big.Int) {
	if h.Entries++; stroops.Sign() > 0 {
		h.Holders++
	}
	h.stroops.Add(&h.stroops, stroops)
}

// The places in which an asset can be held.
const (
	inAccounts = iota
	inAuthorized
	inUnauthorized
	inClaimable
	inPools
	inContracts
	inLapsedContracts
)

// ReadSupply adds up all that holds an asset.
func ReadSupply(ctx context.Context, source Source, asset xdr.Asset) (Supply, error) {
	const entriesPerReport, stroopsPerUnit = 1 << 12, 10_000_000
	header, err := ReadHeader(ctx, source)
	if err != nil {
		return Supply{}, err
	}
	supply := Supply{Ledger: header.Ledger, Asset: asset.StringCanonical(), Total: &Holding{Name: "total"}}
	for _, name := range []string{"accounts", "trust lines", "trust lines, not authorized", "claimable balances", "pools", "contracts", "contracts, expired or archived"} {
		supply.Places = append(supply.Places, &Holding{Name: name})
	}
	_, err = eachItem(ctx, source, Query{Filter: store.Filter{Asset: &asset}}, func(item store.RawItem) error {
		place, stroops, err := holdingOf(item, asset)
		if err != nil {
			return err
		}
		supply.Places[place].add(stroops)
		if supply.Total.add(stroops); supply.Total.Entries%entriesPerReport == 0 {
			ReportEntries(ctx, "counting", supply.Total.Entries)
		}
		return nil
	})
	if asset.Type == xdr.AssetTypeAssetTypeNative {
		supply.Places = slices.Delete(supply.Places, inAuthorized, inClaimable)
	} else {
		supply.Places = supply.Places[inAuthorized:]
	}
	for _, h := range append([]*Holding{supply.Total}, supply.Places...) {
		h.Amount = new(big.Rat).SetFrac(&h.stroops, big.NewInt(stroopsPerUnit)).FloatString(7)
	}
	return supply, err
}

func holdingOf(item store.RawItem, asset xdr.Asset) (place int, stroops *big.Int, err error) {
	if key, err := ledgerkey.AppendEntryKey(nil, item.Entry); err != nil || ledgerkey.HasTTL(key) {
		if item.Status != store.Live {
			return inLapsedContracts, contractBalance(item), err
		}
		return inContracts, contractBalance(item), err
	}
	var entry xdr.LedgerEntry
	if err := rawxdr.Decode(item.Entry, &entry); err != nil {
		return 0, nil, err
	}
	var amount xdr.Int64
	switch data := entry.Data; {
	case data.Account != nil:
		place, amount = inAccounts, data.Account.Balance
	case data.TrustLine != nil:
		if place, amount = inAuthorized, data.TrustLine.Balance; !xdr.TrustLineFlags(data.TrustLine.Flags).IsAuthorized() {
			place = inUnauthorized
		}
	case data.ClaimableBalance != nil:
		place, amount = inClaimable, data.ClaimableBalance.Amount
	case data.LiquidityPool != nil:
		pool := data.LiquidityPool.Body.ConstantProduct
		if place, amount = inPools, pool.ReserveB; pool.Params.AssetA.Equals(asset) {
			amount = pool.ReserveA
		}
	}
	return place, big.NewInt(int64(amount)), nil
}

// contractBalance reads the field amount of a balance in an asset's contract. A value of another shape holds nothing.
func contractBalance(item store.RawItem) *big.Int {
	for fields := range storedValue(item).Field("Map").Items() {
		for field := range fields.Items() {
			if name, _ := field.Field("Key", "Sym").Bytes(); string(name) == "amount" {
				high, _ := field.Field("Val", "I128", "Hi").Int()
				low, _ := field.Field("Val", "I128", "Lo").Uint()
				stroops := big.NewInt(high)
				return stroops.Lsh(stroops, 64).Add(stroops, new(big.Int).SetUint64(low))
			}
		}
	}
	return new(big.Int)
}

// DescribeOffer gives the price and the amount in a row of an order book, as decimals.
func DescribeOffer(row Row) (price, amount string) {
	var d describer // Describe reports a malformed row
	offer := entryType.At(row.Entry).Field("Data", "Offer")
	return d.price(offer.Field("Price")), d.amount(offer.Field("Amount"))
}
