package query

import (
	"cmp"
	"context"
	"errors"
	"math/big"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Supply says where an asset or a token is held. Its JSON fields are a promise to users.
type Supply struct {
	Ledger uint32 `json:"ledger"`
	// Asset is a token's address. Symbol is what that token calls itself, and its amounts are whole numbers if it has no Decimals.
	Asset    string  `json:"asset"`
	Symbol   string  `json:"symbol,omitempty"`
	Decimals *uint32 `json:"decimals,omitempty"`
	// Places are the kinds of entry that can hold the asset.
	Places []*Holding `json:"places"`
	Total  *Holding   `json:"total"`
	// FeePool is the lumens that were paid as fees. No entry holds them, so they are not in Total.
	FeePool string `json:"feePool,omitempty"`
	// Partial is set if the query's Deadline came first.
	Partial bool `json:"-"`
}

// Position implements Answer.
func (s *Supply) Position() Position { return Position{Ledger: s.Ledger} }

// A Holding is some entries that hold an asset. Its JSON fields are a promise to users.
type Holding struct {
	Name    string `json:"name"`
	Entries int64  `json:"entries"`
	// Holders are those of the entries whose balance is above zero.
	Holders int64 `json:"holders"`
	// Amount is a decimal. It is text, since a contract's balance has 128 bits.
	Amount string `json:"amount"`

	units big.Int
}

func (h *Holding) add(units *big.Int) {
	if h.Entries++; units.Sign() > 0 {
		h.Holders++
	}
	h.units.Add(&h.units, units)
}

// A place is a kind of entry in which an asset or a token can be held.
type place byte

const (
	inAccounts place = iota
	inAuthorized
	inMaintaining
	inUnauthorized
	inClaimable
	inPools
	inContracts
	inLapsedContracts
	inToken
	inLapsedToken
)

var placeNames = [...]string{
	"accounts", "trust lines", "trust lines, only to maintain liabilities", "trust lines, not authorized", "claimable balances", "pools",
	"contracts", "contracts, expired or archived", "balances", "balances, expired or archived",
}

func gatherSupply(ctx context.Context, source Source, q Query, send func(Answer) error) error {
	supply, err := survey(ctx, source, q, nil)
	if err != nil {
		return err
	}
	return send(supply)
}

// survey adds up all that holds the query's asset or token. visit, unless nil, hears of each entry.
func survey(ctx context.Context, source Source, q Query, visit func(place, *big.Int, store.RawItem) error) (*Supply, error) {
	const entriesPerReport = 1 << 12
	header, err := ReadHeader(ctx, source)
	if err != nil {
		return nil, err
	}
	supply, filter, err := newSupply(ctx, source, q)
	if err != nil {
		return nil, err
	}
	supply.Ledger = header.Ledger
	var held [len(placeNames)]Holding
	supply.Partial, err = gatherItems(ctx, source, q, filter, func(item store.RawItem) error {
		in, units, err := holdingOf(item, filter.Asset)
		if units == nil || err != nil {
			return err
		}
		held[in].add(units)
		if supply.Total.add(units); supply.Total.Entries%entriesPerReport == 0 {
			ReportEntries(ctx, "counting", supply.Total.Entries)
		}
		if visit == nil {
			return nil
		}
		return visit(in, units, item)
	})
	places := []place{inAuthorized, inMaintaining, inUnauthorized, inClaimable, inPools, inContracts, inLapsedContracts}
	if filter.Asset == nil {
		places = []place{inToken, inLapsedToken}
	} else if filter.Asset.IsNative() {
		places, supply.FeePool = slices.Replace(places, 0, 3, inAccounts), header.FeePool
	}
	for _, in := range places {
		held[in].Name, held[in].Amount = placeNames[in], withDecimals(&held[in].units, supply.Decimals)
		supply.Places = append(supply.Places, &held[in])
	}
	supply.Total.Amount = withDecimals(&supply.Total.units, supply.Decimals)
	return supply, err
}

// newSupply takes the address of an asset's contract for that asset. It also returns the filter for all that can hold it.
func newSupply(ctx context.Context, source Source, q Query) (*Supply, store.Filter, error) {
	supply, asset := &Supply{Total: &Holding{Name: "total"}}, q.Asset
	if asset == nil {
		t, err := readToken(ctx, source, *q.Contract)
		if asset = t.asset; asset == nil {
			supply.Asset, supply.Symbol, supply.Decimals = ContractAddress(*q.Contract), t.symbol, t.decimals
			return supply, store.Filter{Contract: q.Contract}, cmp.Or(err, checkContract(ctx, source, *q.Contract))
		}
	}
	supply.Asset, supply.Decimals = asset.StringCanonical(), new(uint32(assetDecimals))
	return supply, store.Filter{Asset: asset}, nil
}

var errDeadline = errors.New("the query's deadline has passed")

// gatherItems visits what a filter picks, and reports whether the query's Deadline cut that short.
func gatherItems(ctx context.Context, source Source, q Query, filter store.Filter, visit func(store.RawItem) error) (partial bool, err error) {
	if !q.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, q.Deadline, errDeadline)
		defer cancel()
	}
	if _, err = eachItem(ctx, source, Query{Filter: filter}, visit); errors.Is(err, errDeadline) {
		return true, nil
	}
	return false, err
}

// holdingOf says where and how much of an asset an entry holds, or of a token if asset is nil. units is nil for contract
// data that is no balance.
func holdingOf(item store.RawItem, asset *xdr.Asset) (in place, units *big.Int, err error) {
	var d describer
	var held rawxdr.Value
	switch t, body := d.arm(entryType.At(item.Entry).Field("Data")); xdr.LedgerEntryType(t) {
	case xdr.LedgerEntryTypeAccount:
		in, held = inAccounts, body.Field("Balance")
	case xdr.LedgerEntryTypeTrustline:
		flags, _ := body.Field("Flags").Uint() // the entry is valid XDR
		if in, held = inUnauthorized, body.Field("Balance"); xdr.TrustLineFlags(flags).IsAuthorized() {
			in = inAuthorized
		} else if xdr.TrustLineFlags(flags).IsAuthorizedToMaintainLiabilitiesFlag() {
			in = inMaintaining
		}
	case xdr.LedgerEntryTypeClaimableBalance:
		in, held = inClaimable, body.Field("Amount")
	case xdr.LedgerEntryTypeLiquidityPool:
		pool := body.Field("Body", "ConstantProduct")
		if in, held = inPools, pool.Field("ReserveB"); d.asset(pool.Field("Params", "AssetA")) == asset.StringCanonical() {
			held = pool.Field("ReserveA")
		}
	default:
		if in = inContracts; asset == nil {
			in = inToken
		}
		if item.Status != store.Live {
			in++
		}
		return in, tokenBalance(item), d.err
	}
	units = big.NewInt(d.integer(held))
	return in, units, d.err
}
