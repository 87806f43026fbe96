package keepalive

import (
	"cmp"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/ops"
)

// A network is the prices and limits that a ledger sets for one transaction.
type network struct {
	rules       ops.Rules
	fees        feeRates
	restoredFor uint32 // the ledgers that a restored entry lives, counting the one that restores it
	frozen      map[string]bool

	most                                 usage
	maxFootprint                         uint32
	maxKeySize, maxDataSize, maxCodeSize uint32
}

func readNetwork(state ops.State) (n network, err error) {
	if n.rules, err = ops.NetworkRules(state); err != nil {
		return n, err
	}
	s := settings{state: state}
	n.fees = readFeeRates(&s)
	cost := value(s.need(xdr.ConfigSettingIdConfigSettingContractLedgerCostV0).ContractLedgerCost)
	n.most = usage{
		diskReadEntries: uint32(cost.TxMaxDiskReadEntries), diskReadBytes: uint32(cost.TxMaxDiskReadBytes),
		writeEntries: uint32(cost.TxMaxWriteLedgerEntries), writeBytes: uint32(cost.TxMaxWriteBytes),
		size: uint32(value(s.need(xdr.ConfigSettingIdConfigSettingContractBandwidthV0).ContractBandwidth).TxMaxSizeBytes),
	}
	if n.maxFootprint = n.most.diskReadEntries; n.fees.liveInMemory {
		n.maxFootprint = uint32(value(s.need(xdr.ConfigSettingIdConfigSettingContractLedgerCostExtV0).ContractLedgerCostExt).TxMaxFootprintEntries)
	}
	n.restoredFor = uint32(value(s.need(xdr.ConfigSettingIdConfigSettingStateArchival).StateArchivalSettings).MinPersistentTtl)
	n.maxKeySize = uint32(value(s.need(xdr.ConfigSettingIdConfigSettingContractDataKeySizeBytes).ContractDataKeySizeBytes))
	n.maxDataSize = uint32(value(s.need(xdr.ConfigSettingIdConfigSettingContractDataEntrySizeBytes).ContractDataEntrySizeBytes))
	n.maxCodeSize = uint32(value(s.need(xdr.ConfigSettingIdConfigSettingContractMaxSizeBytes).ContractMaxSizeBytes))
	n.frozen = map[string]bool{}
	frozen, _ := s.find(xdr.ConfigSettingIdConfigSettingFrozenLedgerKeys) // it exists from protocol 26
	for _, key := range value(frozen.FrozenLedgerKeys).Keys {
		n.frozen[string(key)] = true
	}
	return n, s.err
}

// settings reads the network's settings and keeps the first error. A setting that it could not read has no arm set.
type settings struct {
	state ops.State
	err   error
}

func (s *settings) find(id xdr.ConfigSettingId) (xdr.ConfigSettingEntry, bool) {
	entry, found, err := s.state.Get(xdr.LedgerKey{Type: xdr.LedgerEntryTypeConfigSetting, ConfigSetting: &xdr.LedgerKeyConfigSetting{ConfigSettingId: id}})
	s.err = cmp.Or(s.err, err)
	return value(entry.Data.ConfigSetting), found
}

func (s *settings) need(id xdr.ConfigSettingId) xdr.ConfigSettingEntry {
	setting, found := s.find(id)
	if !found && s.err == nil {
		s.err = fmt.Errorf("%w %v, which a transaction's fees and limits depend on", protocol.ErrMissingSetting, id)
	}
	return setting
}

func value[T any](arm *T) (v T) {
	if arm != nil {
		v = *arm
	}
	return v
}
