package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/term"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

func (a *app) getCommand() *cobra.Command {
	var f queryFlags
	var contract *xdr.ContractId
	cmd := &cobra.Command{
		Use:   "get [KEY...]",
		Short: "Look up entries, with their status and TTL",
		Long: `Look up entries, and say of each whether it is live, expired, archived or absent. A single entry is shown whole.

A key is anything that scan shows to name an entry:

  G...  C...  B...  L...     an account, a contract's instance, a claimable balance, a pool
  'G... USDC:G...'           a trust line
  'G... 12345'               an offer
  'C... ["Balance","G..."]'  a contract's storage key; with --contract, leave out C...
  5b54753f...                a Wasm's hash
  state_archival             a network setting
  AAAABg...  '{...}'         a row's key or keyJson

Without keys, or with -, they are read from standard input: one a line, as a JSON array, or as CSV.`,
		Example: `  ledgerstore get CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB
  ledgerstore get --contract CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB '["TreeDepth",1]'
  ledgerstore get --json --server http://127.0.0.1:8000 < keys.txt`,
		RunE: func(cmd *cobra.Command, args []string) error {
			// All keys are read before the store is opened, so that they can be piped from another query of it.
			names, err := a.namesOf(args, contract)
			if err != nil {
				return asUsage(err)
			}
			if len(names) == 0 {
				a.log.Warn("the input has no keys")
			}
			layout := entryLayout(store.Filter{})
			layout.contract, layout.whole = contract, len(names) == 1
			layout.columns[len(layout.columns)-1].Implied = layout.whole // the value follows in full
			return a.withSource(cmd.Context(), &f, func(source query.Source) error {
				keys, err := query.Resolve(cmd.Context(), source, names)
				if err != nil {
					return err
				}
				return a.newRowPrinter(layout).printAll(query.Lookups(cmd.Context(), source, keys), &f)
			})
		},
	}
	cmd.Flags().Var(pointerFlag("C...", query.ParseContract, &contract), "contract", "look up storage keys of this contract")
	f.register(cmd)
	return cmd
}

func (a *app) namesOf(args []string, contract *xdr.ContractId) (names []query.Name, err error) {
	if len(args) == 0 {
		if isTerminal(a.stdin) {
			return nil, usagef("give keys as arguments, or one a line on standard input")
		}
		args = []string{"-"}
	}
	for i := 0; i < len(args); i++ {
		switch {
		case args[i] == "-":
			listed, err := query.ReadNames(a.stdin, contract)
			if err != nil {
				return nil, fmt.Errorf("standard input: %w", err)
			}
			names = append(names, listed...)
		case strings.TrimSpace(args[i]) != "":
			name, used, err := nextName(args[i:], contract)
			if err != nil {
				return nil, fmt.Errorf("argument %d: %w", i+1, err)
			}
			names, i = append(names, name), i+used-1
		}
	}
	return names, nil
}

// nextName reads the name at the start of args. A name that is pasted without quotes arrives as several arguments, so
// one that is no name by itself is tried as a part of the name before it.
func nextName(args []string, contract *xdr.ContractId) (name query.Name, used int, err error) {
	const mostWords = 16
	name, err = query.ParseName(args[0], contract)
	if err == nil && len(args) > 1 {
		if _, err := query.ParseName(args[1], contract); err == nil || args[1] == "-" {
			return name, 1, nil
		}
	}
	for words := min(len(args), mostWords); words > 1; words-- {
		if joined, err := query.ParseName(strings.Join(args[:words], " "), contract); err == nil {
			return joined, words, nil
		}
	}
	return name, 1, err
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
