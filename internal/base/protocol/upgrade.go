package protocol

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// Missing returns the default of each setting that a protocol needs and the state lacks.
func (read Settings) Missing(version uint32) (missing []xdr.ConfigSettingEntry, err error) {
	if version < Soroban {
		return nil, nil
	}
	archival := DefaultArchival
	if setting, err := read.Get(xdr.ConfigSettingIdConfigSettingStateArchival); err == nil && CheckArchival(*setting.StateArchivalSettings) == nil {
		archival = *setting.StateArchivalSettings
	}
	for _, setting := range DefaultSettings(version, archival) {
		entry, err := read(ledgerkey.Setting(setting.ConfigSettingId))
		if err != nil {
			return nil, err
		}
		if entry == nil {
			missing = append(missing, setting)
		}
	}
	return missing, nil
}

// RefuseMissing returns an ErrMissingSetting that names every one of the settings, or nil if there are none.
func RefuseMissing(version uint32, missing []xdr.ConfigSettingEntry) error {
	if len(missing) == 0 {
		return nil
	}
	names := make([]string, len(missing))
	for i, setting := range missing {
		names[i] = setting.ConfigSettingId.String()
	}
	return fmt.Errorf("%w %s, which protocol %d needs", ErrMissingSetting, strings.Join(names, " and "), version)
}

// Fold returns what an upgrade stores for a well-formed setting. That is the setting itself, except for the two deltas
// of CAP-77, which change a sorted set in another setting.
func (read Settings) Fold(setting xdr.ConfigSettingEntry) (base xdr.ConfigSettingEntry, err error) {
	switch setting.ConfigSettingId {
	case xdr.ConfigSettingIdConfigSettingFrozenLedgerKeysDelta:
		base, err = read.getOr(xdr.ConfigSettingEntry{ConfigSettingId: xdr.ConfigSettingIdConfigSettingFrozenLedgerKeys, FrozenLedgerKeys: new(xdr.FrozenLedgerKeys)})
		set, delta := base.FrozenLedgerKeys, setting.FrozenLedgerKeysDelta
		set.Keys = foldSet(set.Keys, delta.KeysToFreeze, delta.KeysToUnfreeze, func(a, b xdr.EncodedLedgerKey) int { return bytes.Compare(a, b) })
	case xdr.ConfigSettingIdConfigSettingFreezeBypassTxsDelta:
		base, err = read.getOr(xdr.ConfigSettingEntry{ConfigSettingId: xdr.ConfigSettingIdConfigSettingFreezeBypassTxs, FreezeBypassTxs: new(xdr.FreezeBypassTxs)})
		set, delta := base.FreezeBypassTxs, setting.FreezeBypassTxsDelta
		set.TxHashes = foldSet(set.TxHashes, delta.AddTxs, delta.RemoveTxs, func(a, b xdr.Hash) int { return bytes.Compare(a[:], b[:]) })
	default:
		base = setting
	}
	return base, err
}

// foldSet adds first and removes afterwards, so a member of both lists ends up outside the set.
func foldSet[T any](set, add, remove []T, compare func(a, b T) int) []T {
	set, remove = slices.SortedFunc(slices.Values(append(set, add...)), compare), slices.SortedFunc(slices.Values(remove), compare)
	set = slices.CompactFunc(set, func(a, b T) bool { return compare(a, b) == 0 })
	return slices.DeleteFunc(set, func(member T) bool {
		_, removed := slices.BinarySearchFunc(remove, member, compare)
		return removed
	})
}
