package main

import (
	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

// addMomentFlags gives --ledger and --at to every query, which is a command that can ask a server.
func (a *app) addMomentFlags(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		flags := cmd.Flags()
		if flags.Lookup("server") == nil || flags.Lookup("until") != nil {
			continue
		}
		flags.Var(pointerFlag("ledger", parseCount(0), &a.moment.Ledger), "ledger", "answer as of this past ledger, which --keep-history must have kept")
		flags.Var(pointerFlag("time", query.ParseTime, &a.moment.Time), "at", "answer as of the last ledger closed by this time, such as 2026-06-30T14:05:00Z")
		cmd.MarkFlagsMutuallyExclusive("ledger", "at")
	}
}

func addKeepHistoryFlag(cmd *cobra.Command, target **store.Retention) {
	cmd.Flags().Var(pointerFlag("window", store.ParseRetention, target), "keep-history",
		"keep past ledgers: all, a number of ledgers, or a duration such as 7d or 6mo; the setting is stored, and none drops the history")
	_ = cmd.RegisterFlagCompletionFunc("keep-history", cobra.FixedCompletions([]string{"all", "none", "7d"}, cobra.ShellCompDirectiveNoFileComp))
}
