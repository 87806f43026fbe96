package explorer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/stellar/go-stellar-sdk/amount"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/keepalive"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/store"
)

const (
	// largestFold is the largest entry whose value a list holds. A larger one is shown on its own page.
	largestFold = 4 << 10
	// A contract with more entries is priced only on request, and one with far more only by the command.
	pricedUnasked, mostPriced = 1000, 20_000
)

func (p *Page) contractPage(ctx context.Context, address xdr.ScAddress) error {
	id := address.ContractId
	p.Kind, p.Title = "Contract", query.ContractAddress(*id)
	q := query.Query{Kind: query.ContractKind, Filter: store.Filter{Contract: id}, Deadline: p.deadline}
	contract, err := query.First[*query.Contract](ctx, p.source, q)
	if errors.Is(err, query.ErrNoContract) {
		p.add("Overview").Text = sentence(err.Error())
		return p.holdings(address).add(ctx, p)
	}
	clock, clockErr := query.ReadClock(ctx, p.source)
	if err = cmp.Or(err, clockErr); err != nil {
		return err
	}
	p.overview(contract, q)
	if err := p.storage(id, clock).add(ctx, p); err != nil {
		return err
	}
	p.expiry(contract)
	if err := p.keepAlive(ctx, *id, contract); err != nil {
		return err
	}
	p.declarations(contract)
	return p.holdings(address).add(ctx, p)
}

func (p *Page) overview(c *query.Contract, q query.Query) {
	s, total := p.add("Overview"), c.Storage[len(c.Storage)-1]
	s.Facts = p.nodes(slices.DeleteFunc(c.Outline()[1:], func(n table.Node) bool { return n.Children != nil }))
	s.Facts = append(s.Facts, p.facts("storage", english.Plural(int(total.Entries), "entry", "entries")+" in "+size(total.Bytes))...)
	if c.Asset != "" || c.Symbol != "" || c.Decimals != nil {
		s.Facts = append(s.Facts, node{Label: p.text("token"), Text: p.link("Its supply and holders", c.Contract, "view", "holders").Text})
	}
	if p.offer(s, q); c.Partial {
		s.Notes = append(s.Notes, partialNote)
		p.needs(s, store.IndexBalances)
	}
}

func (p *Page) storage(id *xdr.ContractId, clock query.Clock) list[query.Row] {
	return list[query.Row]{
		title: "Storage", query: query.Query{Filter: store.Filter{Contract: id}}, searched: "entry of this contract",
		columns: columns("Key", "Value", "Status", "#Time left"),
		cells: func(row query.Row) ([]cell, error) {
			d, err := query.Describe(row, id)
			value := cell{Text: p.text(d.Value)}
			if err == nil && len(row.Entry) <= largestFold {
				var detail []table.Node
				detail, err = query.Detail(row)
				for _, field := range detail {
					if field.Label == "value" && field.Children != nil {
						value.Fold = p.nodes(field.Children)
					} else if field.Label == "value" {
						value.Text = p.text(field.Text)
					}
				}
			}
			if value.Fold != nil {
				value.Text = []span{{Text: table.Printable(d.Value)}} // a click on it must fold, not follow a link
			}
			status := p.link(row.Status, encode(row.Key))
			status.Text[0].Class = "status " + row.Status
			name := p.text(d.Name)
			for i := range name { // all of it but its addresses leads to the entry
				name[i].Link = cmp.Or(name[i].Link, status.Text[0].Link)
			}
			return []cell{{Text: name}, value, status, {Text: p.text(timeLeft(clock, row))}}, err
		},
	}
}

func (p *Page) expiry(c *query.Contract) {
	s := p.add("What expires when")
	s.Text = "This counts its storage, its Wasm and its balances in tokens, by the time that they have left."
	if c.Partial {
		s.Notes = append(s.Notes, "The time ran out, so this counts only a part.")
	}
	largest := slices.MaxFunc(c.Expiry, func(a, b query.Group) int { return cmp.Compare(a.Entries, b.Entries) })
	for i, group := range c.Expiry {
		next := newBar(group.Name, humanize.Comma(group.Entries), float64(group.Entries)/float64(max(largest.Entries, 1)))
		if i < 3 { // lapsed, or within a day
			next.Class = "urgent"
		}
		s.Bars = append(s.Bars, next)
	}
}

func (p *Page) declarations(c *query.Contract) {
	s := p.add("Functions")
	switch {
	case c.Executable == "asset":
		s.Text = "An asset's contract is built into the network. It has the token interface, and no Wasm that could declare it."
	case c.WasmError != "":
		s.Text = sentence(c.WasmError)
	case len(c.Functions) == 0:
		s.Text = "No Wasm of this contract declares a function in a section contractspecv0."
	}
	for _, f := range c.Functions {
		s.Columns, s.Rows = columns("Name", "Signature", "What it says"), append(s.Rows, p.cells(f.Name, f.Signature(), strings.Join(strings.Fields(f.Doc), " ")))
	}
	for _, part := range c.Outline() {
		if part.Label == "types" || part.Label == "metadata" {
			s.Facts = append(s.Facts, p.nodes([]table.Node{part})...)
		}
	}
}

func (p *Page) keepAlive(ctx context.Context, id xdr.ContractId, c *query.Contract) error {
	const inclusionFee = 100
	s, asked, entries := p.add("Keep it alive"), p.Kept["for"], c.Storage[len(c.Storage)-1].Entries
	s.Span = new(cmp.Or(asked, "30d"))
	span, err := query.ParseSpan(*s.Span)
	if err != nil {
		s.Text = sentence(err.Error())
		return nil
	}
	flags := "--source G... --out unsigned.txt"
	if p.isPast() { // whose transactions nobody could send
		flags = fmt.Sprint("--ledger ", p.info.Ledger)
	}
	s.Command = fmt.Sprintf("ledgerstore keep-alive --for %s %s %s", strings.Join(strings.Fields(*s.Span), ""), c.Contract, flags)
	if entries > mostPriced {
		s.Text = "This contract is too large to price on a page. The command below prices it."
		return nil
	} else if asked == "" && entries > pricedUnasked {
		return nil
	}
	patient, cancel := context.WithDeadline(ctx, p.deadline)
	defer cancel()
	plan, err := keepalive.New(patient, p.source, keepalive.Request{Contracts: []xdr.ContractId{id}, For: span, InclusionFee: inclusionFee})
	switch {
	case errors.Is(err, store.ErrCorrupt):
		return err
	case errors.Is(err, context.DeadlineExceeded):
		s.Text = "The time ran out. The command below has no limit on time."
	case err != nil:
		s.Text = sentence(err.Error())
	default:
		cost := func(c keepalive.Cost) string {
			return fmt.Sprintf("%s in %s, for %s XLM", english.Plural(c.Entries, "entry", "entries"), english.Plural(c.Transactions, "transaction", ""), amount.StringFromInt64(c.Rent+c.Fees))
		}
		s.Facts = p.facts("cost", amount.StringFromInt64(plan.Total)+" XLM", "live until", fmt.Sprintf("ledger %d, about %s", plan.LiveUntil, formatTime(plan.LiveUntilTime)),
			"to restore", cost(plan.Restores), "to extend", cost(plan.Extensions))
		if len(plan.LeftOut) > 0 {
			s.Notes = append(s.Notes, english.Plural(len(plan.LeftOut), "entry", "entries")+" cannot be kept alive. The command says which and why.")
		}
	}
	return nil
}
