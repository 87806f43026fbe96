package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

var amountColumn = table.Column{Heading: "AMOUNT", Reserve: len("922337203685.4775807")}

func (a *app) holdersCommand() *cobra.Command {
	return a.aboutOne(query.HoldersKind, a.listHolders, &cobra.Command{
		Use:   "holders CODE:ISSUER",
		Short: "List who holds an asset or a token, the largest first",
		Long: `List the accounts, contracts, pools and claimable balances that hold an asset, the largest first.

Lumens are native or XLM, and a token is its contract's C... address. The amounts add up to the total of asset, so with
--ledger the list is a snapshot for an airdrop or an audit. Without the index assets, it reads every trust line.`,
		Example: "  ledgerstore holders " + exampleAsset + " --limit 100 --csv",
	})
}

func (a *app) listHolders(ctx context.Context, source query.Source, f *queryFlags) error {
	p := newPrinter[query.HolderRow](a, []table.Column{amountColumn, {Heading: "SHARE"}, {Heading: "HOLDER", Reserve: 58}, {Heading: "PLACE"}})
	p.cells = func(row query.HolderRow) ([]string, error) {
		return []string{row.Amount, fmt.Sprintf("%.4f%%", 100*row.Share), row.Holder, row.Place}, nil
	}
	p.footer = func() {
		supply := p.page.Supply
		fmt.Fprintf(p.out, "%s in all, with %s %s, at ledger %d\n", count(supply.Total.Holders, "holder", "holders"),
			supply.Total.Amount, withSymbol(supply.Asset, supply.Symbol), supply.Ledger)
	}
	err := p.list(ctx, source, f)
	if p.page != nil {
		a.warnIfUnheld(p.page.Supply)
	}
	return err
}

func (a *app) holdingsCommand() *cobra.Command {
	return a.aboutOne(query.HoldingsKind, a.listHoldings, &cobra.Command{
		Use:   "holdings G... | C...",
		Short: "List all that an account or a contract holds",
		Long: `List an address's lumens, trust lines, pool shares, claimable balances and balances in token contracts.

SPENDABLE is what is left after the account's reserve and its offers. A token balance is an entry under the key
[Balance, address] whose value is an i128, or a map with an amount; a token with another layout is not found.
Without the indexes claimants and balances, it reads every claimable balance and visits every contract.`,
		Example: "  ledgerstore holdings GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN",
	})
}

func (a *app) listHoldings(ctx context.Context, source query.Source, f *queryFlags) error {
	p := newPrinter[query.HoldingRow](a, []table.Column{
		amountColumn, {Heading: "SPENDABLE", Reserve: amountColumn.Reserve}, {Heading: "PLACE"}, {Heading: "ASSET"}, {Heading: "DETAIL"},
	})
	p.cells = func(row query.HoldingRow) ([]string, error) {
		return []string{row.Amount, row.Spendable, row.Place, row.Asset, row.Detail()}, nil
	}
	p.footer = func() {
		fmt.Fprintf(p.out, "%s of %s at ledger %d\n", count(p.rows, "holding", "holdings"), query.FormatAddress(*f.Address), p.page.Ledger)
	}
	return p.list(ctx, source, f)
}
