package main

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
)

type publicNetwork struct{ passphrase, archive string }

// publicNetworks are the Stellar Development Foundation's.
var publicNetworks = map[string]publicNetwork{
	"pubnet":    {network.PublicNetworkPassphrase, "https://history.stellar.org/prd/core-live/core_live_001"},
	"testnet":   {network.TestNetworkPassphrase, "https://history.stellar.org/prd/core-testnet/core_testnet_001"},
	"futurenet": {network.FutureNetworkPassphrase, "https://history.stellar.org/dev/core-futurenet/core_futurenet_001"},
}

func (a *app) importCommand() *cobra.Command {
	var location, networkName string
	var ledger ledgerFlag
	var trusted hashFlag
	var headers *headerFlag
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Create a store from a history archive's checkpoint",
		Long: `Create a store from a history archive's checkpoint, checked against the ledger's header.

An interrupted import continues when it is run again. A store or a folder of other files is never overwritten.`,
		Example: `  ledgerstore import --network testnet
  ledgerstore import --archive s3://bucket/archive --ledger 247359 --dir ./futurenet`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			known, isKnown := publicNetworks[networkName]
			if networkName != "" && !isKnown {
				return usagef("--network is %q; use pubnet, testnet or futurenet", networkName)
			}
			header, err := headers.parse()
			if err != nil {
				return err
			}
			if location == "" {
				location, header = known.archive, nil // a key is not meant for a host that the user did not name
			}
			if location == "" {
				return usagef("give --archive or --network")
			}
			archive, err := a.openTree(cmd.Context(), location, header)
			if err != nil {
				return err
			}
			defer archive.Close()
			from := store.Checkpoint{Archive: archive, Ledger: uint32(ledger), TrustedHash: xdr.Hash(trusted), Passphrase: known.passphrase}
			return use(a.printInfo)(store.Import(cmd.Context(), a.dir, from, a.storeOptions()))
		},
	}
	cmd.Flags().StringVar(&location, "archive", "", "the archive's `path`, or its file, http(s), s3 or gs URL")
	cmd.Flags().StringVar(&networkName, "network", "", "pubnet, testnet or futurenet: the `network` that the archive must be of, and the default --archive")
	cmd.Flags().Var(&ledger, "ledger", "the checkpoint to import (default: the archive's newest)")
	cmd.Flags().Var(&trusted, "trusted-hash", "the hash that the ledger must have, from a source that you trust")
	headers = addHeaderFlag(cmd, "archive")
	_ = cmd.RegisterFlagCompletionFunc("network", cobra.FixedCompletions(slices.Sorted(maps.Keys(publicNetworks)), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
