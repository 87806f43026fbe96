package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/store"
)

type jumpResult struct {
	From   uint32 `json:"from"`
	Ledger uint32 `json:"ledger"`
}

func (r jumpResult) text(w io.Writer) {
	fmt.Fprintf(w, "jumped from ledger %d to ledger %d\n", r.From, r.Ledger)
}

func (a *app) jumpCommand() *cobra.Command {
	var flags importFlags
	cmd := &cobra.Command{
		Use:   "jump",
		Short: "Move the store to a later checkpoint",
		Long: `Move the store to a later checkpoint of its own network, when no source has the ledgers in between.

It fetches only the buckets that the store lacks. Indexes, history and a node's records stay, and the skipped ledgers
become a gap in the history. An interrupted jump continues when it is run again. Without --archive, it uses the public
archive of the store's network.`,
		Example: "  ledgerstore jump\n  ledgerstore jump --archive s3://bucket/archive --ledger 247487",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return use(func(s *store.Store) error {
				for name, known := range publicNetworks {
					if flags.network == "" && known.passphrase == (*writer.Writer)(s).Passphrase() {
						flags.network = name
					}
				}
				from := s.Sequence()
				return a.withArchive(cmd.Context(), flags, func(to store.Checkpoint) error {
					if err := s.Jump(cmd.Context(), to, store.JumpOptions{}); err != nil {
						return err
					}
					return a.print(jumpResult{From: from, Ledger: s.Sequence()})
				})
			})(a.open(forWriting))
		},
	}
	flags.register(cmd)
	flags.header = addHeaderFlag(cmd, "archive")
	return cmd
}
