package scan

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// A Filter is txn.Filter, which describes the fields and converts to it.
type Filter struct {
	Types    []xdr.LedgerEntryType
	Account  *xdr.AccountId
	Contract *xdr.ContractId
	After    *xdr.LedgerKey
}

// Entries yields the XDR of the entries that a filter picks from live state. The bytes last until the next one.
func Entries(open func() State, f Filter) iter.Seq2[xdr.LedgerEntryView, error] {
	return filtered(open, f, []kv.Space{kv.Live}, func(_ State, r Record) (xdr.LedgerEntryView, error) { return r.Value, nil })
}

// Items yields what convert makes of the entries that a filter picks from live state and from the hot archive.
func Items[T any](open func() State, f Filter, convert func(Item) (T, error)) iter.Seq2[T, error] {
	return filtered(open, f, []kv.Space{kv.Live, kv.Archived}, func(state State, r Record) (none T, err error) {
		item, err := ItemOf(r, state.Get, state.Sequence())
		if err != nil {
			return none, err
		}
		return convert(item)
	})
}

func filtered[T any](open func() State, f Filter, spaces []kv.Space, convert func(State, Record) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		r, err := f.rangeIn(spaces)
		if err != nil {
			var none T
			yield(none, err)
			return
		}
		Each(open, r, convert)(yield)
	}
}

func (f Filter) rangeIn(spaces []kv.Space) (Range, error) {
	if f.Account != nil && (f.Contract != nil || f.Account.Ed25519 == nil) {
		return Range{}, errors.New("a filter takes one well-formed account or one contract, not both")
	}
	for _, t := range f.Types {
		if t < 0 || int(t) >= ledgerkey.Types {
			return Range{}, fmt.Errorf("the filter names the unknown entry type %d", t)
		}
	}
	r := Range{Spaces: spaces}
	for t := range xdr.LedgerEntryType(ledgerkey.Types) {
		if prefix := f.prefix(t); prefix != nil {
			r.Prefixes = append(r.Prefixes, prefix)
		}
	}
	if f.After != nil {
		after, _, err := ledgerkey.Encode(*f.After)
		if err != nil {
			return Range{}, err
		}
		r.From = kv.JustAfter(nil, after)
	}
	return r, nil
}

// prefix starts the keys of one type that the filter picks, and is nil if it picks none.
func (f Filter) prefix(t xdr.LedgerEntryType) []byte {
	switch {
	case len(f.Types) > 0 && !slices.Contains(f.Types, t):
		return nil
	case f.Account != nil:
		return ledgerkey.AccountPrefix(t, *f.Account.Ed25519)
	case f.Contract == nil:
		return ledgerkey.TypePrefix(t)
	case t == xdr.LedgerEntryTypeContractData:
		return ledgerkey.ContractPrefix(*f.Contract)
	default:
		return nil
	}
}
