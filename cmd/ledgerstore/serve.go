package main

import (
	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/store/service"
)

func (a *app) serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Answer queries over HTTP, and show the store in a browser",
		Long: `Answer queries over HTTP from the store's last ledger, until a signal. To serve new ledgers too, use run or follow --listen.

It speaks stellar-core's /getledgerentry and /getledgerentryraw, and stellar-rpc's getLedgerEntries, getLatestLedger,
getHealth, getNetwork and getVersionInfo. With --upstream it forwards stellar-rpc's other methods, and reads too while
the store is behind. It also answers every query that is given --server, and has /healthz, /readyz and
Prometheus metrics at /metrics. To look at the store, open its address in a browser.`,
		Example: `  ledgerstore serve --listen 8000
  ledgerstore serve --listen 8000 --upstream https://rpc.example.org`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := a.serviceOptions(flags)
			if err != nil {
				return err
			}
			// A server never goes through the store's holder, which has its own --listen.
			return flags.withService(options, func(v *service.Service) error { return v.Wait(cmd.Context()) })(a.open(forReading))
		},
	}
	flags.register(cmd)
	a.addConfirmedOnlyFlag(cmd)
	a.addLogFormatFlag(cmd)
	_ = cmd.MarkFlagRequired("listen")
	return cmd
}
