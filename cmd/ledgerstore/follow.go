package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/service"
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
	feed        service.Feed
	corrections string
	indexes     []store.Index
	origins     originFlags
}

func (f *followFlags) register(cmd *cobra.Command) {
	cmd.Flags().Var(numberFlag("ledger", &f.feed.Until), "until", "stop at this ledger")
	cmd.Flags().Var(numberFlag("count", &f.feed.Source.Lake.LedgersPerBatch), "ledgers-per-batch", "for a lake without .config.json: the `number` of ledgers in each file")
	cmd.Flags().Var(numberFlag("count", &f.feed.Source.Lake.BatchesPerPartition), "batches-per-partition", "for such a lake: the `number` of files in each folder, or 1 if it has no folders")
	cmd.MarkFlagsRequiredTogether("ledgers-per-batch", "batches-per-partition")
	cmd.Flags().StringVar(&f.corrections, "corrections", "", "the `path` or URL of CAP-76's table, which pubnet's upgrade to protocol 24 needs")
	cmd.Flags().Var(listFlag("names", parseIndexes, &f.indexes), "index", "build these indexes while following, unless the store has them: "+indexNames)
	cmd.Flags().Var(pointerFlag("window", store.ParseRetention, &f.feed.KeepHistory), "keep-history",
		"keep past ledgers: all, a number of ledgers, or a duration such as 7d or 6mo; the setting is stored, and none drops the history")
	suggest(cmd, "keep-history", "all", "none", "7d")
	cmd.Flags().BoolVar(&f.feed.TrimHistory, "trim-history", false, "let a shorter --keep-history drop ledgers that are stored")
	f.origins.register(cmd)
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

With several --from, each ledger comes from the first source that has it and is right about it. A --header goes to the
source before it.

On pubnet, testnet and futurenet, the validators' signatures in later ledgers confirm each one. If they contradict the
source, or confirm none of 128 ledgers, follow stops, and no query answers from the unconfirmed ledgers.

With --listen it answers queries as serve does, and goes on answering after the source ends or --until is reached,
until a signal.`,
		Example: `  ledgerstore follow --from ledgers.xdr.gz
  ledgerstore follow --from s3://bucket/lake --until 247487
  ledgerstore follow --from https://rpc.example.org --listen 8000`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.follow(cmd.Context(), flags) },
	}
	flags.register(cmd)
	a.addValidatorsFlag(cmd)
	a.addConfirmedOnlyFlag(cmd)
	a.addLogFormatFlag(cmd)
	return cmd
}

func (a *app) follow(ctx context.Context, flags followFlags) error {
	feed, options, err := a.parseFollowing(flags)
	if err != nil {
		return err
	}
	storeOptions := a.storeOptions()
	if storeOptions.Corrections, err = a.fetchCorrections(ctx, flags.corrections); err != nil {
		return err
	}
	return flags.withService(options, func(v *service.Service) error {
		done, err := v.Follow(ctx, feed)
		if ctx.Err() != nil && feed.Until == 0 && done.Ledger != 0 {
			err = nil // a signal is how open-ended following ends
		}
		switch err = cmp.Or(err, a.printFollowed(done)); {
		case err != nil:
			return err
		case flags.listen != "" || ctx.Err() != nil:
			return v.Wait(ctx)
		default:
			return v.Shutdown(ctx)
		}
	})(store.Open(a.dir, storeOptions))
}

// parseFollowing turns the flags into options. It touches neither the store nor the source.
func (a *app) parseFollowing(f followFlags) (feed service.Feed, o service.Options, err error) {
	feed = f.feed
	feed.Source.Stdin, feed.Source.Clouds = a.stdin, clouds
	if feed.From, err = f.origins.parse(); err != nil {
		return feed, o, err
	}
	if f.maxLag == nil && feed.Until == 0 && slices.ContainsFunc(feed.From, func(from service.Origin) bool { return !a.isRegularFile(from.Location) }) {
		f.maxLag = new(defaultMaxLag)
	}
	o, err = a.serviceOptions(f.serveFlags)
	o.Indexes = f.indexes
	return feed, o, err
}

func (a *app) printFollowed(done service.Followed) error {
	if done.Ledger == 0 {
		return nil
	}
	return a.print(followResult(done))
}
