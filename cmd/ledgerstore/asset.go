package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

const exampleAsset = "USDC:GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN"

func (a *app) assetCommand() *cobra.Command {
	show := whole(a, func(supply *query.Supply) result {
		a.warnIfUnheld(supply)
		return assetResult{supply}
	})
	return a.aboutOne(query.AssetKind, show, &cobra.Command{
		Use:   "asset CODE:ISSUER",
		Short: "Count an asset's holders and supply, by where it is held",
		Long: `Count an asset's holders and add up its supply: in trust lines, claimable balances, pools and its own contract.

A holder is an entry whose balance is above zero. Lumens are native or XLM, and a token is its contract's C... address.
To list the holders, use holders. Without the index assets, it reads every trust line, claimable balance and pool.`,
		Example: "  ledgerstore asset " + exampleAsset,
	})
}

func (a *app) warnIfUnheld(supply *query.Supply) {
	if supply.Total.Entries > 0 {
		return
	}
	if _, err := query.ParseAsset(supply.Asset); err != nil {
		a.log.Warn("this contract has no balance under a key [Balance, address]; if it is a token, it has another layout")
	} else {
		a.log.Warn("nothing holds this asset; check the case of its code, its issuer, and that the store is of its network")
	}
}

type assetResult struct{ *query.Supply }

func (r assetResult) text(w io.Writer) {
	line := func(place, entries, holders, amount string) {
		fmt.Fprintf(w, "%s\t%11s\t%11s\t%*s\n", place, entries, holders, len(r.Total.Amount), amount)
	}
	line("HELD IN", "ENTRIES", "HOLDERS", "AMOUNT")
	for _, h := range append(r.Places, r.Total) {
		line(h.Name, humanize.Comma(h.Entries), humanize.Comma(h.Holders), h.Amount)
	}
	if r.FeePool != "" {
		line("fee pool, not in the total", "", "", r.FeePool)
	}
	fmt.Fprintf(w, "\n%s at ledger %d\n", withSymbol(r.Asset, r.Symbol), r.Ledger)
}

// withSymbol adds to a token's address what it calls itself.
func withSymbol(asset, symbol string) string {
	if symbol == "" || strings.Contains(asset, ":") || asset == "native" {
		return asset
	}
	return asset + " (" + printable(symbol) + ")"
}
