package main

import (
	"slices"

	"github.com/spf13/pflag"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
	"github.com/ledgerstore/ledgerstore/store"
)

// addresses are the accounts and contracts on a command line. Only a Soroban snapshot takes more than one.
type addresses struct {
	accounts  []xdr.AccountId
	contracts []xdr.ContractId
}

// collect makes a command's --account and --contract repeatable, and takes their values.
func (f *addresses) collect(flags *pflag.FlagSet) {
	flags.Lookup("account").Value = listFlag("G...", query.ListOf(query.ParseAccount), &f.accounts)
	flags.Lookup("contract").Value = listFlag("C...", query.ListOf(query.ParseContract), &f.contracts)
}

// add takes each argument for an --account or a --contract.
func (f *addresses) add(args []string) error {
	for _, arg := range args {
		if _, err := query.ParseTypes(arg); err == nil {
			return usagef("%q is a type; give it as --type %[1]s", arg)
		}
		raw, err := query.ParseKey(arg)
		if err != nil {
			return usagef("give a G... account or a C... contract: %w", err)
		}
		var key xdr.LedgerKey
		switch err := key.UnmarshalBinary(raw); {
		case err == nil && key.Account != nil:
			f.accounts = append(f.accounts, key.Account.AccountId)
		case err == nil && key.ContractData != nil && key.ContractData.Contract.ContractId != nil &&
			key.ContractData.Key.Type == xdr.ScValTypeScvLedgerKeyContractInstance:
			f.contracts = append(f.contracts, *key.ContractData.Contract.ContractId)
		default:
			return usagef("%.80q names one entry, which get shows; give a G... account or a C... contract", arg)
		}
	}
	return nil
}

// narrow gives a filter the one address among f and the arguments, and refuses a filter that cannot match.
func (f addresses) narrow(filter *store.Filter, args []string) error {
	if filter.Account != nil {
		f.accounts = append(f.accounts, *filter.Account)
	}
	if filter.Contract != nil {
		f.contracts = append(f.contracts, *filter.Contract)
	}
	switch err := f.add(args); {
	case err != nil:
		return err
	case len(f.accounts)+len(f.contracts) > 1:
		return usagef("give one account or one contract, not %d", len(f.accounts)+len(f.contracts))
	case len(f.accounts) == 1:
		filter.Account = &f.accounts[0]
	case len(f.contracts) == 1:
		filter.Contract = &f.contracts[0]
	}
	switch err := scan.Filter(*filter).CheckTypes(); {
	case err == nil:
		return nil
	case filter.Contract != nil && slices.Contains(filter.Types, xdr.LedgerEntryTypeContractCode):
		return usagef("%v; expiring and export --format wasm find a contract's Wasm", err)
	default:
		return usageError{err}
	}
}
