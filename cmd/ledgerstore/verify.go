package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/upkeep"
)

type verifyResult struct {
	Ledger          uint32 `json:"ledger"`
	Buckets         int    `json:"buckets"`
	LiveEntries     int64  `json:"liveEntries"`
	ArchivedEntries int64  `json:"archivedEntries"`
}

func (r verifyResult) text(w io.Writer) {
	fmt.Fprintf(w, "ledger %d is sound: %s, %s and %s\n", r.Ledger, count(int64(r.Buckets), "bucket", "buckets"),
		count(r.LiveEntries, "live entry", "live entries"), count(r.ArchivedEntries, "archived entry", "archived entries"))
}

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify",
		Short:   "Rehash every bucket and compare Pebble's entries with them",
		Long:    "Rehash every bucket and compare Pebble's entries with them.\n\nIt changes nothing, and exits with status 3 if it finds damage.",
		Example: "  ledgerstore verify --dir ./futurenet",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.upkeep(cmd.Context(), forReading, func(s upkeep.Store) (result, error) {
				stats, err := s.Verify(cmd.Context())
				return verifyResult(stats), err
			})
		},
	}
}
