package main

import (
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
)

// A lookup is one way to read an entry. Only get is on the clock.
type lookup[Key, Entry any] struct {
	prepare func(xdr.LedgerKey) Key
	get     func(Key) (entry Entry, found bool, err error)
	encode  func(Entry) []byte
}

func (j *job) reads(e engine) error {
	return e.view(func(state getter) error {
		return lookup[xdr.LedgerKey, xdr.LedgerEntry]{
			prepare: func(key xdr.LedgerKey) xdr.LedgerKey { return key },
			get:     state.Get,
			encode:  func(entry xdr.LedgerEntry) []byte { return sample.XDR(entry) },
		}.time(j)
	})
}

func (j *job) rawReads() error {
	return j.withSnapshot(j.out, func(snapshot *store.Snapshot) error {
		return rawLookup(func(key []byte) ([]byte, error) { return snapshot.GetRaw(key) }).time(j)
	})
}

func (j *job) bareRawReads() error {
	return j.withBare(func(b *bare) error {
		return b.view(func(getter) error { return rawLookup(b.getRaw).time(j) })
	})
}

// rawLookup goes from a key's bytes to an entry's, which are nil if it is absent.
func rawLookup(get func(key []byte) ([]byte, error)) lookup[[]byte, []byte] {
	return lookup[[]byte, []byte]{
		prepare: func(key xdr.LedgerKey) []byte { return sample.XDR(key) },
		get: func(key []byte) ([]byte, bool, error) {
			entry, err := get(key)
			return entry, entry != nil, err
		},
		encode: func(entry []byte) []byte { return entry },
	}
}

// time times hits and then misses, after as many other hits to warm the cache. Its work is a digest of all it found.
func (l lookup[Key, Entry]) time(j *job) error {
	picker, keys, entries := j.state.Picker(), make([]Key, j.transactions), make([]Entry, 0, j.transactions)
	read := func() error {
		entries = entries[:0]
		for _, key := range keys {
			entry, found, err := l.get(key)
			if err != nil {
				return err
			}
			if found {
				entries = append(entries, entry)
			}
		}
		return nil
	}
	var d digest
	for _, phase := range []string{"warm-up", "hits", "misses"} {
		present := phase != "misses"
		for range j.ledgers {
			for i := range keys {
				keys[i] = l.prepare(picker.Lookup(present))
			}
			if err := j.timed(phase, read); err != nil {
				return err
			}
			if present && len(entries) < len(keys) || !present && len(entries) > 0 {
				return fmt.Errorf("%s: found %d of %d keys", phase, len(entries), len(keys))
			}
			for _, entry := range entries {
				d.add(l.encode(entry))
			}
		}
	}
	j.Work = "read " + d.String()
	return nil
}
