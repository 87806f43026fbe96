package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

// errExpiring is what --check finds.
var errExpiring = errors.New("entries expire soon")

type expiringFlags struct {
	listFlags
	within, extendTo query.Span
	cursor           *string // read late, since its form depends on --sort
	check            bool
}

func (a *app) expiringCommand() *cobra.Command {
	var f expiringFlags
	f.Expiry = new(query.Expiry)
	cmd := &cobra.Command{
		Use:   "expiring [C...]...",
		Short: "List what expires soon",
		Long: `List the entries that expire within a time of the last ledger, with their dates and their keys for a footprint.

With contracts it covers their storage, instances, Wasm and token balances, and also lists those that have expired or been archived already. Each row says what it needs in the next ledger: extend, restore, or none if nothing can save it. keep-alive prices all of that, and writes the transactions.`,
		Example: `  ledgerstore expiring --within 7d --sort --contract CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB
  ledgerstore expiring --within 30d --check CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := addContracts(&f.Expiry.Contracts, args); err != nil {
				return err
			}
			if cmd.Flags().Changed("extend-to") && f.extendTo == (query.Span{}) {
				return usagef("--extend-to must be at least one ledger")
			}
			if err := f.parseCursor(); err != nil {
				return usagef("--cursor: %w", err)
			}
			return a.expiring(cmd.Context(), &f)
		},
	}
	flags := cmd.Flags()
	flags.Var(newFlag("time", query.ParseSpan, func(span query.Span) { f.within = span }), "within", "how far to look ahead, such as 7d, or a number of ledgers")
	flags.Var(newFlag("time", query.ParseSpan, func(span query.Span) { f.extendTo = span }), "extend-to", "show each row's rent, in stroops, for an extension to this time")
	addContractsFlag(cmd, "contract", &f.Expiry.Contracts, "only this contract's storage, instance, Wasm and token balances")
	flags.BoolVar(&f.Expiry.Soonest, "sort", false, "list the soonest first, and not in key order")
	flags.BoolVar(&f.check, "check", false, "exit with status 4 if anything is listed, or else with 1 if the last ledger is over an hour old")
	_ = cmd.MarkFlagRequired("within")
	f.register(cmd)
	cursor := flags.Lookup("cursor")
	cursor.Value = pointerFlag("cursor", func(text string) (string, error) { return text, nil }, &f.cursor)
	cursor.Usage = "start where the page before ended"
	return cmd
}

func (f *expiringFlags) parseCursor() (err error) {
	switch {
	case f.cursor == nil:
	case f.IsSorted():
		f.Place, err = query.ParsePlace(*f.cursor)
	default:
		f.AfterRaw, err = query.ParseKey(*f.cursor)
	}
	return err
}

func (a *app) expiring(ctx context.Context, f *expiringFlags) error {
	out := a.newRowPrinter(f.layout())
	var stale error
	err := a.listFrom(&f.listFlags, out, func(source query.Source, size int) (_ pages, err error) {
		// A check is about the present, unless it names a ledger.
		if f.check && a.moment == (query.Moment{}) {
			header, err := source.Header(ctx)
			if err != nil {
				return nil, err
			}
			if stale = checkCurrent(header.Ledger, header.CloseTime); stale == nil && f.within.Duration > 0 {
				f.within.Duration += max(time.Since(time.Unix(header.CloseTime, 0)), 0)
			}
		}
		err = f.Expiry.SetSpans(ctx, source, f.within, f.extendTo)
		return query.Pages(ctx, source, f.Listing, size), err
	})
	switch {
	case err != nil || !f.check:
		return err
	case out.rows > 0:
		return errors.Join(fault.New(errExpiring, "--check found %s", count(int64(out.rows), "entry that needs attention", "entries that need attention")), stale)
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

func (f *expiringFlags) layout() tableLayout {
	const rentColumn = 5
	var layout tableLayout
	if len(f.Expiry.Contracts) == 1 {
		layout.contract = &f.Expiry.Contracts[0]
	}
	// In a narrow terminal the action and the date stand for the status and the ledger, and the name for the type and the key.
	withTTL := []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeContractCode}
	status, kind := statusColumn, typeColumn(withTTL)
	status.Implied, kind.Implied = true, true
	layout.columns = []table.Column{
		status, {Heading: "LIVE UNTIL", Implied: true}, {Heading: "EXPIRES (UTC)", Reserve: len(date(0))}, {Heading: "LEFT", Reserve: len("59min59s")},
		{Heading: "ACTION", Reserve: len(query.Restore)}, kind, entryColumn(withTTL, layout.contract), {Heading: "KEY", Implied: true},
	}
	priced := f.extendTo != query.Span{}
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
		cells := []string{row.Status, liveUntilCell(row), expires, left, string(row.Action), d.Type, d.Name, base64.StdEncoding.EncodeToString(row.Key)}
		if priced {
			return slices.Insert(cells, rentColumn, rent)
		}
		return cells
	}
	if priced {
		layout.columns = slices.Insert(layout.columns, rentColumn, table.Column{Heading: "RENT", Reserve: len("99999999999")})
		layout.summary = func(more bool) (string, []table.Node) { return total.describe(*f.Expiry, more || f.cursor != nil) }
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
func (t *rentTotal) describe(expiry query.Expiry, partial bool) (total string, notes []table.Node) {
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
	if len(expiry.Contracts) == 0 {
		leftOut = append(leftOut, table.Node{Label: "entries that have expired or been archived"})
	}
	if expiry.Within < expiry.ExtendTo {
		leftOut = append(leftOut, table.Node{Label: "entries that expire after --within but before --extend-to"})
	}
	return total, []table.Node{{Label: "This leaves out:", Children: leftOut}, {Label: "`ledgerstore keep-alive` gives a contract's whole cost."}}
}
