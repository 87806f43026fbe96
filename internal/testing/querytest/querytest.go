// Package querytest gives tests a store that has an entry in every state.
package querytest

import (
	"encoding/base64"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// Ledger is where New leaves the store, and Contract is the number of the contract that owns the data.
const (
	Ledger   = 20
	Contract = 5
)

// The store's entries, named for their state at Ledger.
var (
	Account      = sample.Account(1, 500)
	Archived     = sample.Data(Contract, "archived", sample.Persistent, "a")
	Absent       = sample.Data(Contract, "absent", sample.Persistent, "b")
	Expired      = sample.Data(Contract, "expired", sample.Persistent, "c")
	ExpiredTemp  = sample.Data(Contract, "expired", sample.Temporary, "d")
	LastLedger   = sample.Data(Contract, "last", sample.Persistent, "e")
	LastTemp     = sample.Data(Contract, "last", sample.Temporary, "f")
	LiveTo30     = sample.Data(Contract, "live", sample.Persistent, "g")
	TempTo31     = sample.Data(Contract, "live", sample.Temporary, "<h>")
	WasmTo40     = sample.Code(9, 3000)
	InstanceTo50 = Instance(Contract, xdr.ContractExecutable{WasmHash: &WasmTo40.Data.ContractCode.Hash})
	StrangerTo30 = sample.Data(Contract+1, "live", sample.Persistent, "i")
)

// New returns the store, under a protocol from 23 on.
func New(t testing.TB, protocol uint32) *storetest.Node {
	n := storetest.Genesis(t, protocol, sample.Archival(nil), Account, Archived, sample.TTL(Archived, 2))
	n.IdleUntil(Ledger - 1)
	var entries []xdr.LedgerEntry
	for entry, liveUntil := range map[*xdr.LedgerEntry]uint32{
		&Expired: Ledger - 1, &ExpiredTemp: Ledger - 1, &LastLedger: Ledger, &LastTemp: Ledger,
		&LiveTo30: 30, &TempTo31: 31, &WasmTo40: 40, &InstanceTo50: 50, &StrangerTo30: 30,
	} {
		entries = append(entries, *entry, sample.TTL(*entry, liveUntil))
	}
	n.Write(entries...)
	return n
}

// Instance returns the instance of the nth contract.
func Instance(contract int, executable xdr.ContractExecutable) xdr.LedgerEntry {
	entry := sample.Instance(contract, xdr.Hash{})
	entry.Data.ContractData.Val.Instance.Executable = executable
	return entry
}

// Keys returns the entries' keys in base64.
func Keys(entries ...xdr.LedgerEntry) (keys []string) {
	for _, key := range RawKeys(entries...) {
		keys = append(keys, base64.StdEncoding.EncodeToString(key))
	}
	return keys
}

// RawKeys returns the XDR of the entries' keys.
func RawKeys(entries ...xdr.LedgerEntry) (keys []xdr.LedgerKeyView) {
	for _, entry := range entries {
		keys = append(keys, sample.XDR(sample.Key(entry)))
	}
	return keys
}

// Stored returns an entry as last modified in a ledger.
func Stored(entry xdr.LedgerEntry, ledger uint32) xdr.LedgerEntry {
	entry.LastModifiedLedgerSeq = xdr.Uint32(ledger)
	return entry
}
