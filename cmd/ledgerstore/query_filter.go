package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
	"github.com/ledgerstore/ledgerstore/store"
)

// filterFlags are the filters that scan and export share. Only a Soroban snapshot takes more than one address.
type filterFlags struct {
	types     []xdr.LedgerEntryType
	accounts  []xdr.AccountId
	contracts []xdr.ContractId
	search    store.Filter // only the choices that an index serves
}

func (f *filterFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(newFlag("type", query.ParseTypes, func(types []xdr.LedgerEntryType) { f.types = append(f.types, types...) }),
		"type", "only these types, separated by commas: "+strings.Join(query.TypeNames(), ", "))
	flags.Var(newFlag("G...", query.ParseAccount, func(id xdr.AccountId) { f.accounts = append(f.accounts, id) }),
		"account", "only this account, with its trust lines, offers and data")
	flags.Var(newFlag("C...", query.ParseContract, func(id xdr.ContractId) { f.contracts = append(f.contracts, id) }),
		"contract", "only this contract's storage, its instance included")
	flags.Var(newFlag("CODE:ISSUER", query.ParseHolding, func(held store.Filter) { f.search.Asset, f.search.Pool = held.Asset, held.Pool }),
		"asset", "only what holds this asset: trust lines, claimable balances, pools and balances in its contract; L... is a pool's shares")
	flags.Var(pointerFlag("G...", query.ParseSigner, &f.search.Signer), "signer", "only the accounts for which this key can sign")
	flags.Var(pointerFlag("G...", query.ParseAccount, &f.search.Sponsor), "sponsor", "only the entries for which this account pays a reserve")
	flags.Var(pointerFlag("G...", query.ParseAccount, &f.search.Claimant), "claimant", "only the claimable balances that name this account")
	for _, name := range []string{"type", "account", "contract"} {
		_ = flags.SetAnnotation(name, repeatable, nil)
	}
	_ = cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(query.TypeNames(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *filterFlags) searches() bool {
	return f.search.Asset != nil || f.search.Pool != nil || f.search.Signer != nil || f.search.Sponsor != nil || f.search.Claimant != nil
}

// addAddresses takes each argument for an --account or a --contract.
func (f *filterFlags) addAddresses(args []string) error {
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

// filter returns the one filter that the flags and the arguments make, and refuses one that cannot match.
func (a *app) filter(f filterFlags, args []string) (filter store.Filter, err error) {
	if err := f.addAddresses(args); err != nil {
		return filter, err
	}
	filter = f.search
	switch addresses := len(f.accounts) + len(f.contracts); {
	case addresses > 1:
		return filter, usagef("give one account or one contract, not %d", addresses)
	case len(f.accounts) == 1:
		filter.Account = &f.accounts[0]
	case len(f.contracts) == 1:
		filter.Contract = &f.contracts[0]
	}
	filter.Types = f.types
	switch err := scan.Filter(filter).CheckTypes(); {
	case err == nil:
		return filter, nil
	case filter.Contract != nil && slices.Contains(f.types, xdr.LedgerEntryTypeContractCode):
		return filter, usagef("%v; expiring and export --format wasm find a contract's Wasm", err)
	default:
		return filter, usagef("%v", err)
	}
}
