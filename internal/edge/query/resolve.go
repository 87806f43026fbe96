package query

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
	"github.com/ledgerstore/ledgerstore/store"
)

// If a name could mean more keys than this, or longer ones, its contract is scanned instead of looking each key up.
const (
	maxGuesses   = 5000
	maxGuessSize = 1 << 10
)

// Resolve returns the keys that names mean at the source's ledger, in their order. A name that matches no entry gives
// its likeliest key, and a storage key that exists in both durabilities gives both. A name that matches different
// storage keys, or only a key in instance storage, is ErrInvalid.
func Resolve(ctx context.Context, source Source, names []Name) (keys []xdr.LedgerKeyView, err error) {
	found, err := existing(ctx, source, names)
	if err != nil {
		return nil, err
	}
	second := make([]Name, len(names))
	for i, name := range names {
		if len(found[i]) == 0 {
			second[i] = name.secondReading()
		}
	}
	foundLater, err := existing(ctx, source, second)
	if err != nil {
		return nil, err
	}
	instances := map[string]store.RawItem{}
	for i, name := range names {
		meant := slices.Concat(found[i], foundLater[i])
		switch {
		case len(meant) == 0:
			meant, err = []xdr.LedgerKeyView{name.likeliest()}, name.checkNotInInstance(ctx, source, instances)
		case len(foundLater[i]) > 0 && name.rivals != nil && !slices.ContainsFunc(name.otherwise, func(key xdr.LedgerKeyView) bool { return bytes.Equal(key, meant[0]) }):
			err = invalid("%s is an account and a hash that is not a pool's; give one name at a time", quote(name.text))
		default:
			err = name.checkUnambiguous(meant)
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, meant...)
	}
	return keys, nil
}

func (n Name) likeliest() xdr.LedgerKeyView {
	if len(n.keys) > 0 {
		return n.keys[0]
	}
	return n.storage.likeliest()
}

func (n Name) secondReading() Name {
	second := Name{keys: slices.Concat(n.otherwise, n.rivals)}
	if n.storage != nil {
		second.storage = n.storage.otherwise
	}
	return second
}

// isCertain reports whether a name was given, and means one key whatever the ledger holds.
func (n Name) isCertain() bool {
	return n.text != "" && n.storage == nil && len(n.keys)+len(n.otherwise)+len(n.rivals) == 1
}

// existing returns, for each name, those of its keys that the ledger has. It does not look up a name that is certain.
func existing(ctx context.Context, source Source, names []Name) (found [][]xdr.LedgerKeyView, err error) {
	for len(found) < len(names) {
		// Several names share one look-up, since each may be a request to a server.
		first := len(found)
		var asked []xdr.LedgerKeyView
		for len(found) < len(names) && len(asked) < MaxRows {
			var guesses []xdr.LedgerKeyView
			if name := names[len(found)]; !name.isCertain() {
				if guesses, err = name.guesses(ctx, source); err != nil {
					return nil, err
				}
			}
			found, asked = append(found, guesses), append(asked, guesses...)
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
		for i := first; i < len(found); i++ {
			// Copying frees the array that held thousands of guesses.
			found[i] = append([]xdr.LedgerKeyView(nil), slices.DeleteFunc(found[i], func(key xdr.LedgerKeyView) bool { return absent[string(key)] })...)
		}
	}
	return found, nil
}

// checkNotInInstance refuses a storage key that its contract keeps in the instance, unless it names a durability.
func (n Name) checkNotInInstance(ctx context.Context, source Source, instances map[string]store.RawItem) (err error) {
	p := n.storage
	if p == nil || len(p.parts[len(p.parts)-1]) == 1 {
		return nil
	}
	instance, known := instances[string(p.owner)]
	if !known {
		if instance, err = lookup(ctx, source, persistentKey(p.owner, tagged(xdr.ScValTypeScvLedgerKeyContractInstance))); err != nil {
			return err
		}
		instances[string(p.owner)] = instance
	}
	for storage := range storedValue(instance).Field("Instance", "Storage").Items() {
		for pair := range storage.Items() {
			raw, _ := pair.Field("Key").Raw() // the entry is valid XDR
			if key := persistentKey(p.owner, raw); p.matches(key) || p.otherwise != nil && p.otherwise.matches(key) {
				var d describer
				return invalid("%s has no entry of its own: it is in the contract's instance storage; to see that, get %s",
					quote(n.text), d.text(addressType.At(p.owner)))
			}
		}
	}
	return nil
}

// guesses returns keys that the name could mean, among which are all of those that exist.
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
	keys := slices.Clone(n.keys)
	for row, err := range Rows(ctx, source, Query{Filter: filter}) {
		if err != nil {
			return nil, err
		}
		if n.storage.matches(row.Key) {
			keys = append(keys, row.Key)
		}
	}
	return keys, nil
}

// checkUnambiguous refuses a name that matches storage keys of different types, and lists their typed forms.
func (n Name) checkUnambiguous(found []xdr.LedgerKeyView) error {
	const maxListed = 12
	var typed []string
	for _, key := range found {
		if text, err := xdrjson.Text(keyType.At(key).Field("ContractData", "Key")); err == nil {
			typed = append(typed, text)
		}
	}
	if typed = slices.Compact(typed); len(typed) < 2 {
		return nil
	}
	return invalid("%s matches %d storage keys of different types; give the typed form of the one that you mean:\n  %s",
		quote(n.text), len(typed), strings.Join(typed[:min(len(typed), maxListed)], "\n  "))
}
