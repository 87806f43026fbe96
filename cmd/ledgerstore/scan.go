package main

import (
	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

func (a *app) scanCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "scan [C... | G...]",
		Short: "List entries by type, account, contract, asset, signer, sponsor, claimant or Wasm",
		Long: `List entries in key order, archived ones included, each with its status and TTL.

An address is short for --contract or --account.

An entry must match every filter. Without its index, --asset, --signer, --sponsor or --claimant reads all entries of
the types that could match, and --holder or --wasm visits every contract; see index.`,
		Example: `  ledgerstore scan CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB
  ledgerstore scan --type contract_code --limit 100 --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := new(addresses).narrow(&f.Filter, args); err != nil {
				return err
			}
			return a.listRows(cmd.Context(), &f, entryLayout(f.Filter))
		},
	}
	f.registerKind(cmd, query.ScanKind)
	return cmd
}
