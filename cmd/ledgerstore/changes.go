package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
	"github.com/ledgerstore/ledgerstore/store"
)

func (a *app) changesCommand() *cobra.Command {
	var f queryFlags
	var follow bool
	cmd := &cobra.Command{
		Use:   "changes [KEY...]",
		Short: "List what changed between two ledgers",
		Long: `List each change after one ledger up to another, by ledger and then by key. The store must have kept those
ledgers: see follow --keep-history.

An entry is created, updated, deleted, evicted or restored. A contract entry's TTL changes are shown with the entry.

Keys are written as for get, and - reads them from standard input. Without keys, the filters pick the entries as for
scan, so all of a contract's storage is --contract C...

--follow prints each ledger's rows as it commits, from the present unless --since is given. It needs no history, but
something must be following the store: run, follow, or the server at --server.`,
		Example: `  ledgerstore changes --since 247400 --until 247410
  ledgerstore changes --follow --account GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN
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
			if follow {
				return a.followChanges(cmd.Context(), &f, names)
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
	cmd.Flags().BoolVar(&follow, "follow", false, "go on with each ledger as it commits")
	cmd.MarkFlagsMutuallyExclusive("follow", "csv")
	return cmd
}

// A follower is a source that has a feed.
type follower interface {
	Follow(ctx context.Context, q query.Query, visit func(query.Event) error) (last uint32, err error)
}

func (a *app) followChanges(ctx context.Context, f *queryFlags, names []query.Name) error {
	q := f.Query
	if err := cmp.Or(q.Check(), q.CheckFeed()); err != nil {
		return usageError{err}
	}
	f.Moment = query.Moment{} // --until may lie ahead
	return a.withSource(ctx, f, func(source query.Source) (err error) {
		feed, isLive := source.(follower)
		if !isLive {
			return fmt.Errorf("nothing is following %s, so no ledger would come; start `ledgerstore run` or `follow` first, or give --server", a.dir)
		}
		if q.Keys, err = query.Candidates(ctx, source, names); err != nil {
			return err
		}
		p := a.newChangePrinter(q)
		p.table.Reserve()
		last, err := feed.Follow(ctx, q, func(event query.Event) error {
			err := p.printPage(&query.ChangePage{Rows: event.Rows}, 0)
			return cmp.Or(err, p.table.Flush(), p.out.Flush())
		})
		if last == 0 || err == nil || errors.Is(err, store.ErrNotKept) {
			return err
		}
		if fmt.Fprintf(a.stderr, "to go on with no gap, give --since %d\n", last); ctx.Err() != nil && q.Ledger == nil && q.Time == nil {
			return nil // a signal is how such a feed ends
		}
		return err
	})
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
	p.footer = func() {
		fmt.Fprintf(p.out, "%s after ledger %d, up to ledger %d\n", count(p.rows, "change", "changes"), p.page.Since, p.page.Ledger)
	}
	return p
}
