package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/upkeep"
)

// A copyResult is that of backup and of publish.
type copyResult struct {
	Ledger uint32 `json:"ledger"`
	To     string `json:"to"`
}

func (r copyResult) text(w io.Writer) {
	fmt.Fprintf(w, "wrote ledger %d to %s\n", r.Ledger, printable(r.To))
}

func (a *app) backupCommand() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:     "backup",
		Short:   "Copy the store into a new directory",
		Long:    "Copy the store into a new or empty directory.\n\nThe copy is a store of its own, rebuilt from rehashed buckets.",
		Example: "  ledgerstore backup --to /mnt/backups/ledgerstore",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if to == "" {
				return usagef("give the copy's directory with --to")
			}
			if err := checkLocal("--to", to); err != nil {
				return err
			}
			return a.upkeep(cmd.Context(), forReading, func(s upkeep.Store) (result, error) {
				ledger, err := s.Backup(cmd.Context(), to)
				return copyResult{Ledger: ledger, To: to}, err
			})
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the copy's `directory`")
	_ = cmd.MarkFlagDirname("to")
	return cmd
}
