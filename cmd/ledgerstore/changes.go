package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

func (a *app) changesCommand() *cobra.Command {
	var listing query.ChangeListing
	var filters filterFlags
	var server *client.Client
	var limit int
	cmd := &cobra.Command{
		Use:   "changes [KEY...]",
		Short: "List what changed between two ledgers",
		Long: `List each change after one ledger up to another, by ledger and then by key. The store must have kept those
ledgers: see follow --keep-history.

An entry is created, updated, deleted, evicted or restored. A contract entry's TTL changes are shown with the entry.

Keys are written as for get, and - reads them from standard input. Without keys, the filters pick the entries as for
scan, so all of a contract's storage is --contract C...`,
		Example: `  ledgerstore changes --since 247400 --until 247410
  ledgerstore changes --since 247359 --net --contract CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if listing.Filter, err = a.filter(filters, nil); err != nil {
				return err
			}
			var names []query.Name
			if len(args) > 0 {
				if names, err = a.namesOf(args, listing.Filter.Contract); err == nil && len(names) == 0 {
					err = usagef("the input has no keys")
				}
			}
			if err != nil {
				return asUsage(err)
			}
			return a.withSource(server, func(source query.Source) (err error) {
				if listing.Keys, err = query.Candidates(cmd.Context(), source, names); err != nil {
					return err
				}
				return a.newChangePrinter(listing, limit).printAll(cmd.Context(), source)
			})
		},
	}
	flags := cmd.Flags()
	flags.Var(newFlag("ledger", parseCount(1), func(n uint32) { listing.Since = n }), "since", "list the changes after this ledger (default: the oldest that is kept)")
	flags.Var(pointerFlag("ledger", parseCount(1), &a.moment.Ledger), "until", "list the changes up to and including this ledger (default: the newest)")
	flags.BoolVar(&listing.Net, "net", false, "give one row for each key, with the difference between the two ledgers")
	flags.Var(newFlag("number", parseCount(1), func(n uint32) { limit = int(n) }), "limit", "stop after this many rows (default: all)")
	flags.Var(newFlag("cursor", query.ParseChangeCursor, func(cursor []byte) { listing.Cursor = cursor }), "cursor", "go on where --limit stopped")
	filters.register(cmd)
	addServerFlag(cmd, &server)
	return cmd
}

// A changePrinter streams changes: as a table, or as one JSON object a line.
type changePrinter struct {
	*app
	listing query.ChangeListing
	limit   int // zero for all
	out     *bufio.Writer
	table   *table.Writer

	rows int
	page query.ChangePage // the last
	next []byte           // the cursor behind the last row
}

func (a *app) newChangePrinter(listing query.ChangeListing, limit int) *changePrinter {
	p := &changePrinter{app: a, listing: listing, limit: limit, out: bufio.NewWriterSize(a.stdout, 64<<10)}
	types := query.PossibleTypes(listing.Filter)
	p.table = table.NewWriter(p.out, a.width(), []table.Column{
		{Heading: "LEDGER", Implied: listing.Net},
		{Heading: "TIME", Implied: listing.Net},
		{Heading: "CHANGE", Reserve: len("restored")},
		typeColumn(types),
		entryColumn(types, listing.Filter.Contract),
		{Heading: "DIFFERENCE"},
	})
	return p
}

func (p *changePrinter) printAll(ctx context.Context, source query.Source) error {
	more, err := p.printRows(ctx, source)
	if err = cmp.Or(err, p.table.Flush()); err == nil && !p.json {
		fmt.Fprintf(p.out, "%s after ledger %d, up to ledger %d\n", count(int64(p.rows), "change", "changes"), p.page.Since, p.page.Ledger)
	}
	if err = cmp.Or(err, p.out.Flush()); err == nil && more {
		fmt.Fprintf(p.stderr, "there are more rows; continue with --until %d --cursor %s\n", p.page.Ledger, base64.StdEncoding.EncodeToString(p.next))
	}
	return err
}

// printRows reports whether the limit has left rows out.
func (p *changePrinter) printRows(ctx context.Context, source query.Source) (more bool, err error) {
	size := query.MaxRows
	if p.limit > 0 {
		size = min(size, p.limit+1) // the extra row shows whether there are more
	}
	for page, err := range query.ChangePages(ctx, source, p.listing, size) {
		if err != nil {
			return false, err
		}
		p.page = page
		for _, row := range page.Rows {
			if p.limit > 0 && p.rows == p.limit {
				return true, nil
			}
			if err := p.printRow(row); err != nil {
				return false, err
			}
			p.rows, p.next = p.rows+1, page.CursorAfter(row, p.listing.Net)
		}
		if err := p.out.Flush(); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (p *changePrinter) printRow(row query.ChangeRow) error {
	if p.json {
		return newJSONEncoder(p.out).Encode(row)
	}
	d, err := query.DescribeChange(row, p.listing.Filter.Contract)
	if err != nil {
		return err
	}
	return p.table.Write([]string{fmt.Sprint(row.Ledger), time.Unix(row.CloseTime, 0).UTC().Format(time.RFC3339), row.Change, d.Type, d.Name, d.Value})
}
