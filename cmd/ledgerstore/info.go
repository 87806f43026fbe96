package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

type infoResult query.Info

func (r infoResult) text(w io.Writer) {
	fmt.Fprintf(w, "network\t%s\n", printable(r.NetworkPassphrase))
	fmt.Fprintf(w, "ledger\t%d\n", r.Ledger)
	fmt.Fprintf(w, "confirmed\t%s\n", r.confirmation())
	fmt.Fprintf(w, "closed\t%s\n", time.Unix(r.CloseTime, 0).UTC().Format(time.RFC3339))
	fmt.Fprintf(w, "protocol\t%d\n", r.Protocol)
	fmt.Fprintf(w, "ledger hash\t%s\n", r.LedgerHash)
	fmt.Fprintf(w, "bucket list hash\t%s\n", r.BucketListHash)
	fmt.Fprintf(w, "disk\t%s of buckets, %s of Pebble\n", size(r.BucketBytes), size(r.PebbleBytes))
	if r.FreeBytes != nil {
		fmt.Fprintf(w, "free\t%s\n", size(*r.FreeBytes))
	}
	for _, index := range r.Indexes {
		fmt.Fprintf(w, "index\t%s, %s%s\n", printable(string(index.Index)), size(index.Bytes), map[bool]string{false: " so far"}[index.Ready])
	}
	if r.KeepHistory != "" && r.KeepHistory != "none" {
		fmt.Fprintf(w, "history\tfrom ledger %d, %s (--keep-history %s)\n", r.OldestLedger, size(r.HistoryBytes), printable(r.KeepHistory))
	}
	for _, gap := range r.HistoryGaps {
		fmt.Fprintf(w, "gap\tledgers %d to %d\n", gap.First, gap.Last)
	}
	if r.Suspect != "" {
		fmt.Fprintf(w, "\n%s\n%s\n", printableLines(r.Suspect), suspectRemedy)
	}
}

func (r infoResult) confirmation() string {
	switch {
	case r.ConfirmedLedger != nil:
		return fmt.Sprint("up to ledger ", *r.ConfirmedLedger)
	case r.Validators == 0:
		return "nothing, since the store has no list of validators"
	case r.Protocol < protocol.SignedValues:
		return fmt.Sprint("nothing, since validators sign only from protocol ", protocol.SignedValues)
	default:
		return "nothing yet"
	}
}

func (a *app) infoCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:     "info",
		Short:   "Show the store's ledger, hashes and size",
		Example: "  ledgerstore info --json\n  ledgerstore info --server http://127.0.0.1:8000",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSource(cmd.Context(), &f, func(source query.Source) error { return a.printInfo(cmd.Context(), source) })
		},
	}
	f.register(cmd)
	return cmd
}

func (a *app) printInfo(ctx context.Context, source query.Source) error {
	info, err := query.First[*query.Info](ctx, source, query.Query{Kind: query.InfoKind})
	if err != nil {
		return err
	}
	return a.print(infoResult(*info))
}
