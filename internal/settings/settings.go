// Package settings reads the network settings that ledger state holds, and measures entries by them.
package settings

import (
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/xdrcodec"
)

// ErrMissing marks a setting that the state lacks.
var ErrMissing = errors.New("the ledger state lacks the network setting")

// A Reader returns the raw entry of an ordered key, or nil.
type Reader func(key []byte) ([]byte, error)

// Get returns a setting. Its arm for id is set.
func (read Reader) Get(id xdr.ConfigSettingId) (xdr.ConfigSettingEntry, error) {
	raw, err := read(ledgerkey.Setting(id))
	if err != nil {
		return xdr.ConfigSettingEntry{}, err
	}
	if raw == nil {
		return xdr.ConfigSettingEntry{}, fmt.Errorf("%w %v", ErrMissing, id)
	}
	var entry xdr.LedgerEntry
	if err := xdrcodec.Decode(raw, &entry); err != nil {
		return xdr.ConfigSettingEntry{}, fmt.Errorf("setting %v: %w", id, err)
	}
	return *entry.Data.ConfigSetting, nil
}

// MemoryCosts returns the memory cost parameters, which are empty before Soroban.
func (read Reader) MemoryCosts() (MemoryCosts, error) {
	setting, err := read.Get(xdr.ConfigSettingIdConfigSettingContractCostParamsMemoryBytes)
	if errors.Is(err, ErrMissing) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return MemoryCosts(*setting.ContractCostParamsMemBytes), nil
}

// Entry returns the ledger entry that holds a setting.
func Entry(setting xdr.ConfigSettingEntry, lastModified uint32) xdr.LedgerEntry {
	return xdr.LedgerEntry{
		LastModifiedLedgerSeq: xdr.Uint32(lastModified),
		Data:                  xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeConfigSetting, ConfigSetting: &setting},
	}
}
