package query

import (
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/store"
)

// PossibleTypes returns the types of the entries that a filter can pick, in key order.
func PossibleTypes(filter store.Filter) (types []xdr.LedgerEntryType) {
	for t := range xdr.LedgerEntryType(ledgerkey.Types) {
		switch {
		case len(filter.Types) > 0 && !slices.Contains(filter.Types, t):
		case filter.Account != nil && ledgerkey.AccountPrefix(t, xdr.Uint256{}) == nil:
		case filter.Contract != nil && t != xdr.LedgerEntryTypeContractData:
		default:
			types = append(types, t)
		}
	}
	return types
}
