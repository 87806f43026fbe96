package query

// This file gives answers as CSV. The headings are a promise to users.

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// tabular is an Answer that has a form as CSV. The first of its records is the heading.
type tabular interface {
	records(q Query) ([][]string, error)
}

// HasCSV reports whether WriteCSV takes a kind of query.
func (k Kind) HasCSV() bool {
	if k == GetKind || Routes[k].NewAnswer == nil {
		return false
	}
	_, has := Routes[k].NewAnswer().(tabular)
	return has
}

// WriteCSV writes the whole answer to a query, or as many rows as its Limit says, and returns their number.
func WriteCSV(ctx context.Context, out io.Writer, source Source, q Query) (rows int64, err error) {
	if !q.Kind.HasCSV() {
		return 0, invalid("%s has no form as CSV", Routes[q.Kind].Name)
	}
	file, limit, first := csv.NewWriter(out), cmp.Or(int64(q.Limit), math.MaxInt64), 0
	for page, err := range Answers[Answer](ctx, source, q) {
		if err != nil {
			return rows, err
		}
		records, err := page.(tabular).records(q)
		if err != nil {
			return rows, err
		}
		taken := min(int64(len(records)-1), limit-rows)
		err, rows, first = file.WriteAll(records[first:1+taken]), rows+taken, 1 // only the first page has the heading
		if err != nil || rows == limit {
			return rows, err
		}
	}
	return rows, nil
}

func (p *PageOf[R]) records(q Query) ([][]string, error) {
	var none R
	records := [][]string{none.heading(q)}
	for _, row := range p.Rows {
		cells, err := row.cells(q)
		if err != nil {
			return nil, err
		}
		records = append(records, cells)
	}
	return records, nil
}

func numberCell[N uint32 | int64](n *N) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}

// LedgerCell shows a ledger, and nothing for zero.
func LedgerCell(ledger uint32) string { return strings.TrimPrefix(decimal(ledger), "0") }

// assetCell needs no guard for CODE:ISSUER, which no spreadsheet takes for a number, even if it starts with a digit.
func assetCell(name string) string {
	if assetLike.MatchString(name) {
		return name
	}
	return keptAsText(name)
}

// onlyType returns the type of a listing's entries, if they can have only one.
func (q Query) onlyType() (xdr.LedgerEntryType, bool) {
	if q.Kind == BookKind {
		return xdr.LedgerEntryTypeOffer, true
	}
	if types := PossibleTypes(q.Filter); q.Kind == ScanKind && len(types) == 1 {
		return types[0], true
	}
	return 0, false
}

// heading is that of an export where the entries have one type.
func (Row) heading(q Query) []string {
	if t, only := q.onlyType(); only {
		return entryHeading(t)
	}
	heading := []string{"type", "name", "summary", "status", "live_until", "key", "entry"}
	if q.Kind == ExpiringKind {
		heading = append(heading, "action", "rent")
	}
	return heading
}

func (r Row) cells(q Query) ([]string, error) {
	if t, only := q.onlyType(); only {
		return appendCells(nil, t, r.item())
	}
	d, err := Describe(r, nil)
	cells := []string{d.Type, keptAsText(d.Name), keptAsText(d.Value), r.Status, LedgerCell(r.LiveUntil), encodeKey(r.Key), encodeKey(r.Entry)}
	if q.Kind == ExpiringKind {
		cells = append(cells, string(r.Action), numberCell(r.Rent))
	}
	return cells, err
}

func (ChangeRow) heading(Query) []string {
	return []string{"ledger", "time", "change", "type", "name", "difference", "key", "before", "after"}
}

func (r ChangeRow) cells(Query) ([]string, error) {
	d, err := DescribeChange(r, nil)
	return []string{
		decimal(r.Ledger), time.Unix(r.CloseTime, 0).UTC().Format(time.RFC3339), r.Change, d.Type, keptAsText(d.Name), keptAsText(d.Value),
		encodeKey(r.Key), encodeKey(r.Before), encodeKey(r.After),
	}, err
}

func (HolderRow) heading(Query) []string {
	return []string{"holder", "place", "amount", "share", "key"}
}

func (r HolderRow) cells(Query) ([]string, error) { //nolint:unparam // other kinds can fail
	return []string{r.Holder, r.Place, r.Amount, strconv.FormatFloat(r.Share, 'f', 12, 64), encodeKey(r.Key)}, nil
}

func (HoldingRow) heading(Query) []string {
	return []string{"asset", "amount", "place", "spendable", "reserves", "contract", "symbol", "decimals", "status", "live_until", "key"}
}

func (r HoldingRow) cells(Query) ([]string, error) { //nolint:unparam // other kinds can fail
	return []string{
		assetCell(r.Asset), r.Amount, r.Place, r.Spendable, keptAsText(r.DescribeReserves()), r.Contract, keptAsText(r.Symbol),
		numberCell(r.Decimals), r.Status, LedgerCell(r.LiveUntil), encodeKey(r.Key),
	}, nil
}

// DescribeReserves puts what pool shares stand for into words.
func (r HoldingRow) DescribeReserves() string {
	var parts []string
	for _, reserve := range r.Reserves {
		parts = append(parts, reserve.Amount+" "+reserve.Asset)
	}
	return strings.Join(parts, " and ")
}

func (s *Supply) records(Query) ([][]string, error) { //nolint:unparam // other kinds can fail
	records := [][]string{{"place", "entries", "holders", "amount"}}
	for _, h := range append(s.Places[:len(s.Places):len(s.Places)], s.Total) {
		records = append(records, []string{h.Name, fmt.Sprint(h.Entries), fmt.Sprint(h.Holders), h.Amount})
	}
	if s.FeePool != "" {
		records = append(records, []string{"fee pool", "", "", s.FeePool})
	}
	return records, nil
}

func (c *Contract) records(Query) ([][]string, error) { //nolint:unparam // other kinds can fail
	records := [][]string{{"section", "name", "value"}}
	for _, node := range c.Outline() {
		if node.Children == nil {
			records = append(records, []string{"contract", node.Label, cmp.Or(integerLike.FindString(node.Text), assetCell(node.Text))})
		}
		for _, child := range node.Children {
			records = append(records, []string{node.Label, keptAsText(child.Label), keptAsText(child.Text)})
		}
	}
	return records, nil
}
