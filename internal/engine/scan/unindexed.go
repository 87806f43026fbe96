package scan

import (
	"bytes"
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/lowest"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// termsPerPass bounds the memory of a termSearch to a few megabytes.
const termsPerPass = 1 << 15

// A termSearch finds a range of an index's terms in a state that lacks the index, by reading the entries.
type termSearch struct {
	kind      index.Kind
	sources   [][]byte // prefixes of the entries to read
	from, end []byte
	passed    func(xdr.LedgerEntryView) error // unless nil, hears of each entry
}

// searched yields what convert makes of the terms, in order. Each batch takes one pass over the entries, and is convert's.
func searched[T any](open func() State, s termSearch, convert func(batch [][]byte) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for rest := s; ; {
			var values []T
			terms, err := rest.lowest(open)
			if len(terms) > 0 {
				values, err = convert(terms)
			}
			if err != nil {
				failed[T](err)(yield)
				return
			}
			for _, value := range values {
				if !yield(value, nil) {
					return
				}
			}
			if len(terms) < termsPerPass {
				return
			}
			rest.from = kv.JustAfter(nil, terms[len(terms)-1])
		}
	}
}

func (s termSearch) lowest(open func() State) ([][]byte, error) {
	found := lowest.New(termsPerPass, bytes.Compare)
	err := eachLive(open, s.sources, s.passed, func(r Record) error {
		terms, err := s.kind.Terms(kv.Live, r.Key, r.Value)
		for _, term := range terms {
			if bytes.Compare(s.from, term) <= 0 && bytes.Compare(term, s.end) < 0 {
				found.Add(term)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return found.Sorted(), nil
}

// eachLive visits the entries of live state under some prefixes, and shows each to passed unless that is nil.
func eachLive(open func() State, prefixes [][]byte, passed func(xdr.LedgerEntryView) error, visit func(Record) error) error {
	asIs := func(_ State, r Record) (Record, error) { return r, nil }
	for r, err := range Each(open, Range{Spaces: []kv.Space{kv.Live}, Prefixes: prefixes}, asIs) {
		if err == nil && passed != nil {
			err = passed(r.Value)
		}
		if err == nil {
			err = visit(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
