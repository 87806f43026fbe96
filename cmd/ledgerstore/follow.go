package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/store"
)

type followResult struct {
	Applied int    `json:"applied"`
	Skipped int    `json:"skipped"`
	Ledger  uint32 `json:"ledger"`
}

func (r followResult) text(w io.Writer) {
	fmt.Fprintf(w, "applied %d ledgers and skipped %d; the store is at ledger %d\n", r.Applied, r.Skipped, r.Ledger)
}

// followFlags are the flags that follow and run share.
type followFlags struct {
	serveFlags
	from        string
	corrections string
	indexes     []store.Index
	until       ledgerFlag
	header      *headerFlag
	keepHistory *store.Retention
	trimHistory bool

	ledgersPerBatch, batchesPerPartition countFlag
}

func (f *followFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.from, "from", "", "the `source`: a file, -, or the path or URL of a data lake or an RPC server")
	cmd.Flags().Var(&f.until, "until", "stop at this ledger")
	cmd.Flags().Var(&f.ledgersPerBatch, "ledgers-per-batch", "for a lake without .config.json: the `number` of ledgers in each file")
	cmd.Flags().Var(&f.batchesPerPartition, "batches-per-partition", "for such a lake: the `number` of files in each folder, or 1 if it has no folders")
	cmd.MarkFlagsRequiredTogether("ledgers-per-batch", "batches-per-partition")
	cmd.Flags().StringVar(&f.corrections, "corrections", "", "the `path` or URL of CAP-76's table, which pubnet's upgrade to protocol 24 needs")
	addIndexFlag(cmd, &f.indexes)
	addKeepHistoryFlag(cmd, &f.keepHistory)
	cmd.Flags().BoolVar(&f.trimHistory, "trim-history", false, "let a shorter --keep-history drop ledgers that are stored")
	f.header = addHeaderFlag(cmd, "from")
	f.serveFlags.register(cmd)
}

func (a *app) followCommand() *cobra.Command {
	var flags followFlags
	cmd := &cobra.Command{
		Use:   "follow",
		Short: "Apply ledgers, checking each against its header",
		Long: `Apply ledgers, checking each against its header and the one before.

The source is a file of record-marked LedgerCloseMeta (plain, gzip or zstd; - is standard input), a SEP-54 data lake
or a stellar-rpc server. At the tip of a lake or a server, follow waits for the next ledger. Ledgers that the store has
are skipped. After an error or a stop the store is at its last good ledger, and the same command continues from there.

With --listen it answers queries as serve does, and goes on answering after the source ends or --until is reached,
until a signal.`,
		Example: `  ledgerstore follow --from ledgers.xdr.gz
  ledgerstore follow --from s3://bucket/lake --until 247487
  ledgerstore follow --from https://rpc.example.org --listen 8000`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f, err := a.newFollower(flags)
			if err != nil {
				return err
			}
			return f.hold(cmd.Context(), f.open, f.followAndServe)
		},
	}
	flags.register(cmd)
	a.addLogFormatFlag(cmd)
	return cmd
}

func (f *follower) followAndServe(ctx context.Context, s *store.Store) error {
	return f.web.serve(ctx, s, func(ctx context.Context) error {
		err := f.follow(ctx, s)
		if ctx.Err() != nil && f.flags.until == 0 && f.result.Ledger != 0 {
			err = nil // a signal is how open-ended following ends
		}
		if err = cmp.Or(err, f.printResult()); err == nil {
			f.linger(ctx, nil)
		}
		return err
	})
}
