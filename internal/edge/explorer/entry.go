package explorer

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/store"
)

func encode(raw []byte) string { return base64.StdEncoding.EncodeToString(raw) }

func words(entryType string) string { return strings.ReplaceAll(entryType, "_", " ") }

// entries lists entries of any type.
func (p *Page) entries(title string, filter store.Filter, searched string, indexes ...store.Index) list[query.Row] {
	return list[query.Row]{
		title: title, query: query.Query{Filter: filter}, searched: searched, indexes: indexes, columns: columns("Entry", "Name", "Value"),
		cells: func(row query.Row) ([]cell, error) {
			d, err := query.Describe(row, nil)
			return append([]cell{p.link(words(d.Type), encode(row.Key))}, p.cells(d.Name, d.Value)...), err
		},
	}
}

// timeLeft is empty for an entry that has no TTL, or has none left.
func timeLeft(clock query.Clock, row query.Row) string {
	if row.LiveUntil < clock.Ledger {
		return ""
	}
	return duration.Rounded(time.Duration(min(clock.SecondsTo(row.LiveUntil), math.MaxInt32)) * time.Second)
}

func (p *Page) lookUp(ctx context.Context, key xdr.LedgerKeyView) (query.Row, error) {
	page, err := query.First[*query.Page](ctx, p.source, query.Query{Kind: query.GetKind, Keys: []xdr.LedgerKeyView{key}})
	if err != nil {
		return query.Row{}, err
	}
	return page.Rows[0], nil
}

func (p *Page) entryPage(ctx context.Context, name query.Name) error {
	keys, err := query.Resolve(ctx, p.source, []query.Name{name})
	if err != nil {
		return err
	}
	row, err := p.lookUp(ctx, keys[0])
	if err != nil {
		return err
	}
	d, err := query.Describe(row, nil)
	if err != nil {
		return err
	}
	p.Kind, p.Title = words(d.Type), table.Printable(d.Name)
	s, err := p.fields(ctx, row)
	if err != nil {
		return err
	}
	for _, other := range keys[1:] {
		s.Facts = append(s.Facts, node{Label: p.text("the name also fits"), Text: p.link("another entry", encode(other)).Text})
	}
	if row.Entry != nil {
		p.add("XDR").Copy = encode(row.Entry)
	}
	if row.Type() == xdr.LedgerEntryTypeContractCode {
		hash := xdr.Hash(row.Key[len(row.Key)-len(xdr.Hash{}):])
		if err := p.entries("Contracts that run it", store.Filter{Wasm: &hash}, "contract runs this Wasm", store.IndexCode).add(ctx, p); err != nil {
			return err
		}
	}
	return p.past(ctx, row.Key)
}

// fields shows all of one entry, but for some fields that the page has elsewhere.
func (p *Page) fields(ctx context.Context, row query.Row, elsewhere ...string) (*section, error) {
	s := p.add("Fields")
	p.offer(s, query.Query{Kind: query.GetKind, Keys: []xdr.LedgerKeyView{row.Key}})
	if row.Entry == nil {
		s.Text = fmt.Sprintf("Ledger %d has no entry with the key %s, either live or archived.", p.info.Ledger, encode(row.Key))
		return s, nil
	}
	clock, err := query.ReadClock(ctx, p.source)
	detail, detailErr := query.Detail(row)
	if status := row.Status; row.LiveUntil != 0 || status != store.Live.String() {
		if left := timeLeft(clock, row); left != "" {
			status += fmt.Sprintf(" until ledger %d, about %s more", row.LiveUntil, left)
		}
		s.Facts = p.facts("status", status)
	}
	s.Facts = append(s.Facts, p.nodes(slices.DeleteFunc(detail, func(n table.Node) bool { return slices.Contains(elsewhere, n.Label) }))...)
	return s, cmp.Or(err, detailErr)
}

// past lists an entry's changes, from the last gap in the history on.
func (p *Page) past(ctx context.Context, key xdr.LedgerKeyView) error {
	if p.info.KeepHistory == "none" {
		p.add("Past").Text = "The store keeps no history. To keep it from now on, give run or follow the flag --keep-history."
		return nil
	}
	since, earlier := p.info.OldestLedger, []node(nil)
	for _, gap := range p.info.HistoryGaps {
		if gap.Last < p.info.Ledger {
			before := fmt.Sprint(gap.First - 1)
			label := p.text(fmt.Sprintf("the history lacks ledgers %d to %d", gap.First, gap.Last))
			since, earlier = gap.Last+1, []node{{Label: label, Text: p.link("Its past up to ledger "+before, encode(key), "at", before).Text}}
		}
	}
	s, _, err := list[query.ChangeRow]{
		title: "Past", query: query.Query{Kind: query.ChangesKind, Keys: []xdr.LedgerKeyView{key}, Since: since},
		searched: fmt.Sprintf("change to this entry after ledger %d is known", since), columns: columns("#Ledger", "Time", "Change", "What it altered"),
		cells: func(row query.ChangeRow) ([]cell, error) {
			d, err := query.DescribeChange(row, nil)
			ledger := fmt.Sprint(row.Ledger)
			return append([]cell{p.link(ledger, encode(key), "at", ledger)}, p.cells(formatTime(row.CloseTime), row.Change, d.Value)...), err
		},
	}.show(ctx, p)
	if p.Sections[len(p.Sections)-1].Facts = earlier; errors.Is(err, store.ErrNotKept) { // the window has moved, or a gap hides one ledger's changes
		p.Sections[len(p.Sections)-1].Text = sentence(err.Error())
		return nil
	}
	if err == nil && s.Rows != nil {
		s.Text = fmt.Sprintf("These are its changes after ledger %d, the oldest first.", since)
	}
	return err
}
