package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
)

type followResult struct {
	Applied int    `json:"applied"`
	Skipped int    `json:"skipped"`
	Ledger  uint32 `json:"ledger"`
}

func (r followResult) text(w io.Writer) {
	fmt.Fprintf(w, "applied %d ledgers and skipped %d; the store is at ledger %d\n", r.Applied, r.Skipped, r.Ledger)
}

type followFlags struct {
	serveFlags
	from        string
	corrections string
	until       ledgerFlag
	header      http.Header

	ledgersPerBatch, batchesPerPartition countFlag
}

func (a *app) followCommand() *cobra.Command {
	var flags followFlags
	var headers *headerFlag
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
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if flags.from == "" {
				return usagef("give the ledgers' source with --from")
			}
			if flags.header, err = headers.parse(); err != nil {
				return err
			}
			options := a.storeOptions()
			if options.Corrections, err = a.fetchCorrections(cmd.Context(), flags.corrections); err != nil {
				return fmt.Errorf("reading --corrections: %w", err)
			}
			return use(func(s *store.Store) error {
				if flags.listen != "" {
					return a.followAndServe(cmd.Context(), s, flags)
				}
				return a.follow(cmd.Context(), s, flags, nil)
			})(store.Open(a.dir, options))
		},
	}
	cmd.Flags().StringVar(&flags.from, "from", "", "the `source`: a file, -, or the path or URL of a data lake or an RPC server")
	cmd.Flags().Var(&flags.until, "until", "stop at this ledger")
	cmd.Flags().Var(&flags.ledgersPerBatch, "ledgers-per-batch", "for a lake without .config.json: the `number` of ledgers in each file")
	cmd.Flags().Var(&flags.batchesPerPartition, "batches-per-partition", "for such a lake: the `number` of files in each folder, or 1 if it has no folders")
	cmd.MarkFlagsRequiredTogether("ledgers-per-batch", "batches-per-partition")
	cmd.Flags().StringVar(&flags.corrections, "corrections", "", "the `path` or URL of CAP-76's table, which pubnet's upgrade to protocol 24 needs")
	headers = addHeaderFlag(cmd, "from")
	flags.register(cmd)
	return cmd
}

func (a *app) followAndServe(ctx context.Context, s *store.Store, flags followFlags) error {
	return a.serve(ctx, s, flags.serveFlags, func(ctx context.Context, queries *server.Handler) error {
		err := a.follow(ctx, s, flags, queries)
		if err == nil && ctx.Err() == nil {
			a.log.Info("following has ended; serving until a signal")
		}
		return err
	})
}

// follow offers each ledger's meta to queries, unless that is nil.
func (a *app) follow(ctx context.Context, s *store.Store, flags followFlags, queries *server.Handler) error {
	snapshot, err := s.Snapshot()
	if err != nil {
		return err
	}
	start, passphrase := snapshot.Sequence(), snapshot.Passphrase()
	snapshot.Close()
	// Follow checks --until too, but only once a sealed ledger has been dropped.
	until := uint32(flags.until)
	if until != 0 && until < start {
		return fmt.Errorf("cannot stop at ledger %d: the store is at ledger %d already; import an earlier checkpoint into a new directory", until, start)
	}
	ledgers, err := a.openSource(ctx, flags, passphrase)
	if err != nil {
		return err
	}
	defer ledgers.Close()
	if until == start {
		return a.print(followResult{Ledger: start})
	}
	if sealed := s.Pending(); sealed != nil {
		a.log.Warn("dropping a ledger that a node sealed but never committed", "ledger", start+1)
		if err := sealed.Abort(); err != nil {
			return err
		}
	}

	progress := store.Progress{Step: "following", Total: max(int64(until)-int64(start), 0)}
	// FollowOptions.Committed would make every ledger wait for a sync of its own.
	defer s.OnCommit(func(ledger uint32, _ time.Duration) {
		progress.Done = int64(ledger - start)
		a.progress.report(progress, "ledgers", "at", ledger)
	})()
	var source store.LedgerSource = ledgers
	if queries != nil {
		source = offeringMeta{ledgers, queries}
	}
	stats, err := s.Follow(ctx, source, store.FollowOptions{Until: until})
	if err == nil && stats.Applied == 0 && until == 0 {
		a.log.Warn("the source has no ledger after the store's", "ledger", start)
	}
	if ctx.Err() != nil && until == 0 {
		err = nil // a signal is how open-ended following ends
	}
	return cmp.Or(err, a.print(followResult{Applied: stats.Applied, Skipped: stats.Skipped, Ledger: start + uint32(stats.Applied)}))
}
