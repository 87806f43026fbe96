package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

func (a *app) bookCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "book SELLING BUYING",
		Short: "List the offers that sell one asset for another, from the best price",
		Long: `List the offers that sell one asset for another, in the order in which the network would take them.

An asset is CODE:ISSUER, or native or XLM for lumens. A price is in BUYING for one unit of SELLING, and an amount is in
SELLING. For the other side of the market, swap the two. Without the index offers, it first reads every offer.`,
		Example: "  ledgerstore book native " + exampleAsset + " --limit 20",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usagef("give two assets: the one that the offers sell, and the one that they buy")
			}
			selling, sellingErr := query.ParseAsset(args[0])
			buying, buyingErr := query.ParseAsset(args[1])
			if err := cmp.Or(sellingErr, buyingErr); err != nil {
				return usageError{err}
			}
			if selling.Equals(buying) {
				return usagef("no offer sells an asset for itself; give two different assets")
			}
			f.Selling, f.Buying = selling, buying
			return a.listRows(cmd.Context(), &f, bookLayout)
		},
	}
	f.registerKind(cmd, query.BookKind)
	return cmd
}

var bookLayout = tableLayout{
	columns: []table.Column{{Heading: "PRICE", Reserve: len("9999999.9999999")}, amountColumn, {Heading: "OFFER"}},
	cells: func(row query.Row, d query.Description) []string {
		price, amount := query.DescribeOffer(row)
		return []string{price, amount, d.Name}
	},
}
