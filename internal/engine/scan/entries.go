package scan

import (
	"bytes"
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// A Source is a snapshot or a transaction, as a filter needs to know it.
type Source struct {
	Open       func() State
	Indexes    index.Set // that its states can read
	Passphrase string
}

// Entries yields the XDR of the entries that a filter picks from live state. The bytes last until the next one.
func Entries(source Source, f Filter) iter.Seq2[xdr.LedgerEntryView, error] {
	return filtered(source, f, []kv.Space{kv.Live}, func(_ State, r Record) (xdr.LedgerEntryView, error) { return r.Value, nil })
}

// Items yields what convert makes of the entries that a filter picks from live state and from the hot archive.
func Items[T any](source Source, f Filter, convert func(Item) (T, error)) iter.Seq2[T, error] {
	return filtered(source, f, []kv.Space{kv.Live, kv.Archived}, func(state State, r Record) (none T, err error) {
		item, err := ItemOf(r, state.Get, state.Sequence())
		if err != nil {
			return none, err
		}
		return convert(item)
	})
}

func filtered[T any](source Source, f Filter, spaces []kv.Space, convert func(State, Record) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		parts, err := f.plan(source, spaces)
		if err != nil {
			failed[T](err)(yield)
			return
		}
		for _, p := range parts {
			var passed []byte // the entry just read, if it fails a check
			for value, err := range Each(p.opener(source), p.Range, func(state State, r Record) (none T, err error) {
				r, picked, err := p.pick(state, r)
				if passed = r.Value; !picked || err != nil {
					return none, err
				}
				passed = nil
				return convert(state, r)
			}) {
				if err == nil && passed != nil && f.Passed != nil {
					err = f.Passed(passed)
				}
				if (passed == nil || err != nil) && !yield(value, err) || err != nil {
					return
				}
			}
		}
	}
}

// pick returns the entry that a record of the part stands for, and whether it passes the checks.
func (p *part) pick(state State, r Record) (entry Record, picked bool, err error) {
	if p.through != nil {
		r = Record{Space: kv.Live, Key: r.Key[len(p.through.prefix):]}
		if r.Value, err = listedEntry(state, p.through.kind, r.Key); err != nil {
			return r, false, err
		}
	}
	for _, c := range p.checks {
		if holds, err := c.holds(r); !holds || err != nil {
			return r, false, err
		}
	}
	for _, search := range p.searches {
		if holds, err := search.holds(r); !holds || err != nil {
			return r, false, err
		}
	}
	return r, true, nil
}

// NodeRecords yields what convert makes of a copy of each of the node's own records whose key starts with prefix.
func NodeRecords[T any](open func() State, prefix []byte, convert func(key, value []byte) T) iter.Seq2[T, error] {
	r := Range{Spaces: []kv.Space{kv.Record}, Prefixes: [][]byte{bytes.Clone(prefix)}}
	return Each(open, r, func(_ State, record Record) (T, error) {
		return convert(append([]byte{}, record.Key...), append([]byte{}, record.Value...)), nil
	})
}
