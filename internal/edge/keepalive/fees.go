package keepalive

import (
	"math/bits"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
)

// A usage is what a transaction declares, counted as the network's fees and limits count it.
type usage struct {
	instructions                   uint32
	diskReadEntries, diskReadBytes uint32
	writeEntries, writeBytes       uint32
	size                           uint32 // of the signed envelope
}

func (u usage) within(most usage) bool {
	return u.diskReadEntries <= most.diskReadEntries && u.diskReadBytes <= most.diskReadBytes &&
		u.writeEntries <= most.writeEntries && u.writeBytes <= most.writeBytes && u.size <= most.size
}

// feeRates are in stroops: for 10,000 instructions, for one entry, or for 1 KiB.
type feeRates struct {
	instructions, diskReadEntry, writeEntry   xdr.Int64
	diskReadKiB, writeKiB, sizeKiB, resultKiB xdr.Int64
	// liveInMemory is set from protocol 23, when live contract entries stopped counting as read from disk.
	liveInMemory bool
}

func readFeeRates(s *settings) feeRates {
	cost := value(s.need(xdr.ConfigSettingIdConfigSettingContractLedgerCostV0).ContractLedgerCost)
	rates := feeRates{
		instructions:  value(s.need(xdr.ConfigSettingIdConfigSettingContractComputeV0).ContractCompute).FeeRatePerInstructionsIncrement,
		diskReadEntry: cost.FeeDiskReadLedgerEntry, writeEntry: cost.FeeWriteLedgerEntry, diskReadKiB: cost.FeeDiskRead1Kb,
		sizeKiB:      value(s.need(xdr.ConfigSettingIdConfigSettingContractBandwidthV0).ContractBandwidth).FeeTxSize1Kb,
		resultKiB:    value(s.need(xdr.ConfigSettingIdConfigSettingContractHistoricalDataV0).ContractHistoricalData).FeeHistorical1Kb,
		liveInMemory: s.state.Protocol() >= protocol.HotArchive,
	}
	if rates.liveInMemory {
		rates.writeKiB = value(s.need(xdr.ConfigSettingIdConfigSettingContractLedgerCostExtV0).ContractLedgerCostExt).FeeWrite1Kb
	} else {
		window := value(s.need(xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow).LiveSorobanStateSizeWindow)
		rates.writeKiB = xdr.Int64(protocol.RentRate(cost, window))
	}
	return rates
}

// nonRefundable returns the part of the resource fee that the declared resources cost, whatever the transaction does.
// It follows compute_transaction_resource_fee of the Soroban host.
func (r feeRates) nonRefundable(u usage) int64 {
	const instructionUnit, kib, resultSize = 10_000, 1024, 300
	return charge(u.instructions, r.instructions, instructionUnit) +
		charge(u.diskReadEntries, r.diskReadEntry, 1) + charge(u.diskReadBytes, r.diskReadKiB, kib) +
		charge(u.writeEntries, r.writeEntry, 1) + charge(u.writeBytes, r.writeKiB, kib) +
		charge(u.size, r.sizeKiB, kib) + charge(u.size+resultSize, r.resultKiB, kib)
}

// unpayable is more than any transaction can pay. Prices stop there, so that their sums cannot overflow.
const unpayable = 1 << 50

// charge prices an amount at a rate for each unit, and rounds up.
func charge(amount uint32, rate xdr.Int64, unit int64) int64 {
	overflow, product := bits.Mul64(uint64(amount), uint64(max(rate, 0)))
	if overflow != 0 || product/uint64(unit) >= unpayable {
		return unpayable
	}
	return (int64(product) + unit - 1) / unit
}
