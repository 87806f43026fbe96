package scan

import (
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A Status is a txn.Status, which describes the values and converts from it.
type Status uint8

// The statuses of an entry.
const (
	Absent Status = iota
	Live
	Expired
	Archived
)

// An Item is an entry's ordered key and XDR, with its status and TTL. The zero value is an absent entry.
type Item struct {
	Key, Entry []byte
	Status     Status
	LiveUntil  uint32
}

// ItemOf gives a record of kv.Live or kv.Archived its status in a ledger. get reads live state.
func ItemOf(r Record, get func(key []byte) ([]byte, error), ledger uint32) (Item, error) {
	item := Item{Key: r.Key, Entry: r.Value, Status: Live}
	if r.Space == kv.Archived {
		item.Status = Archived
	}
	if item.Status == Archived || !ledgerkey.HasTTL(r.Key) {
		return item, nil
	}
	ttlKey, err := ledgerkey.TTLOfEntry(r.Value)
	if err != nil {
		return Item{}, err
	}
	ttl, err := get(ttlKey)
	if err != nil {
		return Item{}, err
	}
	if ttl != nil {
		if item.LiveUntil = rawxdr.LiveUntil(ttl); item.LiveUntil < ledger {
			item.Status = Expired
		}
	}
	return item, nil
}

// Decode returns the entry. If the SDK's types cannot hold it, the error names rawTwin, the call that gives its bytes.
func (i Item) Decode(rawTwin string) (xdr.LedgerEntry, error) {
	entry, _, err := rawxdr.Entry(i.Entry, nil)
	if err != nil {
		return xdr.LedgerEntry{}, fmt.Errorf("%s: %w", ledgerkey.Describe(i.Key), rawxdr.NameRawTwin(err, rawTwin))
	}
	return entry, nil
}

// LookUp finds an entry in either list of the ledger that read reads.
func LookUp(key []byte, ledger uint32, read func(kv.Space, []byte) ([]byte, error)) (Item, error) {
	space := kv.Live
	entry, err := read(space, key)
	if entry == nil && err == nil && ledgerkey.HasTTL(key) {
		space = kv.Archived
		entry, err = read(space, key)
	}
	if entry == nil {
		return Item{}, err
	}
	readLive := func(key []byte) ([]byte, error) { return read(kv.Live, key) }
	return ItemOf(Record{Space: space, Key: key, Value: entry}, readLive, ledger)
}
