package main

import "github.com/spf13/cobra"

func (a *app) scanCommand() *cobra.Command {
	var flags listFlags
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "List entries by type, account or contract",
		Long:  "List entries in key order, archived ones included, each with its status and TTL.",
		Example: `  ledgerstore scan --contract CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB
  ledgerstore scan --type contract_code --limit 100 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.list(cmd.Context(), flags, a.newRowPrinter(entryLayout(flags.Contract)))
		},
	}
	addFilterFlags(cmd, &flags.Filter)
	flags.register(cmd)
	return cmd
}
