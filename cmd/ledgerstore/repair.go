package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/store"
)

type repairResult struct {
	Ledger         uint32   `json:"ledger"`
	Fetched        []string `json:"fetched"`
	MergesRerun    int      `json:"mergesRerun"`
	Rebuilt        bool     `json:"rebuilt"`
	GivenUp        int      `json:"ledgersGivenUp,omitempty"`
	RecordsDropped bool     `json:"recordsDropped,omitempty"`
	HistoryLost    int      `json:"historyLedgersLost,omitempty"`
	OldestLedger   uint32   `json:"oldestLedger,omitempty"`

	HistoryGaps []store.Gap `json:"historyGaps,omitempty"`
}

func (r repairResult) text(w io.Writer) {
	for _, hash := range r.Fetched {
		fmt.Fprintf(w, "fetched bucket %s\n", hash)
	}
	if r.MergesRerun > 0 {
		fmt.Fprintf(w, "ran %s again\n", count(int64(r.MergesRerun), "merge", "merges"))
	}
	if r.Rebuilt {
		fmt.Fprintln(w, "rebuilt Pebble from the buckets")
	}
	if r.RecordsDropped {
		fmt.Fprintln(w, "dropped the node's own records")
	}
	if r.HistoryLost > 0 {
		fmt.Fprintf(w, "lost the history of %s to damage; it now starts at ledger %d\n", count(int64(r.HistoryLost), "ledger", "ledgers"), r.OldestLedger)
	}
	for _, gap := range r.HistoryGaps {
		fmt.Fprintf(w, "lost the history of ledgers %d to %d with Pebble's log; the older ledgers are kept\n", gap.First, gap.Last)
	}
	fmt.Fprintf(w, "ledger %d is sound\n", r.Ledger)
	if r.GivenUp > 0 {
		fmt.Fprintf(w, "ledgers %d to %d were given up and must be followed again\n", r.Ledger+1, int(r.Ledger)+r.GivenUp)
	}
}

func (a *app) repairCommand() *cobra.Command {
	var location string
	var toCheckpoint, dropRecords, dropHistory bool
	var headers *headerFlag
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Mend a damaged store",
		Long: `Mend a damaged store: rebuild Pebble from sound buckets, run again a merge whose output is lost,
and fetch a damaged bucket from an archive. If something cannot be mended, nothing is deleted.

Committed ledgers are given up only with --to-checkpoint, a node's own records only with --drop-records, and older
history only with --drop-history.`,
		Example: `  ledgerstore repair
  ledgerstore repair --archive https://history.example.org`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var archive store.Archive
			if location != "" {
				header, err := headers.parse()
				if err != nil {
					return err
				}
				tree, err := a.openTree(cmd.Context(), location, header)
				if err != nil {
					return err
				}
				defer tree.Close()
				archive = tree
			}
			allowed := map[store.Loss]bool{store.ToCheckpoint: toCheckpoint, store.DropRecords: dropRecords, store.DropHistory: dropHistory}
			maps.DeleteFunc(allowed, func(_ store.Loss, given bool) bool { return !given })
			stats, err := store.Repair(cmd.Context(), a.dir, archive, a.storeOptions(), slices.Collect(maps.Keys(allowed))...)
			if err != nil {
				return err
			}
			r := repairResult{
				Ledger: stats.Ledger, Fetched: []string{}, MergesRerun: stats.MergesRerun, Rebuilt: stats.Rebuilt,
				GivenUp: stats.GivenUp, RecordsDropped: stats.RecordsDropped, HistoryLost: stats.HistoryLost, OldestLedger: stats.HistoryFrom,
				HistoryGaps: stats.HistoryGaps,
			}
			for _, hash := range stats.Fetched {
				r.Fetched = append(r.Fetched, hash.HexString())
			}
			return a.print(r)
		},
	}
	cmd.Flags().StringVar(&location, "archive", "", "the `path` or URL of a history archive to fetch damaged buckets from")
	cmd.Flags().BoolVar(&toCheckpoint, "to-checkpoint", false, "go back to the last checkpoint that is not suspect, giving up the ledgers after it")
	cmd.Flags().BoolVar(&dropRecords, "drop-records", false, "drop a node's own records if they cannot be kept, instead of refusing")
	cmd.Flags().BoolVar(&dropHistory, "drop-history", false, "drop the past ledgers that cannot be kept, instead of refusing")
	headers = addHeaderFlag(cmd, "archive")
	return cmd
}
