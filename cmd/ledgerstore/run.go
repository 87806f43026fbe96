package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/service"
)

func (a *app) runCommand() *cobra.Command {
	var following followFlags
	var importing importFlags
	var publishTo string
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Import if there is no store, then follow and serve",
		Long: `Import if there is no store, then follow and serve until a signal. The same line is right after any stop or crash.

It listens from the start, and /readyz fails until it has a state. It never gives up on a server or a lake: meanwhile
it serves the last ledger, and its log and health routes say what is wrong. If no source has the next ledger, it jumps
to a later checkpoint of the archive, unless the store keeps all history. It repairs damage if that gives up nothing.
Other damage, a ledger on which every source is wrong, and failed storage end it. Without --listen, it also ends when
following does.

Each flag can come from the environment: --max-lag from $LEDGERSTORE_MAX_LAG, and so on.`,
		Example: `  ledgerstore run --network testnet --from https://rpc.example.org --listen 8000
  ledgerstore run --archive s3://bucket/archive --from s3://bucket/lake --publish-to ./archive`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.stayUp(cmd.Context(), following, importing, publishTo)
		},
	}
	following.register(cmd)
	importing.register(cmd)
	a.addValidatorsFlag(cmd)
	a.addConfirmedOnlyFlag(cmd)
	importing.header = addNamedHeaderFlag(cmd, "archive-header", "archive")
	cmd.Flags().StringVar(&publishTo, "publish-to", "", "publish each confirmed checkpoint to the archive at this `path`, or file, s3 or gs URL")
	a.addLogFormatFlag(cmd)
	return cmd
}

func (a *app) stayUp(ctx context.Context, following followFlags, importing importFlags, publishTo string) error {
	feed, options, err := a.parseFollowing(following)
	if err != nil {
		return err
	}
	plan, err := a.parseImporting(importing)
	if err != nil {
		return err
	}
	plan.Feed = feed
	plan.Corrections = func(ctx context.Context) ([]byte, error) { return a.fetchCorrections(ctx, following.corrections) }
	if publishTo != "" {
		target, err := a.openTarget(ctx, publishTo)
		if err != nil {
			return err
		}
		defer target.Close()
		options.PublishTo = target
	}
	if options.Listener, err = following.listener(); err != nil {
		return err
	}

	done, err := service.Run(ctx, plan, options)
	hasAnEnd := feed.Until != 0 && following.listen == ""
	switch {
	case plan.OpenArchive == nil && (errors.Is(err, fault.ErrNoStore) || errors.Is(err, store.ErrUnfinished)):
		return usagef("%v; give --archive or --network to import one", err)
	case ctx.Err() != nil && !hasAnEnd && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))):
		err = nil // a signal is how a service ends
	}
	return cmp.Or(err, a.printFollowed(done))
}

// openTarget refuses a location that could never be written. It sends no request.
func (a *app) openTarget(ctx context.Context, location string) (*remote.Tree, error) {
	if scheme, _, _ := strings.Cut(strings.ToLower(location), "://"); transfer.IsURL(location) && (scheme == "http" || scheme == "https") {
		return nil, usagef("--publish-to cannot write over HTTP; give a path, or a file, s3 or gs URL")
	}
	if err := a.checkArchiveOutside("--publish-to", location); err != nil {
		return nil, err
	}
	target, err := a.openTree(ctx, location, nil)
	if err != nil {
		return nil, fmt.Errorf("--publish-to: %w", err)
	}
	return target, nil
}
