package query

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// If a name could mean more keys than this, or longer ones, its contract is scanned instead of looking each key up.
const (
	maxGuesses   = 5000
	maxGuessSize = 1 << 10
)

// Resolve returns the keys that names mean at the source's ledger, in their order. A name that matches no entry gives
// its likeliest key, and a storage key that exists in both durabilities gives both. A name that matches different
// storage keys is ErrInvalid.
func Resolve(ctx context.Context, source Source, names []Name) (keys []xdr.LedgerKeyView, err error) {
	for len(names) > 0 {
		// Several names share one look-up, since each may be a request to a server.
		var guesses [][]xdr.LedgerKeyView
		var asked []xdr.LedgerKeyView
		for len(guesses) < len(names) && len(asked) < MaxRows {
			next, err := names[len(guesses)].guesses(ctx, source)
			if err != nil {
				return nil, err
			}
			if guesses = append(guesses, next); len(next) > 1 {
				asked = append(asked, next...)
			}
		}
		absent := map[string]bool{}
		for page, err := range Lookups(ctx, source, asked) {
			if err != nil {
				return nil, err
			}
			for _, row := range page.Rows {
				absent[string(row.Key)] = row.Entry == nil
			}
		}
		for i, guessed := range guesses {
			likeliest := guessed[0]
			found := slices.DeleteFunc(guessed, func(key xdr.LedgerKeyView) bool { return absent[string(key)] })
			if len(found) == 0 {
				found = append(found, likeliest)
			}
			if err := names[i].checkUnambiguous(found); err != nil {
				return nil, err
			}
			keys = append(keys, found...)
		}
		names = names[len(guesses):]
	}
	return keys, nil
}

// guesses returns at least one key that the name could mean, and all of those that exist.
func (n Name) guesses(ctx context.Context, source Source) ([]xdr.LedgerKeyView, error) {
	switch {
	case n.storage == nil:
		return slices.Clone(n.keys), nil
	case n.storage.count() <= maxGuesses && len(n.storage.likeliest()) <= maxGuessSize:
		return slices.Concat(n.keys, n.storage.keys()), nil
	}
	filter := store.Filter{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData}}
	if id, err := addressType.At(n.storage.owner).Field("ContractId").Bytes(); err == nil {
		filter.Contract = new(xdr.ContractId(id))
	}
	var keys []xdr.LedgerKeyView
	for row, err := range rowsOf(ctx, source, Listing{Filter: filter}) {
		if err != nil {
			return nil, err
		}
		if n.storage.matches(row.Key) {
			keys = append(keys, row.Key)
		}
	}
	if keys == nil {
		keys = append(keys, n.storage.likeliest())
	}
	return keys, nil
}

// checkUnambiguous refuses a name that matches storage keys of different types, and lists their typed forms.
func (n Name) checkUnambiguous(found []xdr.LedgerKeyView) error {
	const maxListed = 12
	var d describer
	var values []rawxdr.Value
	var last []byte
	for _, key := range found {
		value := keyType.At(key).Field("ContractData", "Key")
		if raw, err := value.Raw(); err == nil && !bytes.Equal(raw, last) {
			values, last = append(values, value), raw
		}
	}
	if len(values) < 2 {
		return nil
	}
	var typed []string
	for _, value := range values[:min(len(values), maxListed)] {
		typed = append(typed, d.text(value))
	}
	return invalid("%s matches %d storage keys of different types; give the typed form of the one that you mean:\n  %s",
		quote(n.text), len(values), strings.Join(typed, "\n  "))
}
