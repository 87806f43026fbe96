package protocol

import (
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// This file reads the network's settings, which are entries of the ledger state.

// ErrMissingSetting marks a setting that the state lacks.
var ErrMissingSetting = errors.New("the ledger state lacks the network setting")

// Settings is any function that reads the ledger state: it returns the XDR of an ordered key's entry, or nil.
type Settings func(key []byte) ([]byte, error)

// Get returns a setting, or ErrMissingSetting. The field of the result that belongs to id is never nil.
func (read Settings) Get(id xdr.ConfigSettingId) (xdr.ConfigSettingEntry, error) {
	raw, err := read(ledgerkey.Setting(id))
	if err != nil {
		return xdr.ConfigSettingEntry{}, err
	}
	if raw == nil {
		return xdr.ConfigSettingEntry{}, fmt.Errorf("%w %v", ErrMissingSetting, id)
	}
	var entry xdr.LedgerEntry
	if err := rawxdr.Decode(raw, &entry); err != nil {
		return xdr.ConfigSettingEntry{}, fmt.Errorf("setting %v: %w", id, err)
	}
	return *entry.Data.ConfigSetting, nil
}

// getOr returns the stored setting with the ID of empty, or else empty.
func (read Settings) getOr(empty xdr.ConfigSettingEntry) (xdr.ConfigSettingEntry, error) {
	switch stored, err := read.Get(empty.ConfigSettingId); {
	case err == nil:
		return stored, nil
	case errors.Is(err, ErrMissingSetting):
		return empty, nil
	default:
		return empty, err
	}
}

// MemoryCosts returns the memory cost parameters, which are empty before Soroban.
func (read Settings) MemoryCosts() (MemoryCosts, error) {
	setting, err := read.getOr(xdr.ConfigSettingEntry{
		ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractCostParamsMemoryBytes, ContractCostParamsMemBytes: new(xdr.ContractCostParams),
	})
	return MemoryCosts(*setting.ContractCostParamsMemBytes), err
}

// MeanStateSize returns the size that stellar-core puts in a meta: the mean of the window, or zero before Soroban.
func (read Settings) MeanStateSize() (xdr.Uint64, error) {
	setting, err := read.getOr(xdr.ConfigSettingEntry{
		ConfigSettingId: xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow, LiveSorobanStateSizeWindow: new([]xdr.Uint64),
	})
	return mean(*setting.LiveSorobanStateSizeWindow), err
}

func mean(window []xdr.Uint64) (sum xdr.Uint64) {
	for _, sample := range window {
		sum += sample
	}
	return sum / xdr.Uint64(max(len(window), 1))
}

// SettingEntry returns the ledger entry that holds a setting.
func SettingEntry(setting xdr.ConfigSettingEntry, lastModified uint32) xdr.LedgerEntry {
	return xdr.LedgerEntry{
		LastModifiedLedgerSeq: xdr.Uint32(lastModified),
		Data:                  xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeConfigSetting, ConfigSetting: &setting},
	}
}
