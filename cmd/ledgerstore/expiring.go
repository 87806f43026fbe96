package main

import (
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/amount"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

func (a *app) expiringCommand() *cobra.Command {
	var expiry query.Expiry
	flags := listFlags{Listing: query.Listing{Expiry: &expiry}}
	cmd := &cobra.Command{
		Use:   "expiring",
		Short: "List what expires soon, and price its rent",
		Long: `List the entries whose last live ledger is at most --within ledgers after the current one, with keys for a footprint.

With --contract it covers the contract's storage, instance and Wasm, and also lists those that have expired or been
archived already. Each row says what it needs in the next ledger: extend, restore, or none if nothing can save it.`,
		Example: "  ledgerstore expiring --within 120960 --contract CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB --extend-to 535680",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.list(cmd.Context(), flags, a.newRowPrinter(expiryLayout(flags.Listing)))
		},
	}
	cmd.Flags().Var(newFlag("ledgers", parseCount(0), func(n uint32) { expiry.Within = n }), "within", "how far to look ahead; a day is about 17280 ledgers")
	cmd.Flags().Var(newFlag("ledgers", parseCount(1), func(n uint32) { expiry.ExtendTo = n }), "extend-to", "price an ExtendFootprintTTL with this extendTo, in stroops")
	cmd.Flags().Var(pointerFlag("C...", query.ParseContract, &flags.Contract), "contract", "only this contract's storage, instance and Wasm")
	_ = cmd.MarkFlagRequired("within")
	flags.register(cmd)
	return cmd
}

func expiryLayout(listing query.Listing) tableLayout {
	const rentColumn = 3
	withTTL := []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeContractCode}
	layout := tableLayout{contract: listing.Contract, columns: []table.Column{
		statusColumn, {Heading: "LIVE UNTIL"}, {Heading: "ACTION", Reserve: len(query.Restore)},
		typeColumn(withTTL), entryColumn(withTTL, listing.Contract), {Heading: "KEY"},
	}}
	priced := listing.Expiry.ExtendTo != 0
	var total int64
	layout.cells = func(row query.Row, d query.Description) []string {
		cells := []string{row.Status, liveUntilCell(row), string(row.Action), d.Type, d.Name, base64.StdEncoding.EncodeToString(row.Key)}
		switch {
		case row.Rent != nil:
			total += *row.Rent
			return slices.Insert(cells, rentColumn, fmt.Sprint(*row.Rent))
		case priced:
			return slices.Insert(cells, rentColumn, "")
		default:
			return cells
		}
	}
	if priced {
		layout.columns = slices.Insert(layout.columns, rentColumn, table.Column{Heading: "RENT", Reserve: len("99999999999")})
		layout.summary = func(more bool) string {
			text := fmt.Sprintf("; the extensions' rent is %d stroops (%s XLM)", total, amount.StringFromInt64(total))
			if more || listing.After != nil {
				text += ", for the rows shown only"
			}
			return text
		}
	}
	return layout
}
