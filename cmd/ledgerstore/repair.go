package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/store"
)

type repairResult struct {
	Ledger      uint32   `json:"ledger"`
	Fetched     []string `json:"fetched"`
	MergesRerun int      `json:"mergesRerun"`
	Rebuilt     bool     `json:"rebuilt"`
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
	fmt.Fprintf(w, "ledger %d is sound\n", r.Ledger)
}

func (a *app) repairCommand() *cobra.Command {
	var location string
	var headers *headerFlag
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Mend a damaged store",
		Long: `Mend a damaged store: rebuild Pebble from sound buckets, run again a merge whose output is lost,
and fetch a damaged bucket from an archive. If something cannot be mended, nothing is deleted.`,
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
			stats, err := store.Repair(cmd.Context(), a.dir, archive, a.storeOptions())
			if err != nil {
				return err
			}
			r := repairResult{Ledger: stats.Ledger, Fetched: []string{}, MergesRerun: stats.MergesRerun, Rebuilt: stats.Rebuilt}
			for _, hash := range stats.Fetched {
				r.Fetched = append(r.Fetched, hash.HexString())
			}
			return a.print(r)
		},
	}
	cmd.Flags().StringVar(&location, "archive", "", "the `path` or URL of a history archive to fetch damaged buckets from")
	headers = addHeaderFlag(cmd, "archive")
	return cmd
}
