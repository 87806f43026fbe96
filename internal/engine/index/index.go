// Package index defines the indexes. Each is one pure function from an entry to its terms.
//
// A term is a key of kv.Index with no value: the index's tag, a subject such as an asset, and the entry's ordered key.
// So the terms of one subject list its entries in key order. Committing, building, verifying and reading without the
// index all call Kind.Terms, which is why they agree. Terms are part of the store's format.
package index

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// A Kind is one of the indexes.
type Kind uint8

// The indexes.
const (
	Offers Kind = iota
	Assets
	Signers
	Sponsors
	Claimants
	Expiry
	Balances
	Code
)

const (
	account   = xdr.LedgerEntryTypeAccount
	trustLine = xdr.LedgerEntryTypeTrustline
	offer     = xdr.LedgerEntryTypeOffer
	data      = xdr.LedgerEntryTypeData
	claimable = xdr.LedgerEntryTypeClaimableBalance
	pool      = xdr.LedgerEntryTypeLiquidityPool
	storage   = xdr.LedgerEntryTypeContractData
	code      = xdr.LedgerEntryTypeContractCode
	ttl       = xdr.LedgerEntryTypeTtl
)

var definitions = [...]struct {
	name     string
	tag      byte
	types    []xdr.LedgerEntryType // that can have terms, in key order
	subjects func(*reading)
}{
	Offers:    {"offers", 'o', []xdr.LedgerEntryType{offer}, (*reading).placeInBook},
	Assets:    {"assets", 'a', []xdr.LedgerEntryType{trustLine, claimable, pool}, (*reading).assets},
	Signers:   {"signers", 'g', []xdr.LedgerEntryType{account}, (*reading).signers},
	Sponsors:  {"sponsors", 's', []xdr.LedgerEntryType{account, trustLine, offer, data, claimable}, (*reading).sponsors},
	Claimants: {"claimants", 'c', []xdr.LedgerEntryType{claimable}, (*reading).claimants},
	Expiry:    {"expiry", 'e', []xdr.LedgerEntryType{storage, code, ttl}, (*reading).expiry},
	Balances:  {"balances", 'b', []xdr.LedgerEntryType{storage}, (*reading).holder},
	Code:      {"code", 'w', []xdr.LedgerEntryType{storage}, (*reading).executable},
}

// Names returns the name of each index, in the order of the kinds.
func Names() (names []string) {
	for _, d := range definitions {
		names = append(names, d.name)
	}
	return names
}

// Parse returns the index of a name.
func Parse(name string) (Kind, error) {
	if i := slices.Index(Names(), name); i >= 0 {
		return Kind(i), nil
	}
	return 0, fmt.Errorf("there is no index %.40q; the indexes are %s", name, strings.Join(Names(), ", "))
}

func (k Kind) String() string { return definitions[k].name }

// Covers reports whether entries of a type can have terms.
func (k Kind) Covers(t xdr.LedgerEntryType) bool { return slices.Contains(definitions[k].types, t) }

// Spaces returns where the entries are that can have terms. An index that also covers the hot archive starts each
// subject with the entry's space.
func (k Kind) Spaces() []kv.Space {
	if k == Balances || k == Code {
		return bothSpaces
	}
	return bothSpaces[:1]
}

var bothSpaces = []kv.Space{kv.Live, kv.Archived}

// Sources returns the prefixes of the ordered keys that can have terms, in key order.
func (k Kind) Sources() (prefixes [][]byte) {
	for _, t := range definitions[k].types {
		prefixes = append(prefixes, ledgerkey.TypePrefix(t))
	}
	return prefixes
}

// Prefix returns the bytes that start the terms of a subject, or with no parts every key of the index.
func (k Kind) Prefix(parts ...[]byte) []byte {
	return slices.Concat(append([][]byte{{definitions[k].tag}}, parts...)...)
}

// Terms returns the terms of an entry, given with its ordered key, in order and each once. A nil entry has none.
func (k Kind) Terms(space kv.Space, key, entry []byte) ([][]byte, error) {
	if entry == nil || !slices.Contains(k.Spaces(), space) || !k.Covers(ledgerkey.Type(key)) {
		return nil, nil
	}
	r := reading{tag: definitions[k].tag, space: space, key: key, entry: entry}
	if definitions[k].subjects(&r); r.err != nil {
		return nil, fmt.Errorf("indexing %s: %w", ledgerkey.Describe(key), r.err)
	}
	return kv.SortedSet(r.terms), nil
}

// A Set is a set of indexes. The zero value is empty.
type Set uint8

// With returns the set with one more index.
func (s Set) With(k Kind) Set { return s | 1<<k }

// Has reports whether the set holds an index.
func (s Set) Has(k Kind) bool { return s&(1<<k) != 0 }

// All yields the set's indexes.
func (s Set) All() iter.Seq[Kind] {
	return func(yield func(Kind) bool) {
		for k := range Kind(len(definitions)) {
			if s.Has(k) && !yield(k) {
				return
			}
		}
	}
}

// Covers reports whether a key of the database can have terms in any of the indexes.
func (s Set) Covers(space kv.Space, key []byte) bool {
	for k := range s.All() {
		if slices.Contains(k.Spaces(), space) && k.Covers(ledgerkey.Type(key)) {
			return true
		}
	}
	return false
}

// Diff visits each term that comes or goes when an entry changes from before to after. Either may be nil.
func (s Set) Diff(space kv.Space, key, before, after []byte, visit func(term []byte, comes bool) error) error {
	if s == 0 || onlyAmountsDiffer(key, before, after) {
		return nil
	}
	for k := range s.All() {
		had, err := k.Terms(space, key, before)
		if err != nil {
			return err
		}
		has, err := k.Terms(space, key, after)
		if err == nil {
			err = eachMissing(had, has, false, visit)
		}
		if err == nil {
			err = eachMissing(has, had, true, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func eachMissing(terms, from [][]byte, comes bool, visit func([]byte, bool) error) error {
	for _, term := range terms {
		if _, found := slices.BinarySearchFunc(from, term, bytes.Compare); !found {
			if err := visit(term, comes); err != nil {
				return err
			}
		}
	}
	return nil
}

// Write adds to writes the terms that come and go when an entry changes. UpdateBestOffers must follow before they commit.
func (s Set) Write(writes *kv.Writes, space kv.Space, key, before, after []byte) error {
	return s.Diff(space, key, before, after, func(term []byte, comes bool) error {
		if comes {
			writes.Set(kv.Index, term, nil)
		} else {
			writes.Delete(kv.Index, term)
		}
		return nil
	})
}
