package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/table"
)

func (a *app) contractCommand() *cobra.Command {
	show := whole(a, func(contract *query.Contract) result { return contractResult{contract, a.width()} })
	return a.aboutOne(query.ContractKind, show, &cobra.Command{
		Use:   "contract C...",
		Short: "Say what a contract is: its code, functions, storage and first expiry",
		Long: `Say what a contract is: its executable, the size of its storage, and when it first expires, its Wasm and token
balances included.

The functions, types and metadata are what its Wasm declares; nothing checks that the code agrees. To list the
contracts that run the same Wasm, use scan --wasm.`,
		Example: "  ledgerstore contract CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB",
	})
}

type contractResult struct {
	*query.Contract
	width int
}

func (r contractResult) text(w io.Writer) {
	_ = table.WriteTree(w, r.width, r.Outline()) // flushing w reports a failure
	fmt.Fprintf(w, "\nat ledger %d\n", r.Ledger)
}
