package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

// errExpiring is what --check finds.
var errExpiring = errors.New("entries expire soon")

func (a *app) expiringCommand() *cobra.Command {
	var f queryFlags
	var check bool
	cmd := &cobra.Command{
		Use:   "expiring [C...]...",
		Short: "List what expires soon",
		Long: `List the entries that expire within a time of the last ledger, with their dates and their keys for a footprint.

With contracts it covers their storage, instances, Wasm and token balances, and also lists those that have expired or been archived already. Each row says what it needs in the next ledger: extend, restore, or none if nothing can save it. keep-alive prices all of that, and writes the transactions.`,
		Example: `  ledgerstore expiring --within 7d --sort --contract CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB
  ledgerstore expiring --within 30d --check CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := addContracts(&f.Contracts, args); err != nil {
				return err
			}
			if cmd.Flags().Changed("extend-to") && f.ExtendTo == (query.Span{}) {
				return usagef("--extend-to must be at least one ledger")
			}
			return a.withSource(cmd.Context(), &f, func(source query.Source) error { return a.expiring(cmd.Context(), source, &f, check) })
		},
	}
	f.registerKind(cmd, query.ExpiringKind)
	cmd.Flags().BoolVar(&check, "check", false, "exit with status 4 if anything is listed, or else with 1 if the last ledger is over an hour old")
	return cmd
}

func (a *app) expiring(ctx context.Context, source query.Source, f *queryFlags, check bool) error {
	var stale error
	// A check is about the present, unless it names a ledger.
	if check && f.Moment == (query.Moment{}) {
		header, err := query.ReadHeader(ctx, source)
		if err != nil {
			return err
		}
		if stale = checkCurrent(header.Ledger, header.CloseTime); stale == nil && f.Within.Duration > 0 {
			f.Within.Duration += max(time.Since(time.Unix(header.CloseTime, 0)), 0)
		}
	}
	if err := f.CountLedgers(ctx, source); err != nil {
		return err
	}
	out := a.newRowPrinter(expiringLayout(f.Query))
	switch err := out.list(ctx, source, f); {
	case err != nil || !check:
		return err
	case out.rows > 0:
		return errors.Join(fault.New(errExpiring, "--check found %s", count(out.rows, "entry that needs attention", "entries that need attention")), stale)
	case stale != nil:
		return fmt.Errorf("--check cannot tell what expires: %w; follow the network first, or ask about that ledger with --ledger", stale)
	default:
		return nil
	}
}

// checkCurrent is for answers that someone acts on, which a store that has stopped following would make wrong.
func checkCurrent(ledger uint32, closeTime int64) error {
	if age := time.Since(time.Unix(closeTime, 0)); age > time.Hour {
		return fmt.Errorf("ledger %d closed %s ago, so the network may have moved on", ledger, duration.Rounded(age))
	}
	return nil
}

func date(unix int64) string { return time.Unix(unix, 0).UTC().Format("2006-01-02 15:04") }

func expiringLayout(q query.Query) tableLayout {
	const rentColumn = 5
	var layout tableLayout
	if len(q.Contracts) == 1 {
		layout.contract = &q.Contracts[0]
	}
	// In a narrow terminal the action and the date stand for the status and the ledger, and the name for the type and the key.
	status, kind := statusColumn, typeColumn(query.TypesWithTTL)
	status.Implied, kind.Implied = true, true
	layout.columns = []table.Column{
		status, {Heading: "LIVE UNTIL", Implied: true}, {Heading: "EXPIRES (UTC)", Reserve: len(date(0))}, {Heading: "LEFT", Reserve: len("59min59s")},
		{Heading: "ACTION", Reserve: len(query.Restore)}, kind, entryColumn(query.TypesWithTTL, layout.contract), {Heading: "KEY", Implied: true},
	}
	priced := q.ExtendTo != query.Span{}
	var total rentTotal
	layout.cells = func(row query.Row, d query.Description) []string {
		var expires, left, rent string
		if row.ExpiresAt != nil {
			expires = date(*row.ExpiresAt)
		}
		if row.SecondsLeft != nil && *row.SecondsLeft >= 0 {
			left = duration.Rounded(time.Duration(*row.SecondsLeft) * time.Second)
		}
		if total.add(row); row.Rent != nil {
			rent = fmt.Sprint(*row.Rent)
		}
		cells := []string{row.Status, query.LedgerCell(row.LiveUntil), expires, left, string(row.Action), d.Type, d.Name, base64.StdEncoding.EncodeToString(row.Key)}
		if priced {
			return slices.Insert(cells, rentColumn, rent)
		}
		return cells
	}
	if priced {
		layout.columns = slices.Insert(layout.columns, rentColumn, table.Column{Heading: "RENT", Reserve: len("99999999999")})
		layout.summary = func(more bool) (string, []table.Node) { return total.describe(q, more || q.Cursor != nil) }
	}
	return layout
}

// A rentTotal adds up the rows that a table shows.
type rentTotal struct{ stroops, extensions, restores int64 }

func (t *rentTotal) add(row query.Row) {
	if row.Rent != nil {
		t.stroops, t.extensions = t.stroops+*row.Rent, t.extensions+1
	}
	if row.Action == query.Restore {
		t.restores++
	}
}

// describe gives the total with all that it leaves out, so that nobody takes it for a budget.
func (t *rentTotal) describe(q query.Query, partial bool) (total string, notes []table.Node) {
	total = fmt.Sprintf("; the extensions' rent is %d stroops (%s)", t.stroops, xlm(t.stroops))
	if t.extensions == 0 {
		total = "; there is no extension to price"
	} else if partial {
		total += ", for the rows shown only"
	}
	leftOut := []table.Node{{Label: "every transaction's fees"}}
	if t.restores > 0 {
		leftOut = append(leftOut, table.Node{Label: "restoring and then extending " + count(t.restores, "entry", "entries")})
	}
	if len(q.Contracts) == 0 {
		leftOut = append(leftOut, table.Node{Label: "entries that have expired or been archived"})
	}
	if q.Within.Ledgers < q.ExtendTo.Ledgers {
		leftOut = append(leftOut, table.Node{Label: "entries that expire after --within but before --extend-to"})
	}
	return total, []table.Node{{Label: "This leaves out:", Children: leftOut}, {Label: "`ledgerstore keep-alive` gives a contract's whole cost."}}
}
