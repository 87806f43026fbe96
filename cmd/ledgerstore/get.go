package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/term"

	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

func (a *app) getCommand() *cobra.Command {
	var client *client.Client
	cmd := &cobra.Command{
		Use:   "get [KEY...]",
		Short: "Look up entries, with their status and TTL",
		Long: `Look up entries, and say of each whether it is live, expired, archived or absent.

A key is a base64 LedgerKey, a G... account, or a C... contract for its instance.
Without keys, or with -, they are read from standard input, one a line.`,
		Example: `  ledgerstore get CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB
  ledgerstore get --json --server http://127.0.0.1:8000 < keys.txt`,
		RunE: func(cmd *cobra.Command, args []string) error {
			// All keys are read before the store is opened, so that they can be piped from another query of it.
			keys, err := a.keysOf(args)
			if err != nil {
				return asUsage(err)
			}
			if len(keys) == 0 {
				a.log.Warn("the input has no keys")
			}
			out := a.newRowPrinter(entryLayout(nil))
			return a.ask(client, out, func(source query.Source) error {
				for page, err := range query.Lookups(cmd.Context(), source, keys) {
					if err == nil {
						err = out.print(page)
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	addServerFlag(cmd, &client)
	return cmd
}

func (a *app) keysOf(args []string) (keys []xdr.LedgerKeyView, err error) {
	if len(args) == 0 {
		if isTerminal(a.stdin) {
			return nil, usagef("give keys as arguments, or one a line on standard input")
		}
		args = []string{"-"}
	}
	for i, arg := range args {
		switch {
		case arg == "-":
			listed, err := query.ReadKeys(a.stdin)
			if err != nil {
				return nil, fmt.Errorf("standard input: %w", err)
			}
			keys = append(keys, listed...)
		case strings.TrimSpace(arg) != "":
			key, err := query.ParseKey(arg)
			if err != nil {
				return nil, fmt.Errorf("argument %d: %w", i+1, err)
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
