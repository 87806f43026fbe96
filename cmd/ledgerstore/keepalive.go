package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/amount"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
	"github.com/ledgerstore/ledgerstore/internal/edge/keepalive"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// leastInclusionFee is the base fee of every public network, in stroops.
const leastInclusionFee = 100

type keepAliveFlags struct {
	keepalive.Request
	query    queryFlags
	source   *xdr.AccountId
	sequence int64
	out      string
}

func (a *app) keepAliveCommand() *cobra.Command {
	f := keepAliveFlags{Request: keepalive.Request{InclusionFee: leastInclusionFee}}
	cmd := &cobra.Command{
		Use:   "keep-alive [C...]...",
		Short: "Plan, price and write the transactions that keep contracts alive",
		Long: `Plan all that must happen for contracts to live for a time, with their storage, instances, Wasm and token balances: restores first, then extensions. It prints the whole cost, rent and fees.

With --source and --out it also writes the transactions, unsigned, one base64 envelope a line. Sign each one, as with stellar tx sign, and send them in order. ledgerstore never takes a secret key.`,
		Example: `  ledgerstore keep-alive --for 90d --contract CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB
  ledgerstore keep-alive --for 180d --contract CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB --source GAE5LSQAYG3IWHK3RVAGZZ7LEFAQ2ZMDAPMHRCPFOK7DSXDSLDGTHTUV --out unsigned.txt`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := addContracts(&f.Contracts, args); err != nil {
				return err
			}
			switch {
			case len(f.Contracts) == 0:
				return usagef("give at least one contract with --contract")
			case (f.source == nil) != (f.out == ""):
				return usagef("to write transactions, give both the account that pays with --source and a file with --out")
			case f.sequence != 0 && f.source == nil:
				return usagef("--sequence needs --source and --out")
			}
			if f.out, err = a.output(f.out); err != nil {
				return err
			}
			return a.withSource(cmd.Context(), &f.query, func(source query.Source) error { return a.keepAlive(cmd.Context(), source, f) })
		},
	}
	flags := cmd.Flags()
	flags.Var(listFlag("C...", query.ParseContracts, &f.Contracts), "contract", "a contract to keep alive; repeatable")
	flags.Var(valueFlag("time", query.ParseSpan, &f.For), "for", "how long they must live, such as 90d, or a number of ledgers")
	flags.BoolVar(&f.SkipTemporary, "skip-temporary", false, "let temporary entries expire")
	flags.Var(pointerFlag("G...", query.ParseAccount, &f.source), "source", "the account that sends the transactions and pays for them")
	flags.StringVar(&f.out, "out", "", "write the unsigned transactions to this `file`; - is standard output")
	flags.Var(valueFlag("number", parseSequence, &f.sequence), "sequence", "the first transaction's sequence number (default: the account's next)")
	flags.Var(valueFlag("stroops", query.ParseCount(leastInclusionFee), &f.InclusionFee),
		"inclusion-fee", "what each transaction bids for its place in a ledger (default 100)")
	f.query.register(cmd)
	_ = cmd.MarkFlagRequired("for")
	return cmd
}

func parseSequence(text string) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < 1 {
		return 0, errors.New("give a number from 1 to 9223372036854775807, in plain digits")
	}
	return n, nil
}

func (a *app) keepAlive(ctx context.Context, source query.Source, f keepAliveFlags) error {
	plan, err := keepalive.New(ctx, source, f.Request)
	if err != nil {
		return err
	}
	result := keepAliveResult{Plan: plan, out: f.out}
	if f.source != nil {
		if result.FirstSequence, err = a.writeTransactions(ctx, source, plan, f); err != nil {
			return err
		}
	}
	if f.out == "-" {
		a.stdout = a.stderr // standard output is for the envelopes alone
	}
	if err := a.print(result); err != nil {
		return err
	}
	for _, omission := range plan.LeftOut {
		if omission.Reason != keepalive.LastLedger {
			return errors.New("the plan leaves out entries that the contract may need; --json lists all their keys")
		}
	}
	return nil
}

func (a *app) writeTransactions(ctx context.Context, source query.Source, plan *keepalive.Plan, f keepAliveFlags) (firstSequence int64, err error) {
	payer, err := plan.ReadPayer(ctx, source, *f.source)
	if err != nil {
		return 0, err
	}
	if err := checkCurrent(plan.Ledger, plan.CloseTime); err != nil {
		a.log.Warn(err.Error())
	}
	if payer.Shortfall > 0 {
		a.log.Warn(fmt.Sprintf("the source account needs %s more to pay for all the transactions", xlm(payer.Shortfall)))
	}
	firstSequence = cmp.Or(f.sequence, payer.NextSequence)
	return firstSequence, a.writeFile(f.out, func(out io.Writer) error { return plan.WriteEnvelopes(out, *f.source, firstSequence) })
}

type keepAliveResult struct {
	*keepalive.Plan
	// FirstSequence is a string, since JavaScript's numbers cannot hold it.
	FirstSequence int64 `json:"firstSequence,omitempty,string"`
	out           string
}

var omissionReasons = map[keepalive.Reason]string{
	keepalive.LastLedger: "is temporary and in its last ledger",
	keepalive.Frozen:     "is frozen by the network",
	keepalive.TooLarge:   "exceeds a limit of the network",
	keepalive.TooCostly:  "costs more than one transaction can pay",
}

func (r keepAliveResult) text(w io.Writer) {
	fmt.Fprintf(w, "from ledger %d (%s UTC) through ledger %d (about %s UTC)\n\n", r.Ledger, date(r.CloseTime), r.LiveUntil, date(r.LiveUntilTime))
	transactions := r.Restores.Transactions + r.Extensions.Transactions
	if transactions == 0 {
		fmt.Fprintln(w, "There is nothing to restore or extend.")
	} else {
		r.costs(w)
	}
	const omissionsShown = 10
	for _, omission := range r.LeftOut[:min(len(r.LeftOut), omissionsShown)] {
		fmt.Fprintf(w, "Left out, since it %s:\n  %s\n", omissionReasons[omission.Reason], base64.StdEncoding.EncodeToString(omission.Key))
	}
	if more := len(r.LeftOut) - omissionsShown; more > 0 {
		fmt.Fprintf(w, "Left out too: %s, which --json lists.\n", count(int64(more), "more entry", "more entries"))
	}
	switch {
	case transactions == 0:
	case r.out == "":
		fmt.Fprintln(w, "To write the transactions, add --source and --out.")
	default:
		if r.out != "-" {
			fmt.Fprintf(w, "Wrote %s to %s.\n", count(int64(transactions), "unsigned transaction", "unsigned transactions"), printable(r.out))
		}
		fmt.Fprintf(w, "Sign them and send them in order. Their sequence numbers start at %d.\n", r.FirstSequence)
	}
}

func (r keepAliveResult) costs(w io.Writer) {
	const row = "%s\t%7s\t%12s\t%15s\t%12s\t%15s\n"
	line := func(step string, c keepalive.Cost, entries string) {
		fmt.Fprintf(w, row, step, entries, humanize.Comma(int64(c.Transactions)),
			amount.StringFromInt64(c.Rent), amount.StringFromInt64(c.Fees), amount.StringFromInt64(c.Rent+c.Fees))
	}
	fmt.Fprintf(w, row, "STEP", "ENTRIES", "TRANSACTIONS", "RENT (XLM)", "FEES (XLM)", "COST (XLM)")
	line("restore", r.Restores, humanize.Comma(int64(r.Restores.Entries)))
	line("extend", r.Extensions, humanize.Comma(int64(r.Extensions.Entries)))
	fmt.Fprintf(w, "\nThe whole cost is %s. With their margin, the transactions offer %s.\n", xlm(r.Total), xlm(r.MaxFee))
	fmt.Fprintf(w, "The margin covers a delay of %s, %d%% more rent and %d signatures. What is not used is refunded.\n",
		duration.Rounded(keepalive.MarginDelay), keepalive.MarginPercent, keepalive.MarginSignatures)
	switch {
	case r.StartBy > r.Ledger:
		fmt.Fprintf(w, "Start by ledger %d (about %s UTC). After that, plan again.\n", r.StartBy, date(r.StartByTime))
	case r.StartBy != 0:
		fmt.Fprintln(w, "Some entries will expire before their turn, even if you start now. Plan again afterwards.")
	}
}

func xlm(stroops int64) string { return amount.StringFromInt64(stroops) + " XLM" }
