package main

import (
	"bufio"
	"cmp"
	"encoding/json"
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
	if !slices.Contains(types, xdr.LedgerEntryTypeContractData) && !slices.Contains(types, xdr.LedgerEntryTypeContractCode) {
		status.Implied, liveUntil.Implied = true, true
	}
	return tableLayout{
		columns: []table.Column{status, liveUntil, typeColumn(types), entryColumn(types, filter.Contract), {Heading: "VALUE", Shorten: true}},
		cells: func(row query.Row, d query.Description) []string {
			return []string{row.Status, liveUntilCell(row), d.Type, d.Name, d.Value}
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

// entryColumn has room for the longest name of each type. A storage key has no such limit, so it gets room for an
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

func liveUntilCell(row query.Row) string {
	if row.LiveUntil == 0 {
		return ""
	}
	return fmt.Sprint(row.LiveUntil)
}

// A rowPrinter streams rows: as a table, or as one JSON object a line.
type rowPrinter struct {
	layout  tableLayout
	out     *bufio.Writer
	width   int
	table   *table.Writer
	details [][]table.Node // of each row, if the layout is whole
	encoder *json.Encoder  // nil for a table

	ledger uint32
	rows   int
	last   query.Row
	more   bool
}

func (a *app) newRowPrinter(layout tableLayout) *rowPrinter {
	p := &rowPrinter{layout: layout, out: bufio.NewWriterSize(a.stdout, 64<<10), width: a.width()}
	if p.table = table.NewWriter(p.out, p.width, layout.columns); a.json {
		p.encoder = newJSONEncoder(p.out)
	}
	return p
}

func (p *rowPrinter) print(page query.Page) (err error) {
	p.ledger = page.Ledger
	for _, row := range page.Rows {
		if p.encoder != nil {
			err = p.encoder.Encode(row)
		} else {
			err = p.tableRow(row)
		}
		if err != nil {
			return err
		}
		p.rows, p.last = p.rows+1, row
	}
	return p.out.Flush()
}

func (p *rowPrinter) tableRow(row query.Row) error {
	description, err := query.Describe(row, p.layout.contract)
	if err != nil {
		return err
	}
	if p.layout.whole && row.Entry != nil {
		detail, err := query.Detail(row)
		if err != nil {
			return err
		}
		p.details = append(p.details, detail)
	}
	return p.table.Write(p.layout.cells(row, description))
}

// footer ends a table with the ledger that it shows.
func (p *rowPrinter) footer() error {
	if p.encoder != nil || p.ledger == 0 {
		return nil
	}
	err := p.table.Flush()
	for _, detail := range p.details {
		fmt.Fprintln(p.out)
		err = cmp.Or(err, table.WriteTree(p.out, p.width, detail))
	}
	if p.details != nil {
		fmt.Fprintln(p.out)
	}
	lines := []table.Node{{Label: fmt.Sprintf("%s at ledger %d", count(int64(p.rows), "entry", "entries"), p.ledger)}}
	if p.layout.summary != nil {
		ending, notes := p.layout.summary(p.more)
		lines[0].Label += ending
		lines = append(lines, notes...)
	}
	return cmp.Or(err, table.WriteTree(p.out, p.width, lines))
}

func (p *rowPrinter) flush() error { return cmp.Or(p.table.Flush(), p.out.Flush()) }
