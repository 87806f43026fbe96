package main

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/network"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/service"
)

type publicNetwork struct{ passphrase, archive string }

// publicNetworks are the Stellar Development Foundation's.
var publicNetworks = map[string]publicNetwork{
	"pubnet":    {network.PublicNetworkPassphrase, "https://history.stellar.org/prd/core-live/core_live_001"},
	"testnet":   {network.TestNetworkPassphrase, "https://history.stellar.org/prd/core-testnet/core_testnet_001"},
	"futurenet": {network.FutureNetworkPassphrase, "https://history.stellar.org/dev/core-futurenet/core_futurenet_001"},
}

// importFlags are the flags that import, jump and run share.
type importFlags struct {
	archive, network string
	checkpoint       store.Checkpoint
	header           *headerFlag
}

// register leaves the header's flag to the command, since run has two.
func (f *importFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.archive, "archive", "", "the archive's `path`, or its file, http(s), s3 or gs URL")
	cmd.Flags().StringVar(&f.network, "network", "", "pubnet, testnet or futurenet: the `network` that the archive must be of, and the default --archive")
	cmd.Flags().Var(numberFlag("ledger", &f.checkpoint.Ledger), "ledger", "the checkpoint's ledger (default: the archive's newest)")
	cmd.Flags().Var(valueFlag("hash", parseHash, &f.checkpoint.TrustedHash), "trusted-hash", "the hash that the ledger must have, from a source that you trust; it confirms the ledger")
	suggest(cmd, "network", slices.Sorted(maps.Keys(publicNetworks))...)
}

// parseImporting puts the checkpoint that a new store starts from into a plan, whose OpenArchive stays nil if the flags
// name no archive.
func (a *app) parseImporting(f importFlags) (p service.Plan, err error) {
	known, isKnown := publicNetworks[f.network]
	if f.network != "" && !isKnown {
		return p, usagef("--network is %q; use pubnet, testnet or futurenet", f.network)
	}
	p = service.Plan{Dir: a.dir, Store: *a.storeOptions(), Checkpoint: f.checkpoint}
	p.Checkpoint.Passphrase = known.passphrase
	header, err := f.header.parse()
	if f.archive == "" {
		f.archive, header = known.archive, nil // a key is not meant for a host that the user did not name
	}
	if f.archive != "" {
		p.OpenArchive = func(ctx context.Context) (*remote.Tree, error) { return a.openTree(ctx, f.archive, header) }
	}
	return p, err
}

// withArchive runs work on the checkpoint that the flags name.
func (a *app) withArchive(ctx context.Context, f importFlags, work func(store.Checkpoint) error) error {
	plan, err := a.parseImporting(f)
	if err != nil {
		return err
	}
	if plan.OpenArchive == nil {
		return usagef("give --archive or --network")
	}
	archive, err := plan.OpenArchive(ctx)
	if err != nil {
		return err
	}
	defer archive.Close()
	plan.Checkpoint.Archive = archive
	return work(plan.Checkpoint)
}

func (a *app) importCommand() *cobra.Command {
	var flags importFlags
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Create a store from a history archive's checkpoint",
		Long: `Create a store from a history archive's checkpoint, checked against the ledger's header.

An interrupted import continues when it is run again. A store or a folder of other files is never overwritten.`,
		Example: `  ledgerstore import --network testnet
  ledgerstore import --archive s3://bucket/archive --ledger 247359 --dir ./futurenet`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withArchive(cmd.Context(), flags, func(from store.Checkpoint) error {
				return use(func(s *store.Store) error {
					return withSnapshot(s, query.Moment{}, func(source query.Source) error { return a.printInfo(cmd.Context(), source) })
				})(store.Import(cmd.Context(), a.dir, from, a.storeOptions()))
			})
		},
	}
	flags.register(cmd)
	a.addValidatorsFlag(cmd)
	flags.header = addHeaderFlag(cmd, "archive")
	return cmd
}
