package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

// withSource runs work against the server, or on the store if there is no server, at the ledger that the flags choose.
func (a *app) withSource(server *client.Client, work func(query.Source) error) error {
	if server != nil {
		defer server.Close()
		server.Choose(a.moment)
		return asUsage(work(server))
	}
	return a.reading(func(s *store.Store) error {
		snapshot, err := a.moment.Snapshot(s)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		return asUsage(work(query.Local{Snapshot: snapshot, Searching: a.searching}))
	})
}

func (a *app) searching(entries int64) {
	a.progress.report(store.Progress{Step: "searching", Done: entries}, "entries")
}

// ask is withSource for work that prints rows. It ends the output that work began.
func (a *app) ask(server *client.Client, out *rowPrinter, work func(query.Source) error) error {
	err := a.withSource(server, work)
	if a.progress.finish(); err == nil {
		err = out.footer()
	}
	return cmp.Or(err, out.flush())
}

func asUsage(err error) error {
	if errors.Is(err, query.ErrInvalid) {
		return usageError{err}
	}
	return err
}

// listFlags are the flags that scan and expiring share.
type listFlags struct {
	query.Listing
	client *client.Client
	limit  int
}

func (f *listFlags) register(cmd *cobra.Command) {
	addServerFlag(cmd, &f.client)
	cmd.Flags().Var(newFlag("number", parseCount(1), func(n uint32) { f.limit = int(n) }), "limit", "stop after this many rows (default: all)")
	cmd.Flags().Var(newFlag("key", query.ParseKey, func(key xdr.LedgerKeyView) { f.AfterRaw = key }), "cursor",
		"start after this key, such as the last row's of the page before")
}

func (a *app) list(ctx context.Context, flags listFlags, out *rowPrinter) error {
	return a.listFrom(&flags, out, func(source query.Source, size int) (pages, error) {
		return query.Pages(ctx, source, flags.Listing, size), nil
	})
}

type pages = iter.Seq2[query.Page, error]

// listFrom prints the pages that begin gives, which have at most size rows each, up to --limit.
func (a *app) listFrom(flags *listFlags, out *rowPrinter, begin func(source query.Source, size int) (pages, error)) error {
	size := query.MaxRows
	if flags.limit > 0 {
		size = min(size, flags.limit+1) // the extra row shows whether there are more
	}
	err := a.ask(flags.client, out, func(source query.Source) error {
		listed, err := begin(source, size)
		if err != nil {
			return err
		}
		for page, err := range listed {
			if out.more = flags.limit > 0 && out.rows+len(page.Rows) > flags.limit; out.more {
				page.Rows = page.Rows[:flags.limit-out.rows]
			}
			if len(page.Rows) > 0 {
				a.progress.finish() // the rows may share its terminal
			}
			if err == nil {
				err = out.print(page)
			}
			if err != nil || out.more {
				return err
			}
			// These listings can read for long without a row to show for it. A local search by filter reports for itself.
			if searches := flags.Expiry != nil && len(flags.Expiry.Contracts) == 0 && !flags.IsSorted() || flags.client != nil && len(page.Rows) < size; searches && page.Cursor != nil {
				a.progress.report(store.Progress{Step: "searching", Done: int64(out.rows)}, "rows")
			}
		}
		return nil
	})
	if err == nil && out.more {
		fmt.Fprintln(a.stderr, "there are more rows; continue with --cursor", base64.StdEncoding.EncodeToString(flags.CursorAfter(out.last)))
	}
	return err
}
