package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/upkeep"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store"
)

func (a *app) publishCommand() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "publish",
		Short: "Write the store's last checkpoint as a history archive",
		Long: `Write the store's last checkpoint as a history archive that replicas can import: buckets, headers and state file.

The store keeps its last checkpoint until the next, so it may be at any ledger.
The archive must be new, or hold the store's own chain.
Buckets that the archive has are skipped, and no transactions are written.`,
		Example: "  ledgerstore publish --to s3://bucket/archive",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if to == "" {
				return usagef("give the archive's path or URL with --to")
			}
			if err := a.checkArchiveOutside("--to", to); err != nil {
				return err
			}
			return a.upkeep(cmd.Context(), forReading, func(s upkeep.Store) (result, error) {
				files, err := a.openTree(cmd.Context(), to, nil)
				if err != nil {
					return nil, err
				}
				defer files.Close()
				ledger, err := s.Publish(cmd.Context(), files)
				if err != nil {
					return nil, err
				}
				if newest := newestCheckpoint(cmd.Context(), files); newest > ledger {
					a.log.Warn("the archive has a later checkpoint, which import takes by default; give import --ledger for this one",
						"newest", newest, "published", ledger)
				}
				return copyResult{Ledger: ledger, To: files.String()}, nil
			})
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the archive's `path`, or its file, s3 or gs URL")
	return cmd
}

// newestCheckpoint returns zero if the archive does not say.
func newestCheckpoint(ctx context.Context, files store.Archive) uint32 {
	file, err := files.Open(ctx, archive.NewestStatePath)
	if err != nil {
		return 0
	}
	defer file.Close()
	state, _ := archive.ReadState(file)
	return state.Ledger
}
