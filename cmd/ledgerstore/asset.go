package main

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

const exampleAsset = "USDC:GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN"

func (a *app) assetCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "asset CODE:ISSUER",
		Short: "Count an asset's holders and supply, by where it is held",
		Long: `Count an asset's holders and add up its supply: in trust lines, claimable balances, pools and its own contract.

A holder is an entry whose balance is above zero. Lumens are native or XLM. To list the entries, use scan --asset.
Without the index assets, it reads every trust line, claimable balance and pool.`,
		Example: "  ledgerstore asset " + exampleAsset,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef("give one asset, as CODE:ISSUER or native")
			}
			asset, err := query.ParseAsset(args[0])
			if err != nil {
				return usageError{err}
			}
			return a.withSource(cmd.Context(), &f, func(source query.Source) error {
				supply, err := query.ReadSupply(cmd.Context(), source, asset)
				if err != nil {
					return err
				}
				if supply.Total.Entries == 0 {
					a.log.Warn("nothing holds this asset; check the case of its code, its issuer, and that the store is of its network")
				}
				return a.print(assetResult{supply})
			})
		},
	}
	f.register(cmd)
	return cmd
}

type assetResult struct{ query.Supply }

func (r assetResult) text(w io.Writer) {
	line := func(place, entries, holders, amount string) {
		fmt.Fprintf(w, "%s\t%11s\t%11s\t%*s\n", place, entries, holders, len(r.Total.Amount), amount)
	}
	line("HELD IN", "ENTRIES", "HOLDERS", "AMOUNT")
	for _, h := range append(r.Places, r.Total) {
		line(h.Name, humanize.Comma(h.Entries), humanize.Comma(h.Holders), h.Amount)
	}
	fmt.Fprintf(w, "\n%s at ledger %d\n", r.Asset, r.Ledger)
}
