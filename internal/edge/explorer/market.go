package explorer

import (
	"context"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/store"
)

// assetPage shows the filter's asset, or else the token of its contract. One reading gives the supply and the holders.
func (p *Page) assetPage(ctx context.Context, filter store.Filter) error {
	s, q := p.add("Supply"), query.Query{Kind: query.HoldersKind, Filter: filter}
	holders := list[query.HolderRow]{
		title: "Largest holders", query: q, searched: "entry holds any of it", columns: columns("Holder", "#Amount", "#Share", "Held in"),
		cells: func(row query.HolderRow) ([]cell, error) {
			return append(p.cells(row.Holder, row.Amount, fmt.Sprintf("%.2f%%", 100*row.Share)), p.link(row.Place, encode(row.Key))), nil
		},
	}
	if filter.Asset != nil {
		holders.indexes = []store.Index{store.IndexAssets}
	}
	_, page, err := holders.show(ctx, p)
	if err != nil {
		return err
	}
	supply := page.Supply
	q.Kind, p.Kind, p.Title = query.AssetKind, "Asset", supply.Asset
	if p.offer(s, q); supply.Partial {
		s.Notes = append(s.Notes, partialNote)
	}
	switch code, issuer, isIssued := strings.Cut(supply.Asset, ":"); {
	case supply.Asset == "native":
		p.Title, s.Facts = "XLM", p.facts("fee pool", supply.FeePool+", which no entry holds")
	case isIssued:
		s.Facts = append(p.facts("issuer", issuer), node{Label: p.text("market"), Text: p.link(code+" / XLM", supply.Asset+" native").Text})
	default:
		if p.Kind, s.Facts = "Token", p.facts("contract", supply.Asset); supply.Symbol != "" {
			s.Facts = append(s.Facts, p.facts("calls itself", supply.Symbol)...)
		}
		if supply.Decimals == nil {
			s.Text = "The token gives no decimals, so its amounts are in its smallest unit."
		}
	}
	s.Columns = columns("Held in", "#Entries", "#Holders", "#Amount")
	for _, h := range append(supply.Places, supply.Total) {
		s.Rows = append(s.Rows, p.cells(h.Name, humanize.Comma(h.Entries), humanize.Comma(h.Holders), h.Amount))
	}
	return nil
}

func codeOf(asset xdr.Asset) string {
	if asset.IsNative() {
		return "XLM"
	}
	return table.Printable(asset.GetCode())
}

// pairPage gives both sides in the same units: amounts of base, at prices in counter.
func (p *Page) pairPage(ctx context.Context, base, counter xdr.Asset) error {
	if base.Equals(counter) {
		return fault.New(query.ErrInvalid, "no offer sells an asset for itself; give two different assets")
	}
	p.Kind, p.Title = "Order book", codeOf(base)+" / "+codeOf(counter)
	s := p.add("Depth")
	s.Facts = []node{
		{Label: p.text("amounts in"), Text: p.asset(base.StringCanonical()).Text}, {Label: p.text("prices in"), Text: p.asset(counter.StringCanonical()).Text},
		{Label: p.text("other way round"), Text: p.link(codeOf(counter)+" / "+codeOf(base), counter.StringCanonical()+" "+base.StringCanonical()).Text},
	}
	var bids, asks []level
	buying, _, err := p.side("Offers to buy", counter, base, true, &bids).show(ctx, p)
	if err != nil {
		return err
	} else if buying.Rows != nil {
		buying.Notes = append(buying.Notes, fmt.Sprintf("The command and the files give these amounts in %s, and prices in %s.", codeOf(counter), codeOf(base)))
	}
	err = p.side("Offers to sell", base, counter, false, &asks).add(ctx, p)
	if s.Depth = newDepthChart(bids, asks); s.Depth != nil {
		s.Text = "The chart adds up the offers that are listed below, from the best price outwards."
	}
	return err
}

// side lists one side of a book, and adds each offer to levels.
func (p *Page) side(title string, selling, buying xdr.Asset, isBid bool, levels *[]level) list[query.Row] {
	return list[query.Row]{
		title: title, query: query.Query{Kind: query.BookKind, Selling: selling, Buying: buying}, indexes: []store.Index{store.IndexOffers},
		searched: fmt.Sprintf("offer sells %s for %s", codeOf(selling), codeOf(buying)), columns: columns("#Price", "#Amount", "Offer", "Account"),
		cells: func(row query.Row) ([]cell, error) {
			entry, _, err := rawxdr.Entry(row.Entry, nil)
			if err != nil {
				return nil, err
			}
			offer := entry.Data.Offer
			price, amount := query.DescribeOffer(row)
			if n, d := int64(offer.Price.N), int64(offer.Price.D); isBid && n > 0 && d > 0 {
				price = query.FormatPrice(d, n)
				amount = new(big.Rat).Mul(big.NewRat(int64(offer.Amount), 1e7), big.NewRat(n, d)).FloatString(7)
			}
			var next level
			next.price, _ = strconv.ParseFloat(price, 64) // a price that is no number stays at zero
			next.amount, _ = strconv.ParseFloat(amount, 64)
			*levels = append(*levels, next)
			return append(p.cells(price, amount), p.link(fmt.Sprint(offer.OfferId), encode(row.Key)), cell{Text: p.text(offer.SellerId.Address())}), nil
		},
	}
}
