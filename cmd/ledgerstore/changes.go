package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

func (a *app) changesCommand() *cobra.Command {
	var f queryFlags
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
			if err := new(addresses).narrow(&f.Filter, nil); err != nil {
				return err
			}
			var names []query.Name
			if len(args) > 0 {
				if names, err = a.namesOf(args, f.Contract); err == nil && len(names) == 0 {
					err = usagef("the input has no keys")
				}
			}
			if err != nil {
				return asUsage(err)
			}
			return a.withSource(cmd.Context(), &f, func(source query.Source) (err error) {
				if f.Keys, err = query.Candidates(cmd.Context(), source, names); err != nil {
					return err
				}
				return a.newChangePrinter(f.Query).list(cmd.Context(), source, &f)
			})
		},
	}
	f.registerKind(cmd, query.ChangesKind)
	return cmd
}

func (a *app) newChangePrinter(q query.Query) *printer[query.ChangeRow] {
	types := query.PossibleTypes(q.Filter)
	p := newPrinter[query.ChangeRow](a, []table.Column{
		{Heading: "LEDGER", Implied: q.Net},
		{Heading: "TIME", Implied: q.Net},
		{Heading: "CHANGE", Reserve: len("restored")},
		typeColumn(types),
		entryColumn(types, q.Contract),
		{Heading: "DIFFERENCE"},
	})
	p.cells = func(row query.ChangeRow) ([]string, error) {
		d, err := query.DescribeChange(row, q.Contract)
		return []string{fmt.Sprint(row.Ledger), time.Unix(row.CloseTime, 0).UTC().Format(time.RFC3339), row.Change, d.Type, d.Name, d.Value}, err
	}
	p.footer = func() error {
		_, err := fmt.Fprintf(p.out, "%s after ledger %d, up to ledger %d\n", count(p.rows, "change", "changes"), p.page.Since, p.page.Ledger)
		return err
	}
	return p
}
