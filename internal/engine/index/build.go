package index

import (
	"bytes"
	"context"
	"hash/maphash"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// A Record is the manifest's record of one index. Each commit keeps the index current, even while it is being built.
type Record struct {
	Name string `json:"name"`
	// Next is the ordered key at which building goes on. It is empty once the index is whole.
	Next []byte `json:"next,omitempty"`
}

// Records are a store's indexes. They are replaced, never changed in place.
type Records []Record

// Kept returns the indexes that a commit must write.
func (r Records) Kept() Set { return r.set(func(Record) bool { return true }) }

// Whole returns the indexes that can be read.
func (r Records) Whole() Set { return r.set(func(record Record) bool { return len(record.Next) == 0 }) }

func (r Records) set(wants func(Record) bool) (s Set) {
	for _, record := range r {
		for k := range Kind(len(definitions)) {
			if record.Name == k.String() && wants(record) {
				s = s.With(k)
			}
		}
	}
	return s
}

// Next returns the key at which building an index goes on, or nil if it is whole. One that is absent starts at the first key.
func (r Records) Next(k Kind) []byte {
	if i := slices.IndexFunc(r, func(record Record) bool { return record.Name == k.String() }); i >= 0 {
		return r[i].Next
	}
	return k.Sources()[0]
}

// Without returns the records of the other indexes.
func (r Records) Without(k Kind) Records {
	return slices.DeleteFunc(slices.Clone(r), func(record Record) bool { return record.Name == k.String() })
}

// With returns the records with an index that is built up to next.
func (r Records) With(k Kind, next []byte) Records {
	return append(r.Without(k), Record{Name: k.String(), Next: next})
}

// eachSource visits the entries that can have terms, from a key on, until visit returns false. The spaces are read side
// by side, so that one key says how far a build has come.
func (k Kind) eachSource(view *kv.View, from []byte, visit func(space kv.Space, key, entry []byte) (bool, error)) error {
	entries := view.NewSeeker()
	defer entries.Close()
	for _, prefix := range k.Sources() {
		var places, ends [][]byte
		for _, space := range k.Spaces() {
			places, ends = append(places, space.Key(slices.MaxFunc([][]byte{from, prefix}, bytes.Compare))), append(ends, kv.PrefixEnd(space.Key(prefix)))
		}
		for {
			var first int
			var key, entry []byte
			for i := range places {
				next, value, err := entries.First(places[i], ends[i])
				if err != nil {
					return err
				}
				if next != nil && (key == nil || bytes.Compare(next[1:], key[1:]) < 0) {
					first, key, entry = i, next, value
				}
			}
			if key == nil {
				break
			}
			if more, err := visit(kv.Space(key[0]), key[1:], entry); !more || err != nil {
				return err
			}
			places[first] = kv.JustAfter(places[first], key)
		}
	}
	return nil
}

// Step builds one part of an index, from a key on, into empty writes. It returns the key at which the next part starts,
// or nil after the last. A part is small beside the memory budget, and takes a fraction of a second.
func (k Kind) Step(view *kv.View, from []byte, memory int64, writes *kv.Writes) (next []byte, err error) {
	entries, size := min(memory>>14, 1<<15), int(budget.IndexStep.Of(memory))
	err = k.eachSource(view, from, func(space kv.Space, key, entry []byte) (bool, error) {
		if entries--; entries < 0 || writes.Size() >= size {
			next = bytes.Clone(key)
			return false, nil
		}
		return true, Set(0).With(k).Write(writes, space, key, nil, entry)
	})
	if err != nil {
		return nil, err
	}
	return next, UpdateBestOffers(view, writes)
}

// A tally sums up a set of keys with their values, in any order, so two sets can be compared without sorting either.
type tally struct{ keys, sum uint64 }

var tallySeed = maphash.MakeSeed()

func (t *tally) add(key, value []byte) {
	t.keys++
	t.sum += maphash.Bytes(tallySeed, append(slices.Clip(key), value...))
}

// Verify gives ErrCorrupt unless a whole index holds exactly the terms of the view's entries.
func (k Kind) Verify(ctx context.Context, view *kv.View) error {
	var want, got tally
	err := k.eachSource(view, nil, func(space kv.Space, key, entry []byte) (bool, error) {
		terms, err := k.Terms(space, key, entry)
		for _, term := range terms {
			want.add(term, nil)
		}
		return ctx.Err() == nil, err
	})
	if err != nil {
		return err
	}
	var book []byte
	err = view.Each(kv.Index.Key(k.Prefix()), func(key, value []byte) error {
		key = key[1:]
		got.add(key, value)
		// The first term of each book must also be stored as its best offer.
		if pairEnd := len(key) - placeSize; k == Offers && pairEnd > 1 && key[1] != bestMark && !bytes.Equal(key[:pairEnd], book) {
			book = append(book[:0], key[:pairEnd]...)
			want.add(bestKey(book), key[pairEnd:])
		}
		return context.Cause(ctx)
	})
	if err == nil {
		err = context.Cause(ctx)
	}
	if err == nil && got != want {
		err = view.DB().Damaged("its index %s does not match its entries: it has %d keys, and they call for %d", k, got.keys, want.keys)
	}
	return err
}
