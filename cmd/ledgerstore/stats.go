package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

func (a *app) statsCommand() *cobra.Command {
	var f queryFlags
	top := uint32(10)
	cmd := &cobra.Command{
		Use:   "stats [C...]",
		Short: "Show what the store holds, its largest contracts, and when they expire",
		Long: `Count the entries and their bytes by type, list the largest contracts, and chart when contract data and code expire.

It reads the whole state, archived entries included. With a contract, it reads only that contract's storage.`,
		Example: "  ledgerstore stats\n  ledgerstore stats --top 50 --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := new(addresses).narrow(&f.Filter, args); err != nil {
				return err
			}
			if f.Account != nil {
				return usagef("stats takes a contract; scan lists an account's entries")
			}
			return a.withSource(cmd.Context(), &f, func(source query.Source) error {
				stats, err := query.ReadStats(cmd.Context(), source, f.Contract, int(top))
				if err != nil {
					return err
				}
				return a.print(statsResult{stats, a.width()})
			})
		},
	}
	cmd.Flags().Var(numberFlag("number", &top), "top", "how many contracts to list (default 10)")
	f.register(cmd, query.ContractField)
	return cmd
}

type statsResult struct {
	query.Stats
	width int
}

func (r statsResult) text(w io.Writer) {
	line := func(g query.Group) string {
		return fmt.Sprintf("%s\t%11s\t%9s", printable(g.Name), humanize.Comma(g.Entries), size(g.Bytes))
	}
	heading := func(name string) { fmt.Fprintf(w, "%s\t%11s\t%9s\n", name, "ENTRIES", "SIZE") }

	var entries, bytes int64
	for _, group := range r.Types {
		if group.Entries == 0 {
			continue
		}
		if entries == 0 {
			heading("TYPE")
		}
		fmt.Fprintln(w, line(group))
		entries, bytes = entries+group.Entries, bytes+group.Bytes
	}
	if len(r.Contracts) > 0 {
		fmt.Fprintln(w)
		heading("LARGEST CONTRACTS")
		for _, group := range r.Contracts {
			fmt.Fprintln(w, line(group))
		}
	}
	var most int64
	for _, group := range r.Expiry {
		most = max(most, group.Entries)
	}
	if most > 0 {
		const beforeBar, longestBar = 40, 40
		full := int64(min(longestBar, max(cmp.Or(r.width, 100)-beforeBar, 1)))
		fmt.Fprintln(w)
		heading("EXPIRY")
		for _, group := range r.Expiry {
			// Rounding up gives even one entry a mark.
			bar := strings.Repeat("#", int((max(group.Entries, 0)*full+most-1)/most))
			fmt.Fprintln(w, strings.TrimSpace(line(group)+"  "+bar))
		}
	}
	if entries > 0 {
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "%s (%s) at ledger %d\n", count(entries, "entry", "entries"), size(bytes), r.Ledger)
}
