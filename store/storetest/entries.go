package storetest

// The builders name accounts, assets and contracts by number, so that equal numbers give equal keys.

import (
	"crypto/sha256"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
)

// The durabilities of contract data.
const (
	Temporary  = xdr.ContractDataDurabilityTemporary
	Persistent = xdr.ContractDataDurabilityPersistent
)

// AccountID returns the ID of the nth account.
func AccountID(n int) xdr.AccountId { return sample.AccountID(n) }

// Account returns the nth account, with a balance in stroops.
func Account(n int, balance int64) xdr.LedgerEntry { return sample.Account(n, balance) }

// Asset returns the nth asset, from 0 to 999. Account 0 issues them all.
func Asset(n int) xdr.Asset { return sample.Asset(n) }

// TrustLine returns an account's authorized balance of an asset.
func TrustLine(account int, asset xdr.Asset, balance int64) xdr.LedgerEntry {
	return sample.TrustLine(account, asset, balance)
}

// Offer returns an account's offer to sell an amount of an asset.
func Offer(seller int, id int64, selling, buying xdr.Asset, amount int64, price xdr.Price) xdr.LedgerEntry {
	return sample.Offer(seller, id, selling, buying, amount, price)
}

// Data returns an entry of a contract's storage, with a symbol as its key and a string as its value. Write it with its [TTL].
func Data(contract int, name string, durability xdr.ContractDataDurability, value string) xdr.LedgerEntry {
	return sample.Data(contract, name, durability, value)
}

// Code returns contract code under its true hash. It keeps the bytes. Write it with its [TTL].
func Code(wasm []byte) xdr.LedgerEntry {
	code := xdr.ContractCodeEntry{Hash: sha256.Sum256(wasm), Code: wasm}
	return xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeContractCode, ContractCode: &code}}
}

// TTL returns the entry that keeps contract data or code live through a ledger.
func TTL(of xdr.LedgerEntry, liveUntil uint32) xdr.LedgerEntry { return sample.TTL(of, liveUntil) }

// Key returns an entry's key. A malformed entry gives the zero key, which every call refuses.
func Key(entry xdr.LedgerEntry) xdr.LedgerKey { return sample.Key(entry) }

// QuickEviction returns a setting for a network's first entries, under which a small state's entries are evicted within
// eight ledgers of their expiry. A restored entry lives for 20 ledgers.
func QuickEviction() xdr.LedgerEntry { return sample.Archival(nil) }
