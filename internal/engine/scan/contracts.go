package scan

// This file finds the entries that many contracts keep under the same storage key: balances and instances.

import (
	"bytes"
	"errors"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// A contractSearch has two ways to its candidates: an index's subjects, or their names in each contract, in order.
type contractSearch struct {
	kind            index.Kind
	subjects, names [][]byte
	holds           func(Record) (bool, error)
}

func (f Filter) searchesContracts() bool { return len(f.Holders) > 0 || f.Wasm != nil }

func (f Filter) contractSearches(source Source) (searches []contractSearch, err error) {
	if f.Wasm != nil {
		searches = append(searches, contractSearch{
			kind: index.Code, subjects: [][]byte{index.RunsWasm(*f.Wasm), index.ByReference}, names: [][]byte{ledgerkey.InstanceName},
			holds: func(r Record) (bool, error) {
				hash, err := wasmOf(source, r)
				return bytes.Equal(hash, f.Wasm[:]), err
			},
		})
	}
	if len(f.Holders) == 0 {
		return searches, nil
	}
	balances := contractSearch{kind: index.Balances}
	for _, address := range f.Holders {
		holder := ledgerkey.Holder(address)
		if holder == nil {
			return nil, errors.New("a filter's holder must be the address of an account or a contract")
		}
		balances.subjects = append(balances.subjects, holder)
	}
	slices.SortFunc(balances.subjects, bytes.Compare)
	for _, holder := range balances.subjects {
		balances.names = append(balances.names, ledgerkey.BalanceName(holder))
	}
	balances.holds = func(r Record) (bool, error) {
		_, found := slices.BinarySearchFunc(balances.subjects, ledgerkey.HolderOf(r.Key), bytes.Compare)
		return found, nil
	}
	return append(searches, balances), nil
}

// wasmOf returns the hash of the Wasm that an instance runs, or nil.
func wasmOf(source Source, r Record) ([]byte, error) {
	if !ledgerkey.IsInstance(r.Key) {
		return nil, nil
	}
	hash, reference := rawxdr.Executable(r.Value)
	if reference == nil {
		return hash, nil
	}
	key, err := ledgerkey.OfView(reference)
	if err != nil {
		return nil, err
	}
	named := Range{Spaces: index.Code.Spaces(), Prefixes: [][]byte{key}}
	for hash, err := range Each(source.Open, named, func(_ State, r Record) ([]byte, error) { return bytes.Clone(rawxdr.ReferredWasm(r.Value)), nil }) {
		return hash, err
	}
	return nil, nil
}

// opener returns what opens the part's state. For a search of the contracts, that hides most other entries.
func (p *part) opener(source Source) func() State {
	switch {
	case len(p.searches) == 0:
		return source.Open
	case source.Indexes.Has(p.searches[0].kind):
		return func() State { return &listedState{State: source.Open(), contractSearch: p.searches[0]} }
	default:
		return func() State { return skippingState{source.Open(), p.searches[0].names} }
	}
}

// A skippingState jumps to the next of some names in a contract, or else to the next contract. It shows the key on
// which a jump lands, so that a long search can be watched and stopped.
type skippingState struct {
	State
	names [][]byte
}

func (s skippingState) First(from, end []byte) (key, value []byte, err error) {
	if size := 1 + ledgerkey.ContractPrefixSize; len(from) >= size {
		contract, name := from[:size], from[size:]
		switch next, _ := slices.BinarySearchFunc(s.names, name, bytes.Compare); {
		case next > 0 && bytes.HasPrefix(name, s.names[next-1]):
		case next < len(s.names):
			from = slices.Concat(contract, s.names[next])
		default:
			from = kv.PrefixEnd(contract)
		}
	}
	if bytes.Compare(from, end) >= 0 {
		return nil, nil, nil
	}
	return s.State.First(from, end)
}

// A listedState shows only the entries that an index lists under some subjects. It serves one scan of one range.
type listedState struct {
	State
	contractSearch
	// heads has, by space, the next key of each subject that has any left.
	heads map[kv.Space][]head
}

type head struct{ prefix, key []byte }

func (s *listedState) First(from, end []byte) (key, value []byte, err error) {
	space := kv.Space(from[0])
	heads, begun := s.heads[space]
	for i := 0; !begun && i < len(s.subjects); i++ {
		heads = append(heads, head{prefix: kv.Index.Key(s.kind.Prefix(from[:1], s.subjects[i]))})
	}
	for i, h := range heads {
		if bytes.Compare(h.key, from) < 0 {
			term, _, err := s.State.First(slices.Concat(h.prefix, from[1:]), slices.Concat(h.prefix, end[1:]))
			if heads[i].key = nil; err != nil {
				return nil, nil, err
			} else if term != nil {
				heads[i].key = space.Key(term[len(h.prefix):])
			}
		}
	}
	if s.heads == nil {
		s.heads = map[kv.Space][]head{}
	}
	heads = slices.DeleteFunc(heads, func(h head) bool { return h.key == nil })
	if s.heads[space] = heads; len(heads) == 0 {
		return nil, nil, nil
	}
	listed := slices.MinFunc(heads, func(a, b head) int { return bytes.Compare(a.key, b.key) }).key
	if key, value, err = s.State.First(listed, kv.JustAfter(nil, listed)); key == nil && err == nil {
		err = fault.New(fault.ErrPebbleDamaged, "the index %s is damaged: it lists %s, which does not exist", s.kind, ledgerkey.Describe(listed[1:]))
	}
	return key, value, err
}
