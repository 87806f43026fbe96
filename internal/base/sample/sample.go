// Package sample builds small ledger entries for tests.
package sample

import (
	"crypto/sha256"
	"encoding"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// The durabilities of contract data.
const (
	Temporary  = xdr.ContractDataDurabilityTemporary
	Persistent = xdr.ContractDataDurabilityPersistent
)

// XDR encodes a value. One that is malformed gives nil.
func XDR(v encoding.BinaryMarshaler) []byte {
	raw, err := v.MarshalBinary()
	if err != nil {
		return nil
	}
	return raw
}

// Key returns an entry's key. A malformed entry gives the zero key.
func Key(entry xdr.LedgerEntry) (key xdr.LedgerKey) {
	if _, _, err := ledgerkey.EncodeEntry(entry); err == nil || entry.Data.Type == xdr.LedgerEntryTypeConfigSetting && entry.Data.ConfigSetting != nil {
		key, _ = entry.LedgerKey() // a setting needs no value to have a key
	}
	return key
}

// Keys returns the entries' keys.
func Keys(entries ...xdr.LedgerEntry) (keys []xdr.LedgerKey) {
	for _, entry := range entries {
		keys = append(keys, Key(entry))
	}
	return keys
}

// KeyHash returns the hash that names an entry's TTL.
func KeyHash(entry xdr.LedgerEntry) xdr.Hash {
	_, raw, _ := ledgerkey.Encode(Key(entry)) // a store refuses the malformed entry itself
	return sha256.Sum256(raw)
}

// ID returns 32 bytes that sort as n does.
func ID(n int) [32]byte { return [32]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)} }

// AccountID returns the nth account's ID.
func AccountID(n int) xdr.AccountId { return xdr.AccountId{Ed25519: new(xdr.Uint256(ID(n)))} }

// Account returns the nth account.
func Account(n int, balance int64) xdr.LedgerEntry {
	account := xdr.AccountEntry{AccountId: AccountID(n), Balance: xdr.Int64(balance)}
	return xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeAccount, Account: &account}}
}

// Asset returns the nth asset, which account 0 issues. Assets sort as n does, up to 999.
func Asset(n int) xdr.Asset {
	code := xdr.AssetCode4([]byte(fmt.Sprintf("A%03d", n)))
	return xdr.Asset{Type: xdr.AssetTypeAssetTypeCreditAlphanum4, AlphaNum4: &xdr.AlphaNum4{AssetCode: code, Issuer: AccountID(0)}}
}

// TrustLine returns the nth account's balance of an asset.
func TrustLine(n int, asset xdr.Asset, balance int64) xdr.LedgerEntry {
	line := xdr.TrustLineEntry{AccountId: AccountID(n), Asset: asset.ToTrustLineAsset(), Balance: xdr.Int64(balance), Limit: 1 << 62, Flags: 1}
	return xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeTrustline, TrustLine: &line}}
}

// Offer returns an offer of the seller's account.
func Offer(seller int, id int64, selling, buying xdr.Asset, amount int64, price xdr.Price) xdr.LedgerEntry {
	offer := xdr.OfferEntry{SellerId: AccountID(seller), OfferId: xdr.Int64(id), Selling: selling, Buying: buying, Amount: xdr.Int64(amount), Price: price}
	return xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeOffer, Offer: &offer}}
}

// Pool returns the nth liquidity pool, with the same reserve of both assets.
func Pool(n int, a, b xdr.Asset, reserve int64) xdr.LedgerEntry {
	pool := xdr.LiquidityPoolEntry{LiquidityPoolId: ID(n), Body: xdr.LiquidityPoolEntryBody{ConstantProduct: &xdr.LiquidityPoolEntryConstantProduct{
		Params:   xdr.LiquidityPoolConstantProductParameters{AssetA: a, AssetB: b, Fee: xdr.LiquidityPoolFeeV18},
		ReserveA: xdr.Int64(reserve), ReserveB: xdr.Int64(reserve), TotalPoolShares: xdr.Int64(reserve), PoolSharesTrustLineCount: 1,
	}}}
	return xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeLiquidityPool, LiquidityPool: &pool}}
}

// Data returns an entry of the nth contract's storage.
func Data(contract int, name string, durability xdr.ContractDataDurability, value string) xdr.LedgerEntry {
	return xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeContractData, ContractData: &xdr.ContractDataEntry{
		Contract:   xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeContract, ContractId: new(xdr.ContractId(ID(contract)))},
		Key:        xdr.ScVal{Type: xdr.ScValTypeScvSymbol, Sym: new(xdr.ScSymbol(name))},
		Durability: durability,
		Val:        xdr.ScVal{Type: xdr.ScValTypeScvString, Str: new(xdr.ScString(value))},
	}}}
}

// Balance returns what an address holds of the nth contract's token.
func Balance(token int, holder xdr.ScAddress, amount int64) xdr.LedgerEntry {
	entry := Data(token, "Balance", Persistent, "")
	data := entry.Data.ContractData
	data.Key = xdr.ScVal{Type: xdr.ScValTypeScvVec, Vec: new(&xdr.ScVec{data.Key, {Type: xdr.ScValTypeScvAddress, Address: &holder}})}
	data.Val = xdr.ScVal{Type: xdr.ScValTypeScvI128, I128: &xdr.Int128Parts{Hi: xdr.Int64(amount >> 63), Lo: xdr.Uint64(amount)}}
	return entry
}

// Instance returns the nth contract's instance, which runs a Wasm.
func Instance(contract int, wasm xdr.Hash) xdr.LedgerEntry {
	entry := Data(contract, "", Persistent, "")
	data := entry.Data.ContractData
	data.Key = xdr.ScVal{Type: xdr.ScValTypeScvLedgerKeyContractInstance}
	data.Val = xdr.ScVal{Type: xdr.ScValTypeScvContractInstance, Instance: &xdr.ScContractInstance{Executable: xdr.ContractExecutable{WasmHash: &wasm}}}
	return entry
}

// Code returns the nth contract code, of the given length.
func Code(n, length int) xdr.LedgerEntry {
	code := xdr.ContractCodeEntry{Hash: ID(n), Code: make([]byte, length)}
	return xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeContractCode, ContractCode: &code}}
}

// TTL returns an entry's TTL entry.
func TTL(of xdr.LedgerEntry, liveUntil uint32) xdr.LedgerEntry {
	ttl := xdr.TtlEntry{KeyHash: KeyHash(of), LiveUntilLedgerSeq: xdr.Uint32(liveUntil)}
	return xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeTtl, Ttl: &ttl}}
}

// Archival returns the entry of state archival settings under which a small store evicts soon: the scan starts at
// level 1. edit, unless nil, changes them.
func Archival(edit func(*xdr.StateArchivalSettings)) xdr.LedgerEntry {
	archival := xdr.StateArchivalSettings{
		MaxEntryTtl: 100_000, MinTemporaryTtl: 16, MinPersistentTtl: 20,
		PersistentRentRateDenominator: 100, TempRentRateDenominator: 1000,
		MaxEntriesToArchive: 100, EvictionScanSize: 1 << 20, StartingEvictionScanLevel: 1,
		LiveSorobanStateSizeWindowSampleSize: 4, LiveSorobanStateSizeWindowSamplePeriod: 8,
	}
	if edit != nil {
		edit(&archival)
	}
	return Setting(xdr.ConfigSettingEntry{ConfigSettingId: xdr.ConfigSettingIdConfigSettingStateArchival, StateArchivalSettings: &archival})
}

// Setting returns the entry that holds a setting.
func Setting(setting xdr.ConfigSettingEntry) xdr.LedgerEntry {
	return xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeConfigSetting, ConfigSetting: &setting}}
}

// SettingKey returns a setting's key.
func SettingKey(id xdr.ConfigSettingId) xdr.LedgerKey {
	return xdr.LedgerKey{Type: xdr.LedgerEntryTypeConfigSetting, ConfigSetting: &xdr.LedgerKeyConfigSetting{ConfigSettingId: id}}
}
