package main

import (
	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
)

// addContractsFlag adds a flag that takes contracts, repeated or separated by commas.
func addContractsFlag(cmd *cobra.Command, name string, target *[]xdr.ContractId, usage string) {
	flag := newFlag("C...", query.ParseContracts, func(more []xdr.ContractId) { *target = append(*target, more...) })
	cmd.Flags().Var(flag, name, usage+"; repeatable")
	_ = cmd.Flags().SetAnnotation(name, repeatable, nil)
}

// addContracts takes each argument for a --contract.
func addContracts(target *[]xdr.ContractId, args []string) error {
	for _, arg := range args {
		more, err := query.ParseContracts(arg)
		if err != nil {
			return usageError{err}
		}
		*target = append(*target, more...)
	}
	return nil
}
