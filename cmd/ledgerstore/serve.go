package main

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
)

func (a *app) serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Answer queries over HTTP",
		Long: `Answer queries over HTTP from the store's last ledger, until a signal. To serve new ledgers too, use follow --listen.

It speaks stellar-core's /getledgerentry and /getledgerentryraw, and stellar-rpc's getLedgerEntries, getLatestLedger,
getHealth, getNetwork and getVersionInfo. With --upstream it forwards stellar-rpc's other methods. It also answers
info, get, scan and expiring with --server, and has Prometheus metrics at /metrics.`,
		Example: `  ledgerstore serve --listen 8000
  ledgerstore serve --listen 8000 --upstream https://rpc.example.org`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.reading(func(s *store.Store) error {
				return a.serve(cmd.Context(), s, flags, func(context.Context, *server.Handler) error { return nil })
			})
		},
	}
	flags.register(cmd)
	_ = cmd.MarkFlagRequired("listen")
	return cmd
}

// serve binds the address, starts alongside, and answers queries until a signal comes or alongside fails.
func (a *app) serve(ctx context.Context, s *store.Store, flags serveFlags, alongside func(context.Context, *server.Handler) error) error {
	options, err := a.serverOptions(flags)
	if err != nil {
		return err
	}
	queries, err := server.New(s, options)
	if errors.Is(err, server.ErrOptions) {
		return usageError{err}
	}
	if err != nil {
		return err
	}
	defer queries.Close()
	listener, err := net.Listen("tcp", flags.listen)
	if err != nil {
		return fmt.Errorf("%w; give --listen another address", err)
	}
	a.log.Info("listening", "url", "http://"+listener.Addr().String())
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(ctx, listener, queries, options) })
	group.Go(func() error { return alongside(ctx, queries) })
	return group.Wait()
}
