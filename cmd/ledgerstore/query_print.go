package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

// A printer streams rows: as a table, or as one JSON object a line.
type printer[R query.Listed] struct {
	*app
	out     *bufio.Writer
	table   *table.Writer
	encoder *json.Encoder
	cells   func(R) ([]string, error)
	// footer writes what follows the table. Flushing out reports its failure.
	footer func()

	page *query.PageOf[R] // the last
	rows int64
	last R
	more bool // the limit has left rows out
}

func newPrinter[R query.Listed](a *app, columns []table.Column) *printer[R] {
	out := bufio.NewWriterSize(a.stdout, 64<<10)
	return &printer[R]{app: a, out: out, table: table.NewWriter(out, a.width(), columns), encoder: newJSONEncoder(out)}
}

// list prints the answer to the flags' query, and says how to go on if --limit has cut it short.
func (p *printer[R]) list(ctx context.Context, source query.Source, f *queryFlags) (err error) {
	if f.csv {
		p.rows, err = query.WriteCSV(ctx, p.stdout, source, f.Query)
		return err
	}
	q := f.Query
	if q.Limit > 0 {
		q.Limit = min(q.Limit, query.MaxRows) + 1 // the extra row shows whether there are more
	}
	if err := p.printAll(query.Answers[*query.PageOf[R]](ctx, source, q), f); err != nil || !p.more {
		return err
	}
	until := ""
	if q.Kind == query.ChangesKind {
		until = fmt.Sprintf("--until %d ", p.page.Ledger)
	}
	fmt.Fprintf(p.stderr, "there are more rows; continue with %s--cursor %s\n", until, p.page.CursorAfter(q, p.last))
	return nil
}

// printAll prints pages up to the flags' limit, and ends the output even if one of them fails.
func (p *printer[R]) printAll(pages iter.Seq2[*query.PageOf[R], error], f *queryFlags) (err error) {
	for page, failure := range pages {
		if err = failure; err == nil {
			err = p.printPage(page, int64(f.Limit))
		}
		if err != nil || p.more {
			break
		}
		// These can read for long without a row to show for it. A store reports any other search itself.
		readsAllTTLs := f.Kind == query.ExpiringKind && len(f.Contracts) == 0 && !f.Soonest
		if page.Cursor != nil && (readsAllTTLs || f.server != nil && len(page.Rows) < query.MaxRows) {
			p.progress.report(progress.Report{Step: "searching", Done: p.rows, Unit: "rows"})
		}
	}
	p.progress.finish()
	if err = cmp.Or(err, p.table.Flush()); err == nil && !p.json && p.page != nil {
		p.footer()
	}
	return cmp.Or(err, p.out.Flush())
}

func (p *printer[R]) printPage(page *query.PageOf[R], limit int64) error {
	if p.page = page; len(page.Rows) > 0 {
		p.progress.finish() // the rows may share its terminal
	}
	for _, row := range page.Rows {
		if p.more = limit > 0 && p.rows == limit; p.more {
			break
		}
		if err := p.printRow(row); err != nil {
			return err
		}
		p.rows, p.last = p.rows+1, row
	}
	return p.out.Flush()
}

func (p *printer[R]) printRow(row R) error {
	if p.json {
		return p.encoder.Encode(row)
	}
	cells, err := p.cells(row)
	if err != nil {
		return err
	}
	return p.table.Write(cells)
}
