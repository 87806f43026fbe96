package scan

// This file turns a filter into the ranges of keys that a scan reads.

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// A Filter is txn.Filter, which describes the fields and converts to it.
type Filter struct {
	Types    []xdr.LedgerEntryType
	Account  *xdr.AccountId
	Contract *xdr.ContractId
	After    *xdr.LedgerKey
	AfterRaw xdr.LedgerKeyView
	Asset    *xdr.Asset
	Pool     *xdr.PoolId
	Signer   *xdr.SignerKey
	Sponsor  *xdr.AccountId
	Claimant *xdr.AccountId
	Holders  []xdr.ScAddress
	Wasm     *xdr.Hash
	Passed   func(xdr.LedgerEntryView) error
}

// PossibleTypes returns the types of the entries that the filter may pick, in key order.
func (f Filter) PossibleTypes() (types []xdr.LedgerEntryType) {
	for t := range xdr.LedgerEntryType(ledgerkey.Types) {
		if f.canPick(t) {
			types = append(types, t)
		}
	}
	return types
}

func (f Filter) canPick(t xdr.LedgerEntryType) bool {
	switch {
	case len(f.Types) > 0 && !slices.Contains(f.Types, t),
		f.Account != nil && ledgerkey.AccountPrefix(t, xdr.Uint256{}) == nil,
		f.Pool != nil && t != xdr.LedgerEntryTypeTrustline,
		(f.Contract != nil || f.searchesContracts()) && t != xdr.LedgerEntryTypeContractData,
		f.Asset != nil && f.Asset.Type == xdr.AssetTypeAssetTypeNative && t == xdr.LedgerEntryTypeTrustline:
		return false
	}
	return !slices.ContainsFunc(f.conditionsOn(t), func(c condition) bool { return !c.kind.Covers(t) })
}

// CheckTypes refuses a filter that can pick nothing, or nothing of a type that it names. No rows would be a wrong answer.
func (f Filter) CheckTypes() error {
	wanted := f.Types
	var possible []string
	f.Types = nil
	for _, t := range f.PossibleTypes() {
		possible = append(possible, ledgerkey.TypeName(t))
	}
	if possible == nil {
		return fault.New(fault.ErrNoMatch, "no entry can match all of these filters; ask for each by itself")
	}
	for _, t := range wanted {
		if t < 0 || int(t) >= ledgerkey.Types {
			return fmt.Errorf("the filter names the unknown entry type %d", t)
		}
		if !f.canPick(t) {
			return fault.New(fault.ErrNoMatch, "the type %s cannot match anything: the other filters pick only %s", ledgerkey.TypeName(t), strings.Join(possible, ", "))
		}
	}
	return nil
}

// A condition picks the entries that an index files under a subject.
type condition struct {
	kind    index.Kind
	subject xdr.EncoderTo
	prefix  []byte // of their terms, once the subject is encoded
	shares  bool   // the subject is a pool, whose shares the index of assets leaves out
}

// conditionsOn returns the conditions that entries of a type must meet. Those that usually pick the fewest come first.
func (f Filter) conditionsOn(t xdr.LedgerEntryType) (conditions []condition) {
	if f.Signer != nil {
		conditions = append(conditions, condition{kind: index.Signers, subject: f.Signer})
	}
	if f.Claimant != nil {
		conditions = append(conditions, condition{kind: index.Claimants, subject: f.Claimant})
	}
	if f.Sponsor != nil {
		conditions = append(conditions, condition{kind: index.Sponsors, subject: f.Sponsor})
	}
	if f.Pool != nil {
		shares := &xdr.TrustLineAsset{Type: xdr.AssetTypeAssetTypePoolShare, LiquidityPoolId: f.Pool}
		conditions = append(conditions, condition{kind: index.Assets, subject: shares, shares: true})
	}
	// Every account holds lumens, and the balances in an asset's contract are a range of keys.
	if f.Asset != nil && t != xdr.LedgerEntryTypeContractData && (t != xdr.LedgerEntryTypeAccount || f.Asset.Type != xdr.AssetTypeAssetTypeNative) {
		conditions = append(conditions, condition{kind: index.Assets, subject: f.Asset})
	}
	return conditions
}

func (c condition) holds(r Record) (bool, error) {
	if c.shares {
		asset, err := rawxdr.TypeOf[xdr.LedgerEntry]().At(r.Value).Field("Data", "TrustLine", "Asset").Raw()
		return bytes.Equal(c.kind.Prefix(asset), c.prefix), err
	}
	terms, err := c.kind.Terms(kv.Live, r.Key, r.Value)
	return slices.ContainsFunc(terms, func(term []byte) bool { return bytes.HasPrefix(term, c.prefix) }), err
}

// A part is one range of a scan: of entries, or of an index's terms.
type part struct {
	Range
	through  *condition       // unless nil, the range holds this condition's terms
	checks   []condition      // what each entry must still be tested for
	searches []contractSearch // likewise, but the first also says which keys need reading
}

// plan returns the parts that hold what the filter picks, in key order.
func (f Filter) plan(source Source, spaces []kv.Space) (parts []part, err error) {
	from, err := f.check()
	if err != nil {
		return nil, err
	}
	for _, t := range f.PossibleTypes() {
		prefix, err := f.prefix(t, source)
		if err != nil {
			return nil, err
		}
		if prefix == nil {
			continue
		}
		p := part{Range: Range{Spaces: spaces, Prefixes: [][]byte{prefix}, From: from}, checks: f.conditionsOn(t)}
		if err := p.useIndex(source.Indexes); err != nil {
			return nil, err
		}
		if p.searches, err = f.contractSearches(source); err != nil {
			return nil, err
		}
		// Each part opens a state of its own, so plain ranges share one.
		if last := len(parts) - 1; last >= 0 && p.isPlain() && parts[last].isPlain() {
			parts[last].Prefixes = append(parts[last].Prefixes, prefix)
		} else {
			parts = append(parts, p)
		}
	}
	return parts, nil
}

func (p *part) isPlain() bool { return p.through == nil && len(p.checks)+len(p.searches) == 0 }

// useIndex encodes the part's conditions, and reads through the first of them that has its index.
func (p *part) useIndex(indexes index.Set) error {
	for i, c := range p.checks {
		subject, err := rawxdr.Append(nil, c.subject)
		if err != nil {
			return fmt.Errorf("the filter on %s is malformed: %w", c.kind, err)
		}
		p.checks[i].prefix = c.kind.Prefix(subject)
	}
	if i := slices.IndexFunc(p.checks, func(c condition) bool { return indexes.Has(c.kind) && !c.shares }); i >= 0 {
		c := p.checks[i]
		p.through, p.checks = &c, slices.Delete(p.checks, i, i+1)
		p.Range = Range{Spaces: []kv.Space{kv.Index}, Prefixes: [][]byte{slices.Concat(c.prefix, p.Prefixes[0])}, From: slices.Concat(c.prefix, p.From)}
	}
	return nil
}

// check refuses a malformed filter, and returns the least key that it may pick.
func (f Filter) check() (from []byte, err error) {
	if f.Account != nil && (f.Contract != nil || f.Account.Ed25519 == nil) {
		return nil, errors.New("a filter takes one well-formed account or one contract, not both")
	}
	if err := f.CheckTypes(); err != nil {
		return nil, err
	}
	var after []byte
	switch {
	case f.After != nil && f.AfterRaw != nil:
		return nil, errors.New("a filter takes After or AfterRaw, not both")
	case f.After != nil:
		after, _, err = ledgerkey.Encode(*f.After)
	case f.AfterRaw != nil:
		after, err = ledgerkey.OfView(f.AfterRaw)
	default:
		return nil, nil
	}
	return kv.JustAfter(nil, after), err
}

// prefix starts the keys that the filter picks, of a type that it can pick. It is nil if there are none.
func (f Filter) prefix(t xdr.LedgerEntryType, source Source) ([]byte, error) {
	switch {
	case f.Account != nil:
		return ledgerkey.AccountPrefix(t, *f.Account.Ed25519), nil
	case f.Asset != nil && t == xdr.LedgerEntryTypeContractData:
		return f.balancesPrefix(source)
	case f.Contract != nil:
		return ledgerkey.ContractPrefix(*f.Contract), nil
	case f.searchesContracts():
		return ledgerkey.ContractsPrefix(), nil
	default:
		return ledgerkey.TypePrefix(t), nil
	}
}

// ErrNoPassphrase means that a store cannot tell an asset's contract, whose ID depends on the network.
var ErrNoPassphrase = errors.New("the store was imported without its network's passphrase, so it cannot find the balances in an asset's contract")

func (f Filter) balancesPrefix(source Source) ([]byte, error) {
	if _, err := rawxdr.Append(nil, f.Asset); err != nil {
		return nil, fmt.Errorf("the filter's asset is malformed: %w", err)
	}
	if source.Passphrase == "" {
		contractData := [][]byte{ledgerkey.TypePrefix(xdr.LedgerEntryTypeContractData)}
		return nil, eachLive(source.Open, contractData, nil, func(Record) error { return ErrNoPassphrase })
	}
	contract, err := f.Asset.ContractID(source.Passphrase)
	if err != nil {
		return nil, err
	}
	if f.Contract != nil && *f.Contract != contract {
		return nil, fault.New(fault.ErrNoMatch, "no entry can match: an asset's balances are in its own contract, %s, and the filter names another",
			strkey.MustEncode(strkey.VersionByteContract, contract[:]))
	}
	return ledgerkey.BalancesPrefix(contract), nil
}

// Picked is what a filter picks, for a reader that finds the entries by other means than a scan.
type Picked struct {
	// Prefixes start every key that may be picked, in order. From is the least such key.
	Prefixes [][]byte
	From     []byte
	parts    map[xdr.LedgerEntryType]part
}

// Pick returns what the filter picks. It reads through none of the source's indexes.
func (f Filter) Pick(source Source) (picked Picked, err error) {
	source.Indexes, picked.parts = 0, map[xdr.LedgerEntryType]part{}
	parts, err := f.plan(source, nil)
	for _, p := range parts {
		picked.Prefixes, picked.From = append(picked.Prefixes, p.Prefixes...), p.From
		picked.parts[ledgerkey.Type(p.Prefixes[0])] = p
	}
	return picked, err
}

// Has reports whether the filter picks an entry whose key starts with one of the prefixes.
func (p Picked) Has(key, entry []byte) (bool, error) {
	_, picked, err := new(p.parts[ledgerkey.Type(key)]).pick(nil, Record{Key: key, Value: entry})
	return picked, err
}
