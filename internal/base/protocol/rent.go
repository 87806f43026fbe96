package protocol

import (
	"math"
	"math/big"

	"github.com/stellar/go-stellar-sdk/xdr"
)

const minimumRentRate = 1000

// RentRate returns the price of 1 KiB of state, from which rent is computed. It rises from low to high as the mean of
// the state size window nears its target, and faster beyond it.
func RentRate(cost xdr.ConfigSettingContractLedgerCostV0, window []xdr.Uint64) int64 {
	size, target := int64(mean(window)), int64(cost.SorobanStateTargetSizeBytes)
	low, high := big.NewInt(int64(cost.RentFee1KbSorobanStateSizeLow)), big.NewInt(int64(cost.RentFee1KbSorobanStateSizeHigh))
	base, growth := low, big.NewInt(size)
	if size >= target {
		base = high
		growth.Mul(big.NewInt(size-target), big.NewInt(int64(cost.SorobanStateRentFeeGrowthFactor)))
	}
	if growth.Mul(growth, new(big.Int).Sub(high, low)); growth.Sign() < 0 {
		growth.SetInt64(0)
	}
	divisor := max(target, 1)
	growth.Add(growth, big.NewInt(divisor-1)).Div(growth, big.NewInt(divisor))
	if !growth.IsInt64() {
		growth.SetInt64(math.MaxInt64)
	}
	if growth.Add(growth, base); !growth.IsInt64() {
		return math.MaxInt64
	}
	return max(growth.Int64(), minimumRentRate)
}
