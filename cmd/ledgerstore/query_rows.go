package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// alignedRows is how many rows share their columns' widths, and so how many a table holds in memory.
const alignedRows = 500

// A tableLayout is how a command shows rows to people.
type tableLayout struct {
	heading []string
	cells   func(query.Row, query.Description) []string
	// summary, unless nil, adds to the last line. It hears whether --limit has left rows out.
	summary func(more bool) string
	// contract, unless nil, is the contract whose address the rows need not repeat.
	contract *xdr.ContractId
}

func entryLayout(contract *xdr.ContractId) tableLayout {
	return tableLayout{
		heading: []string{"STATUS", "LIVE UNTIL", "TYPE", "ENTRY", "VALUE"},
		cells: func(row query.Row, d query.Description) []string {
			return []string{row.Status, liveUntilCell(row), d.Type, d.Name, d.Value}
		},
		contract: contract,
	}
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
	table   *tabwriter.Writer
	encoder *json.Encoder // nil for a table

	ledger  uint32
	rows    int
	lastKey []byte
	more    bool
}

func (a *app) newRowPrinter(layout tableLayout) *rowPrinter {
	p := &rowPrinter{layout: layout, out: bufio.NewWriterSize(a.stdout, 64<<10)}
	if p.table = newTable(p.out); a.json {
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
		p.rows, p.lastKey = p.rows+1, row.Key
	}
	return p.out.Flush()
}

func (p *rowPrinter) tableRow(row query.Row) error {
	description, err := query.Describe(row, p.layout.contract)
	if err != nil {
		return err
	}
	if p.rows == 0 {
		fmt.Fprintln(p.table, strings.Join(p.layout.heading, "\t"))
	}
	cells := p.layout.cells(row, description)
	for i, cell := range cells {
		cells[i] = cmp.Or(printable(cell), "-")
	}
	if fmt.Fprintln(p.table, strings.Join(cells, "\t")); (p.rows+1)%alignedRows == 0 {
		return p.table.Flush()
	}
	return nil
}

// footer ends a table with the ledger that it shows.
func (p *rowPrinter) footer() {
	if p.encoder != nil || p.ledger == 0 {
		return
	}
	fmt.Fprintf(p.table, "%s at ledger %d", count(int64(p.rows), "entry", "entries"), p.ledger)
	if p.layout.summary != nil {
		fmt.Fprint(p.table, p.layout.summary(p.more))
	}
	fmt.Fprintln(p.table)
}

func (p *rowPrinter) flush() error { return cmp.Or(p.table.Flush(), p.out.Flush()) }
