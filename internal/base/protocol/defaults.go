package protocol

import (
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// DefaultArchival holds the state archival settings with which stellar-core starts a network.
var DefaultArchival = xdr.StateArchivalSettings{
	MaxEntryTtl: 1_054_080, MinTemporaryTtl: 16, MinPersistentTtl: 4096,
	PersistentRentRateDenominator: 252_480, TempRentRateDenominator: 2_524_800,
	MaxEntriesToArchive: 100, EvictionScanSize: 100_000, StartingEvictionScanLevel: 6,
	LiveSorobanStateSizeWindowSampleSize: 30, LiveSorobanStateSizeWindowSamplePeriod: 64,
}

// DefaultSettings returns the settings that eviction, the size window, rent and the operations need under a protocol.
// The fees are those with which stellar-core starts a network. The size limits are wider, so that real contracts fit.
func DefaultSettings(version uint32, archival xdr.StateArchivalSettings) []xdr.ConfigSettingEntry {
	if version < Soroban {
		return nil
	}
	defaults := []xdr.ConfigSettingEntry{
		{ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractMaxSizeBytes, ContractMaxSizeBytes: new(xdr.Uint32(128 << 10))},
		{ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractDataKeySizeBytes, ContractDataKeySizeBytes: new(xdr.Uint32(250))},
		{ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractDataEntrySizeBytes, ContractDataEntrySizeBytes: new(xdr.Uint32(64 << 10))},
		{ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractLedgerCostV0, ContractLedgerCost: &xdr.ConfigSettingContractLedgerCostV0{
			LedgerMaxDiskReadEntries: 1000, LedgerMaxDiskReadBytes: 4 << 20, LedgerMaxWriteLedgerEntries: 500, LedgerMaxWriteBytes: 1 << 20,
			TxMaxDiskReadEntries: 100, TxMaxDiskReadBytes: 256 << 10, TxMaxWriteLedgerEntries: 50, TxMaxWriteBytes: 256 << 10,
			FeeDiskReadLedgerEntry: 5000, FeeWriteLedgerEntry: 20_000, FeeDiskRead1Kb: 1000,
			SorobanStateTargetSizeBytes: 30 << 30, SorobanStateRentFeeGrowthFactor: 1,
			RentFee1KbSorobanStateSizeLow: 1000, RentFee1KbSorobanStateSizeHigh: 10_000,
		}},
		{ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractCostParamsMemoryBytes, ContractCostParamsMemBytes: defaultMemoryCosts()},
		{ConfigSettingId: xdr.ConfigSettingIdConfigSettingStateArchival, StateArchivalSettings: &archival},
		{
			ConfigSettingId:            xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow,
			LiveSorobanStateSizeWindow: new(make([]xdr.Uint64, archival.LiveSorobanStateSizeWindowSampleSize)),
		},
		{
			ConfigSettingId:  xdr.ConfigSettingIdConfigSettingEvictionIterator,
			EvictionIterator: &xdr.EvictionIterator{BucketListLevel: archival.StartingEvictionScanLevel, IsCurrBucket: true},
		},
	}
	if version >= HotArchive {
		defaults = append(defaults, xdr.ConfigSettingEntry{
			ConfigSettingId:       xdr.ConfigSettingIdConfigSettingContractLedgerCostExtV0,
			ContractLedgerCostExt: &xdr.ConfigSettingContractLedgerCostExtV0{TxMaxFootprintEntries: 100, FeeWrite1Kb: 3500},
		})
	}
	return defaults
}

// defaultMemoryCosts fills in only the cost types that size contract code.
func defaultMemoryCosts() *xdr.ContractCostParams {
	return &xdr.ContractCostParams{
		xdr.ContractCostTypeVmInstantiation:           {ConstTerm: 130_065, LinearTerm: 5064},
		xdr.ContractCostTypeParseWasmInstructions:     {ConstTerm: 17_564, LinearTerm: 6457},
		xdr.ContractCostTypeParseWasmFunctions:        {LinearTerm: 47_464},
		xdr.ContractCostTypeParseWasmGlobals:          {LinearTerm: 13_420},
		xdr.ContractCostTypeParseWasmTableEntries:     {LinearTerm: 6285},
		xdr.ContractCostTypeParseWasmTypes:            {LinearTerm: 64_670},
		xdr.ContractCostTypeParseWasmDataSegments:     {LinearTerm: 29_074},
		xdr.ContractCostTypeParseWasmElemSegments:     {LinearTerm: 48_095},
		xdr.ContractCostTypeParseWasmImports:          {LinearTerm: 103_229},
		xdr.ContractCostTypeParseWasmExports:          {LinearTerm: 36_394},
		xdr.ContractCostTypeParseWasmDataSegmentBytes: {LinearTerm: 257},
	}
}

// CheckArchival refuses archival settings under which ledgers could not close.
func CheckArchival(a xdr.StateArchivalSettings) error {
	const lastLevel, maxSamples = 10, 1 << 16
	switch {
	case a.LiveSorobanStateSizeWindowSamplePeriod == 0:
		return errors.New("state archival settings: the sample period must be at least 1")
	case a.LiveSorobanStateSizeWindowSampleSize == 0 || a.LiveSorobanStateSizeWindowSampleSize > maxSamples:
		return fmt.Errorf("state archival settings: the sample size must be from 1 to %d", maxSamples)
	case a.StartingEvictionScanLevel == 0 || a.StartingEvictionScanLevel > lastLevel:
		return fmt.Errorf("state archival settings: the starting eviction scan level must be from 1 to %d", lastLevel)
	case a.MinPersistentTtl == 0 || a.MaxEntryTtl == 0:
		return errors.New("state archival settings: the minimum persistent TTL and the maximum TTL must be at least 1")
	default:
		return nil
	}
}
