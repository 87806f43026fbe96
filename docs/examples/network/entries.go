package main

// This file makes the network's entries and settings, with the SDK's types.

import "github.com/stellar/go-stellar-sdk/xdr"

const accounts, firstBalance, upgradeLedger = 8, 10_000, 70

var lumen, dollar = xdr.MustNewNativeAsset(), xdr.MustNewCreditAsset("USD", new(account(accounts)).Address())

func firstEntries() (entries []xdr.LedgerEntry) {
	for n := range accounts {
		entries = append(entries, holding(account(n), lumen, firstBalance), holding(account(n), dollar, firstBalance))
	}
	return entries
}

func account(n int) xdr.AccountId { return xdr.AccountId{Ed25519: &xdr.Uint256{byte(n)}} }

// holding returns the entry that has an owner's balance of an asset: the account itself, or a trust line.
func holding(owner xdr.AccountId, asset xdr.Asset, balance xdr.Int64) xdr.LedgerEntry {
	if asset.IsNative() {
		return entryOf(xdr.LedgerEntryTypeAccount, xdr.AccountEntry{AccountId: owner, Balance: balance})
	}
	return entryOf(xdr.LedgerEntryTypeTrustline, xdr.TrustLineEntry{AccountId: owner, Asset: asset.ToTrustLineAsset(), Balance: balance, Limit: 1 << 62})
}

func balanceOf(holding xdr.LedgerEntry) xdr.Int64 {
	if line := holding.Data.TrustLine; line != nil {
		return line.Balance
	}
	return holding.Data.Account.Balance
}

func session(ledger uint32) xdr.LedgerEntry {
	return entryOf(xdr.LedgerEntryTypeContractData, xdr.ContractDataEntry{
		Contract:   must(xdr.NewScAddress(xdr.ScAddressTypeScAddressTypeContract, xdr.ContractId{1})),
		Key:        must(xdr.NewScVal(xdr.ScValTypeScvU32, xdr.Uint32(ledger))),
		Durability: xdr.ContractDataDurabilityPersistent,
		Val:        xdr.ScVal{Type: xdr.ScValTypeScvVoid},
	})
}

// quickEviction is the upgrade's setting. It evicts within a few ledgers, and samples the state size often.
func quickEviction() xdr.ConfigSettingEntry {
	return must(xdr.NewConfigSettingEntry(xdr.ConfigSettingIdConfigSettingStateArchival, xdr.StateArchivalSettings{
		MaxEntryTtl: 100_000, MinPersistentTtl: 4, PersistentRentRateDenominator: 1000, TempRentRateDenominator: 10_000,
		StartingEvictionScanLevel: 1, EvictionScanSize: 100_000, MaxEntriesToArchive: 100,
		LiveSorobanStateSizeWindowSampleSize: 10, LiveSorobanStateSizeWindowSamplePeriod: 8,
	}))
}

func entryOf[T any](kind xdr.LedgerEntryType, body T) xdr.LedgerEntry {
	return xdr.LedgerEntry{Data: must(xdr.NewLedgerEntryData(kind, body))}
}

func keyOf(entry xdr.LedgerEntry) xdr.LedgerKey { return must(entry.LedgerKey()) }
