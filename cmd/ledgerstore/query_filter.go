package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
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
	flags.Var(pointerFlag("CODE:ISSUER", query.ParseAsset, &f.search.Asset),
		"asset", "only what holds this asset: trust lines, claimable balances, pools and balances in its contract")
	flags.Var(pointerFlag("G...", query.ParseSigner, &f.search.Signer), "signer", "only the accounts for which this key can sign")
	flags.Var(pointerFlag("G...", query.ParseAccount, &f.search.Sponsor), "sponsor", "only the entries for which this account pays a reserve")
	flags.Var(pointerFlag("G...", query.ParseAccount, &f.search.Claimant), "claimant", "only the claimable balances that name this account")
	for _, name := range []string{"type", "account", "contract"} {
		_ = flags.SetAnnotation(name, repeatable, nil)
	}
	_ = cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(query.TypeNames(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *filterFlags) searches() bool {
	return f.search.Asset != nil || f.search.Signer != nil || f.search.Sponsor != nil || f.search.Claimant != nil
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

// filter returns the one filter that the flags and the arguments make, and warns of the types that it cannot match.
func (a *app) filter(f filterFlags, args []string) (filter store.Filter, err error) {
	if err := f.addAddresses(args); err != nil {
		return filter, err
	}
	filter = f.search
	var holds string
	switch addresses := len(f.accounts) + len(f.contracts); {
	case addresses > 1:
		return filter, usagef("give one account or one contract, not %d", addresses)
	case len(f.accounts) == 1:
		filter.Account, holds = &f.accounts[0], "an account has only entries of the types account, trustline, offer and data"
	case len(f.contracts) == 1:
		filter.Contract, holds = &f.contracts[0], "a contract has only contract_data; expiring and export --format wasm find its Wasm"
	}
	possible := query.PossibleTypes(filter)
	if filter.Types = f.types; len(possible) == 0 {
		a.log.Warn("no entry can match all of these filters; give them to separate commands")
		return filter, nil
	}
	if f.searches() {
		var names []string
		for _, t := range possible {
			names = append(names, ledgerkey.TypeName(t))
		}
		holds = "the other filters pick only " + strings.Join(names, ", ")
	}
	for _, t := range f.types {
		if !slices.Contains(possible, t) {
			a.log.Warn(fmt.Sprintf("--type %s cannot match anything: %s", ledgerkey.TypeName(t), holds))
		}
	}
	return filter, nil
}
