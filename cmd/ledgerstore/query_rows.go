package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/store"
)

// A tableLayout is how a command shows rows to people.
type tableLayout struct {
	columns []table.Column
	cells   func(query.Row, query.Description) []string
	// summary, unless nil, adds to the last line, and may have lines to follow it. It hears whether --limit has left rows out.
	summary func(more bool) (ending string, notes []table.Node)
	// contract, unless nil, is the contract whose address the rows need not repeat.
	contract *xdr.ContractId
	// whole shows all of each entry below the table.
	whole bool
}

// entryLayout is the layout of the entries that a filter picks.
func entryLayout(filter store.Filter) tableLayout {
	types := query.PossibleTypes(filter)
	status, liveUntil := statusColumn, table.Column{Heading: "LIVE UNTIL"}
	if !slices.ContainsFunc(types, query.HasTTL) {
		status.Implied, liveUntil.Implied = true, true
	}
	return tableLayout{
		columns: []table.Column{status, liveUntil, typeColumn(types), entryColumn(types, filter.Contract), {Heading: "VALUE", Shorten: true}},
		cells: func(row query.Row, d query.Description) []string {
			return []string{row.Status, query.LedgerCell(row.LiveUntil), d.Type, d.Name, d.Value}
		},
		contract: filter.Contract,
	}
}

var statusColumn = table.Column{Heading: "STATUS", Reserve: len("archived")}

func typeColumn(types []xdr.LedgerEntryType) table.Column {
	column := table.Column{Heading: "TYPE", Implied: len(types) == 1}
	for _, t := range types {
		column.Reserve = max(column.Reserve, len(ledgerkey.TypeName(t)))
	}
	return column
}

// entryColumn is as wide as the longest name of each type. A storage key has no such limit, so it gets the width of an
// address inside a vector, and a longer key pushes aside the rest of its own row only.
func entryColumn(types []xdr.LedgerEntryType, listed *xdr.ContractId) table.Column {
	const address, storageKey = 56, 92
	column := table.Column{Heading: "ENTRY"}
	for _, t := range types {
		width := 64 // a hash
		switch t {
		case xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeLiquidityPool, xdr.LedgerEntryTypeClaimableBalance:
			width = address + 2
		case xdr.LedgerEntryTypeOffer:
			width = address + len(" 9223372036854775807")
		case xdr.LedgerEntryTypeTrustline, xdr.LedgerEntryTypeData:
			width = address + len(" TWELVELETTER:") + address
		case xdr.LedgerEntryTypeContractData:
			if width = storageKey; listed == nil {
				width += address + 1
			}
		}
		column.Reserve = max(column.Reserve, width)
	}
	return column
}

// newRowPrinter prints entries. Its table ends with the ledger that it shows.
func (a *app) newRowPrinter(layout tableLayout) *printer[query.Row] {
	p := newPrinter[query.Row](a, layout.columns)
	var details [][]table.Node // of each row, if the layout is whole
	p.cells = func(row query.Row) ([]string, error) {
		description, err := query.Describe(row, layout.contract)
		if err == nil && layout.whole && row.Entry != nil {
			var detail []table.Node
			detail, err = query.Detail(row)
			details = append(details, detail)
		}
		return layout.cells(row, description), err
	}
	p.footer = func() {
		for _, detail := range details {
			fmt.Fprintln(p.out)
			_ = table.WriteTree(p.out, a.width(), detail)
		}
		if details != nil {
			fmt.Fprintln(p.out)
		}
		lines := []table.Node{{Label: fmt.Sprintf("%s at ledger %d", count(p.rows, "entry", "entries"), p.page.Ledger)}}
		if layout.summary != nil {
			ending, notes := layout.summary(p.more)
			lines[0].Label += ending
			lines = append(lines, notes...)
		}
		_ = table.WriteTree(p.out, a.width(), lines)
	}
	return p
}

// listRows prints the entries that the flags ask for.
func (a *app) listRows(ctx context.Context, f *queryFlags, layout tableLayout) error {
	return a.withSource(ctx, f, func(source query.Source) error { return a.newRowPrinter(layout).list(ctx, source, f) })
}
