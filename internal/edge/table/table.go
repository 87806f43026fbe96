package table

import (
	"cmp"
	"io"
	"slices"
)

const (
	gap = 2
	// sampleRows is how many rows a Writer measures before it fixes its columns, and so how many it holds in memory.
	sampleRows = 500
	// leastShown is the narrowest that a column is made by shortening its cells.
	leastShown = 36
	ellipsis   = "..."
)

// A Column describes one column of a table.
type Column struct {
	Heading string
	// Reserve is the width that later rows may need. It counts only if there are too many rows to measure them all.
	Reserve int
	// Implied says that the reader knows this column from elsewhere, so a table that does not fit can leave it out.
	Implied bool
	// Shorten lets the last column's cells be cut short to fit. No other cell ever is.
	Shorten bool
}

// A Writer streams a table whose columns stay where they are, however long it is.
//
// In a terminal that is too narrow it first leaves out the implied columns, and then shortens the last one. If that is
// not enough, each row's last cell moves to a line of its own, and the cell before it wraps.
type Writer struct {
	out     io.Writer
	width   int
	columns []Column
	held    [][]string
	starts  []int // of each column, or -1 if it is left out; nil until the columns are fixed
	endless bool
	stacked bool // whether the last cell has a line of its own
}

// NewWriter returns the Writer of a table of at least two columns. A table with no rows has no heading either.
func NewWriter(out io.Writer, width int, columns []Column) *Writer {
	return &Writer{out: out, width: width, columns: columns}
}

// Reserve makes the columns as wide as later rows may need, for a table that is flushed before it ends.
func (w *Writer) Reserve() { w.endless = true }

// Write adds a row, and keeps the slice. An empty cell shows as a dash.
func (w *Writer) Write(cells []string) error {
	for i, cell := range cells {
		cells[i] = cmp.Or(Printable(cell), "-")
	}
	if w.held = append(w.held, cells); w.starts == nil && len(w.held) <= sampleRows {
		return nil
	}
	return w.Flush()
}

// Flush writes the rows that are held back.
func (w *Writer) Flush() error {
	if len(w.held) == 0 {
		return nil
	}
	if w.starts == nil {
		var headings []string
		for _, column := range w.columns {
			headings = append(headings, column.Heading)
		}
		long := len(w.held) > sampleRows || w.endless
		w.held = slices.Insert(w.held, 0, headings)
		w.fixColumns(long)
	}
	p := page{width: w.width}
	for _, cells := range w.held {
		w.row(&p, cells)
	}
	w.held = w.held[:0]
	_, err := io.WriteString(w.out, p.String())
	return err
}

func (w *Writer) fixColumns(long bool) {
	last := len(w.columns) - 1
	widths := make([]int, len(w.columns))
	for i, column := range w.columns {
		if long {
			widths[i] = column.Reserve
		}
		for _, cells := range w.held {
			widths[i] = max(widths[i], widthOf(cells[i]))
		}
	}
	place := func(withImplied bool) (lastStart int) {
		w.starts = w.starts[:0]
		next := 0
		for i, column := range w.columns {
			if column.Implied && !withImplied {
				w.starts = append(w.starts, -1)
				continue
			}
			w.starts, next = append(w.starts, next), next+widths[i]+gap
		}
		return w.starts[last]
	}
	if start := place(true); w.width == 0 || start+widths[last] <= w.width {
		return
	}
	needed := widths[last]
	if w.columns[last].Shorten {
		needed = min(needed, leastShown)
	}
	if w.stacked = place(false)+needed > w.width && !w.columns[last].Implied; w.stacked {
		w.starts[last] = w.starts[last-1] + gap
	}
}

func (w *Writer) row(p *page, cells []string) {
	last := len(cells) - 1
	for i, cell := range cells {
		start := w.starts[i]
		switch overrun := p.column > 0 && p.column+gap > start; {
		case start < 0:
			continue
		case overrun && w.width == 0:
			start = p.column + gap // a row stays on one line, for grep
		case overrun, i == last && w.stacked:
			p.endLine()
		}
		if i == last && w.columns[last].Shorten && w.width > 0 && start+widthOf(cell) > w.width {
			head, _ := cut(cell, w.width-start-len(ellipsis))
			cell = head + ellipsis
		}
		p.wrapAt(start, cell)
	}
	p.endLine()
}
