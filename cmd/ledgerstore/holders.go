package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

var amountColumn = table.Column{Heading: "AMOUNT", Reserve: len("922337203685.4775807")}

func (a *app) holdersCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "holders CODE:ISSUER",
		Short: "List who holds an asset or a token, the largest first",
		Long: `List the accounts, contracts, pools and claimable balances that hold an asset, the largest first.

Lumens are native or XLM, and a token is its contract's C... address. The amounts add up to the total of asset, so with
--ledger the list is a snapshot for an airdrop or an audit. Without the index assets, it reads every trust line.`,
		Example: "  ledgerstore holders " + exampleAsset + " --limit 100 --csv",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.takeArgument(args); err != nil {
				return err
			}
			return a.withSource(cmd.Context(), &f, func(source query.Source) error {
				p := newPrinter[query.HolderRow](a, []table.Column{amountColumn, {Heading: "SHARE"}, {Heading: "HOLDER", Reserve: 58}, {Heading: "PLACE"}})
				p.cells = func(row query.HolderRow) ([]string, error) {
					return []string{row.Amount, fmt.Sprintf("%.4f%%", 100*row.Share), row.Holder, row.Place}, nil
				}
				p.footer = func() error {
					supply := p.page.Supply
					_, err := fmt.Fprintf(p.out, "%s in all, with %s %s, at ledger %d\n", count(supply.Total.Holders, "holder", "holders"),
						supply.Total.Amount, withSymbol(supply.Asset, supply.Symbol), supply.Ledger)
					return err
				}
				err := p.list(cmd.Context(), source, &f)
				if p.page != nil {
					a.warnIfUnheld(p.page.Supply)
				}
				return err
			})
		},
	}
	f.registerKind(cmd, query.HoldersKind)
	return cmd
}

func (a *app) holdingsCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "holdings G... | C...",
		Short: "List all that an account or a contract holds",
		Long: `List an address's lumens, trust lines, pool shares, claimable balances and balances in token contracts.

SPENDABLE is what is left after the account's reserve and its offers. A token balance is an entry under the key
[Balance, address] whose value is an i128, or a map with an amount; a token with another layout is not found.
Without the indexes claimants and balances, it reads every claimable balance and visits every contract.`,
		Example: "  ledgerstore holdings GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.takeArgument(args); err != nil {
				return err
			}
			return a.withSource(cmd.Context(), &f, func(source query.Source) error {
				p := newPrinter[query.HoldingRow](a, []table.Column{
					amountColumn, {Heading: "SPENDABLE", Reserve: amountColumn.Reserve}, {Heading: "PLACE"}, {Heading: "ASSET"}, {Heading: "DETAIL"},
				})
				p.cells = func(row query.HoldingRow) ([]string, error) {
					return []string{row.Amount, row.Spendable, row.Place, row.Asset, row.Detail()}, nil
				}
				p.footer = func() error {
					_, err := fmt.Fprintf(p.out, "%s of %s at ledger %d\n", count(p.rows, "holding", "holdings"), query.FormatAddress(*f.Address), p.page.Ledger)
					return err
				}
				return p.list(cmd.Context(), source, &f)
			})
		},
	}
	f.registerKind(cmd, query.HoldingsKind)
	return cmd
}
