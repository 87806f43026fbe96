package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/upkeep"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/store"
)

func (a *app) indexCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "index",
		Short: "Add, drop and list the indexes that make searches fast",
		Long: `Add, drop and list the indexes that make searches fast.

Every command gives the same rows without its index, by reading all the entries that could match. An index takes disk
space, and some time as each ledger closes.

  offers     book
  assets     asset, holders, and --asset of scan and export
  signers    --signer
  sponsors   --sponsor
  claimants  holdings, and --claimant
  expiry     expiring --sort without a contract
  balances   holdings, contract, expiring, keep-alive, and --holder
  code       --wasm`,
		Example: "  ledgerstore index add offers assets",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("choose add, drop or list") },
	}
	add := a.indexChange("add", upkeep.Store.AddIndex)
	add.Short = "Build indexes, and keep them current from now on"
	add.Long = add.Short + ".\n\nIf it is stopped, the same command goes on from there. While follow or run holds the store, it builds between their ledgers."
	drop := a.indexChange("drop", upkeep.Store.DropIndex)
	drop.Short = "Remove indexes"
	cmd.AddCommand(add, drop, &cobra.Command{
		Use: "list", Short: "Show the store's indexes and their sizes", Example: "  ledgerstore index list", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.upkeep(cmd.Context(), forReading, listIndexes) },
	})
	return cmd
}

func (a *app) indexChange(verb string, change func(upkeep.Store, context.Context, store.Index) error) *cobra.Command {
	return &cobra.Command{
		Use:       verb + " INDEX...",
		Example:   "  ledgerstore index " + verb + " offers",
		ValidArgs: index.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := parseIndexes(strings.Join(args, ","))
			if err != nil {
				return usageError{err}
			}
			return a.upkeep(cmd.Context(), forWriting, func(s upkeep.Store) (result, error) {
				for _, name := range names {
					if err := change(s, cmd.Context(), name); err != nil {
						return nil, err
					}
				}
				return listIndexes(s)
			})
		},
	}
}

var indexNames = strings.Join(index.Names(), ", ")

// parseIndexes reads one or more names, separated by commas or spaces.
func parseIndexes(text string) (names []store.Index, err error) {
	for name := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(text, ",", " "))) {
		if _, err := index.Parse(name); err != nil {
			return nil, err
		}
		names = append(names, store.Index(name))
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("name one or more of the indexes %s", indexNames)
	}
	return names, nil
}

type indexesResult struct {
	Indexes []store.IndexStats `json:"indexes"`
}

func listIndexes(s upkeep.Store) (result, error) {
	indexes, err := s.Indexes()
	return indexesResult{append([]store.IndexStats{}, indexes...)}, err
}

func (r indexesResult) text(w io.Writer) {
	if len(r.Indexes) == 0 {
		fmt.Fprintln(w, "the store has no index")
		return
	}
	fmt.Fprintln(w, "INDEX\tSIZE\tSTATE")
	for _, row := range r.Indexes {
		state := "ready"
		if !row.Ready {
			state = "unfinished; add it again to finish it"
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", row.Index, size(row.Bytes), state)
	}
}
