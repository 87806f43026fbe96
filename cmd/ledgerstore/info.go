package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

type infoResult query.Info

func (r infoResult) text(w io.Writer) {
	fmt.Fprintf(w, "network\t%s\n", printable(r.NetworkPassphrase))
	fmt.Fprintf(w, "ledger\t%d\n", r.Ledger)
	fmt.Fprintf(w, "closed\t%s\n", time.Unix(r.CloseTime, 0).UTC().Format(time.RFC3339))
	fmt.Fprintf(w, "protocol\t%d\n", r.Protocol)
	fmt.Fprintf(w, "ledger hash\t%s\n", r.LedgerHash)
	fmt.Fprintf(w, "bucket list hash\t%s\n", r.BucketListHash)
	fmt.Fprintf(w, "disk\t%s of buckets, %s of Pebble\n", size(r.BucketBytes), size(r.PebbleBytes))
	if r.KeepHistory != "" && r.KeepHistory != "none" {
		fmt.Fprintf(w, "history\tfrom ledger %d, %s (--keep-history %s)\n", r.OldestLedger, size(r.HistoryBytes), printable(r.KeepHistory))
	}
	for _, gap := range r.HistoryGaps {
		fmt.Fprintf(w, "gap\tledgers %d to %d\n", gap.First, gap.Last)
	}
}

func (a *app) infoCommand() *cobra.Command {
	var client *client.Client
	cmd := &cobra.Command{
		Use:     "info",
		Short:   "Show the store's ledger, hashes and size",
		Example: "  ledgerstore info --json\n  ledgerstore info --server http://127.0.0.1:8000",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if client == nil {
				return a.reading(a.printInfo)
			}
			defer client.Close()
			client.Choose(a.moment)
			info, err := client.Info(cmd.Context())
			if err != nil {
				return err
			}
			return a.print(infoResult(info))
		},
	}
	addServerFlag(cmd, &client)
	return cmd
}

func (a *app) printInfo(s *store.Store) error {
	snapshot, err := a.moment.Snapshot(s)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	info, err := query.ReadInfo(s, snapshot)
	if err != nil {
		return err
	}
	return a.print(infoResult(info))
}
