package explorer

// This file has the parts that pages are made of. Text from a ledger gets into one only through Page.text.

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/store"
)

// pageRows is how many rows a list shows at once.
const pageRows = 50

// A section is a part of a page. The template leaves out what is empty.
type section struct {
	ID, Title, Text string
	Notes           []string
	// Span, unless nil, is the value of a form that asks for a length of time.
	Span    *string
	Facts   []node
	Bars    []bar
	Depth   *depthChart
	Columns []column
	Rows    [][]cell
	// Copy is a long text to copy.
	Copy string
	// Next, JSON and CSV are links, and Command gives the same answer.
	Next, JSON, CSV, Command string
}

type column struct{ Heading, Class string }

// columns takes headings, of which those of numbers start with a #.
func columns(headings ...string) (all []column) {
	for _, heading := range headings {
		if name, isNumber := strings.CutPrefix(heading, "#"); isNumber {
			all = append(all, column{name, "number"})
		} else {
			all = append(all, column{heading, ""})
		}
	}
	return all
}

// A span is a piece of text, which may be a link.
type span struct{ Text, Link, Class string }

// A cell is some text that may fold open.
type cell struct {
	Text []span
	Fold []node
}

type node struct {
	Label, Text []span
	Children    []node
}

const addresses = `(?:[[:alnum:]]{1,12}:)?G[A-Z2-7]{55}|[CL][A-Z2-7]{55}|B[A-Z2-7]{57}`

var (
	addressLike = regexp.MustCompile(`\b(?:` + addresses + `)\b`)
	hashLike    = regexp.MustCompile(`\b[0-9a-f]{64}\b`)
)

// text escapes what could hide or reorder text, and links each address and asset.
func (p *Page) text(text string) []span { return p.linked(text, addressLike) }

func (p *Page) linked(text string, names *regexp.Regexp) (spans []span) {
	text, done := table.Printable(text), 0
	for _, match := range names.FindAllStringIndex(text, -1) {
		name := text[match[0]:match[1]]
		spans, done = append(spans, span{Text: text[done:match[0]]}, span{name, p.Link(name), "name"}), match[1]
	}
	return append(spans, span{Text: text[done:]})
}

func (p *Page) cells(texts ...string) (cells []cell) {
	for _, text := range texts {
		cells = append(cells, cell{Text: p.text(text)})
	}
	return cells
}

// link is a cell whose whole text leads to a search.
func (p *Page) link(text, search string, more ...string) cell {
	return cell{Text: []span{{Text: table.Printable(text), Link: p.Link(search, more...)}}}
}

// asset is a cell for an asset's name, of which that of lumens looks like no address.
func (p *Page) asset(name string) cell {
	if name == "native" {
		return p.link("XLM", name)
	}
	return cell{Text: p.text(name)}
}

func (p *Page) nodes(tree []table.Node) (nodes []node) {
	for _, n := range tree {
		names := addressLike
		if strings.Contains(n.Label, "wasm") || n.Label == "executable" {
			names = hashLike
		}
		nodes = append(nodes, node{p.text(n.Label), p.linked(n.Text, names), p.nodes(n.Children)})
	}
	return nodes
}

// facts takes labels and their texts.
func (p *Page) facts(pairs ...string) (nodes []node) {
	for pair := range slices.Chunk(pairs, 2) {
		nodes = append(nodes, node{Label: p.text(pair[0]), Text: p.text(pair[1])})
	}
	return nodes
}

func (p *Page) add(title string) *section {
	s := &section{ID: strings.ToLower(strings.Join(strings.Fields(title), "-")), Title: title}
	p.Sections = append(p.Sections, s)
	return s
}

// offer gives a section the links and the command that answer its query.
func (p *Page) offer(s *section, q query.Query) {
	q.Moment, q.Limit, q.Cursor = p.moment, 0, nil
	route := query.Routes[q.Kind].Name + "?" + q.Form().Encode()
	if s.JSON, s.Command = route, "ledgerstore "+q.Command(); q.Kind.HasCSV() {
		s.CSV = route + "&format=csv"
	}
}

func (p *Page) isPast() bool { return p.At != "" && p.info.Ledger < p.state.Ledger }

// needs says which of a section's indexes the store lacks.
func (p *Page) needs(s *section, indexes ...store.Index) {
	if p.isPast() {
		s.Notes = append(s.Notes, "A past ledger has no indexes, so this search may be slow.")
		return
	}
	var lacking []string
	for _, name := range indexes {
		if !slices.ContainsFunc(p.info.Indexes, func(has store.IndexStats) bool { return has.Index == name && has.Ready }) {
			lacking = append(lacking, string(name))
		}
	}
	if lacking != nil {
		s.Notes = append(s.Notes, "This search lacks an index. To make it fast, run: ledgerstore index add "+strings.Join(lacking, " "))
	}
}

const partialNote = "The time ran out, so this counts only a part. The command below has no limit on time."

// A list is a section that shows one page of a query's rows.
type list[R query.Listed] struct {
	title string
	query query.Query
	// searched says what was looked for, after the word "No".
	searched string
	indexes  []store.Index
	columns  []column
	cells    func(R) ([]cell, error)
}

// show adds the list to a page, at the cursor that the URL has for it.
func (l list[R]) show(ctx context.Context, p *Page) (*section, *query.PageOf[R], error) {
	s, q := p.add(l.title), l.query
	if p.offer(s, q); l.indexes != nil {
		p.needs(s, l.indexes...)
	}
	if cursor := p.form.Get(s.ID); cursor != "" {
		if err := q.SetCursor(cursor); err != nil {
			return nil, nil, err
		}
	}
	q.Limit, q.Deadline = cmp.Or(q.Limit, pageRows), p.deadline
	page, err := query.First[*query.PageOf[R]](ctx, p.source, q)
	if err != nil {
		return nil, nil, err
	}
	for _, row := range page.Rows {
		cells, err := l.cells(row)
		if err != nil {
			return nil, nil, err
		}
		s.Columns, s.Rows = l.columns, append(s.Rows, cells)
	}
	switch {
	case page.Partial:
		s.Notes = append(s.Notes, partialNote)
	case page.Cursor != nil:
		if s.Next = "./?" + p.parameters(s.ID, page.Cursor.String()).Encode() + "#" + s.ID; len(page.Rows) < int(q.Limit) {
			s.Notes = append(s.Notes, "This is what one page had time and room for. There may be more.")
		}
	case len(page.Rows) == 0 && q.Cursor != nil:
		s.Text = "There are no more."
	case len(page.Rows) == 0:
		s.Text = fmt.Sprintf("No %s at ledger %d.", l.searched, page.Ledger)
	}
	return s, page, nil
}

// add is show for a caller that needs no more.
func (l list[R]) add(ctx context.Context, p *Page) error {
	_, _, err := l.show(ctx, p)
	return err
}
