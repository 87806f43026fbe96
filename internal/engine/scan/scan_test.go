package scan_test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// A mapState is the simplest scan.State: ledger 100, as a map from keys that start with their space.
type mapState map[string][]byte

func (mapState) Enter() error     { return nil }
func (mapState) Leave()           {}
func (mapState) Close()           {}
func (mapState) Sequence() uint32 { return 100 }

func (m mapState) open() scan.State { return m }

func (m mapState) Get(key []byte) ([]byte, error) { return m[string(kv.Live.Key(key))], nil }

func (m mapState) First(from, end []byte) (key, value []byte, err error) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if string(from) <= key && key < string(end) {
			return []byte(key), m[key], nil
		}
	}
	return nil, nil, nil
}

func (m mapState) put(space kv.Space, entries ...xdr.LedgerEntry) {
	for _, entry := range entries {
		key, raw, _ := ledgerkey.EncodeEntry(entry)
		m[string(space.Key(key))] = raw
	}
}

// Each step asks for the key after the last one, so it sees what the loop has written.
func ExampleEach() {
	state := mapState{"La1": nil, "La2": nil, "Lb1": nil}
	keys := scan.Range{Spaces: []kv.Space{kv.Live}, Prefixes: [][]byte{[]byte("a")}}
	for key := range scan.Each(state.open, keys, func(_ scan.State, r scan.Record) (string, error) { return string(r.Key), nil }) {
		fmt.Println(key)
		delete(state, "La2")
		state["La3"] = nil
	}
	// Output:
	// a1
	// a3
}

// A filter reads both lists as one, and each entry gets its status from its list and its TTL.
func ExampleItems() {
	data := func(contract int, name string) xdr.LedgerEntry {
		return sample.Data(contract, name, sample.Persistent, "")
	}
	state := mapState{}
	state.put(kv.Live, data(1, "a"), sample.TTL(data(1, "a"), 100), data(1, "c"), sample.TTL(data(1, "c"), 99), data(2, "another contract's"))
	state.put(kv.Archived, data(1, "b"))

	statuses := map[scan.Status]string{scan.Live: "live", scan.Expired: "expired", scan.Archived: "archived"}
	describe := func(item scan.Item) (string, error) {
		entry, err := item.Decode("")
		return fmt.Sprint(*entry.Data.ContractData.Key.Sym, " is ", statuses[item.Status]), err
	}
	for line, err := range scan.Items(scan.Source{Open: state.open}, scan.Filter{Contract: new(xdr.ContractId(sample.ID(1)))}, describe) {
		fmt.Println(line, err)
	}
	// Output:
	// a is live <nil>
	// b is archived <nil>
	// c is expired <nil>
}
