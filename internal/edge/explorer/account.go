package explorer

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

func (p *Page) accountPage(ctx context.Context, address xdr.ScAddress) error {
	id := address.AccountId
	p.Kind, p.Title = "Account", id.Address()
	key, err := query.ParseKey(id.Address())
	if err != nil {
		return err
	}
	row, err := p.lookUp(ctx, key)
	entry, exists, err := rawxdr.Entry(row.Entry, err)
	if err != nil {
		return err
	}
	if !exists {
		p.add("Fields").Text = fmt.Sprintf("Ledger %d has no account with this address.", p.info.Ledger)
	}
	if err := p.holdings(address).add(ctx, p); err != nil {
		return err
	} else if !exists {
		return p.past(ctx, key) // it may have been merged into another
	}
	own := func(t xdr.LedgerEntryType) store.Filter {
		return store.Filter{Account: id, Types: []xdr.LedgerEntryType{t}}
	}
	s, err := p.fields(ctx, row, "signers", "signers' sponsors")
	if err != nil {
		return err
	}
	s.Facts = append(s.Facts, node{Label: p.text("more"), Text: p.link("Its XDR and its past", encode(key)).Text})
	p.signers(entry.Data.Account, own(xdr.LedgerEntryTypeAccount))

	offers := p.entries("Offers", own(xdr.LedgerEntryTypeOffer), "offer of this account")
	offers.columns, offers.cells = columns("Offer", "Selling", "Buying", "#Amount", "#Price", "Market"), p.offerCells
	if err := cmp.Or(offers.add(ctx, p), p.entries("Data", own(xdr.LedgerEntryTypeData), "data entry of this account").add(ctx, p)); err != nil {
		return err
	}
	if entry.Data.Account.NumSponsoring() == 0 { // which saves the search
		p.add("Sponsorships").Text = fmt.Sprintf("This account pays the reserve of no other entry at ledger %d.", p.info.Ledger)
		return nil
	}
	return p.entries("Sponsorships", store.Filter{Sponsor: id}, "entry has this account as its sponsor", store.IndexSponsors).add(ctx, p)
}

func (p *Page) holdings(address xdr.ScAddress) list[query.HoldingRow] {
	holdings := list[query.HoldingRow]{
		title: "Holdings", query: query.Query{Kind: query.HoldingsKind, Address: &address}, indexes: []store.Index{store.IndexBalances},
		searched: "token has a balance under the key [Balance, this address]", columns: columns("Asset", "#Amount", "#Spendable", "Held in", "Detail"),
		cells: func(row query.HoldingRow) ([]cell, error) {
			amounts := p.cells(row.Amount, row.Spendable, row.Detail())
			return []cell{p.asset(row.Asset), amounts[0], amounts[1], p.link(row.Place, encode(row.Key)), amounts[2]}, nil
		},
	}
	if address.AccountId != nil {
		holdings.searched, holdings.indexes = "trust line, claimable balance or token balance of this address", append(holdings.indexes, store.IndexClaimants)
	}
	return holdings
}

func (p *Page) signers(account *xdr.AccountEntry, filter store.Filter) {
	s, sponsors := p.add("Signers"), account.SignerSponsoringIDs()
	p.offer(s, query.Query{Filter: filter})
	s.Columns, s.Rows = columns("Key", "#Weight", "Note"), [][]cell{p.cells(account.AccountId.Address(), fmt.Sprint(account.MasterKeyWeight()), "the master key")}
	for i, signer := range account.Signers {
		note := ""
		if i < len(sponsors) && sponsors[i] != nil {
			note = "sponsored by " + sponsors[i].Address()
		}
		s.Rows = append(s.Rows, p.cells(signer.Key.Address(), fmt.Sprint(signer.Weight), note))
	}
}

func (p *Page) offerCells(row query.Row) ([]cell, error) {
	entry, _, err := rawxdr.Entry(row.Entry, nil)
	if err != nil {
		return nil, err
	}
	offer := entry.Data.Offer
	selling, buying := offer.Selling.StringCanonical(), offer.Buying.StringCanonical()
	price, amount := query.DescribeOffer(row)
	cells := []cell{p.link(fmt.Sprint(offer.OfferId), encode(row.Key)), p.asset(selling), p.asset(buying)}
	return append(append(cells, p.cells(amount, price)...), p.link("order book", selling+" "+buying)), nil
}
