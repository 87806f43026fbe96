package protocol

import (
	"math"
	"math/bits"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// MemoryCosts are the network's estimates of the memory that contract code takes. There is one for each cost type, and
// each is a constant plus a multiple of some count, such as the number of functions.
type MemoryCosts []xdr.ContractCostParamEntry

// linearTermShift is the number of fraction bits in that multiple, which is a fixed-point number.
const linearTermShift = 7

// CodeSize returns a code entry's XDR size plus its estimated memory. From protocol 23, rent and the state size use it.
func (m MemoryCosts) CodeSize(code *xdr.ContractCodeEntry, xdrSize int) uint32 {
	total := uint64(xdrSize)
	if code.Ext.V1 == nil {
		total += m.cost(xdr.ContractCostTypeVmInstantiation, uint64(len(code.Code)))
	} else {
		in := code.Ext.V1.CostInputs
		// The ten ParseWasm cost types are numbered in this order.
		for i, count := range [...]xdr.Uint32{
			in.NInstructions, in.NFunctions, in.NGlobals, in.NTableEntries, in.NTypes,
			in.NDataSegments, in.NElemSegments, in.NImports, in.NExports, in.NDataSegmentBytes,
		} {
			total += m.cost(xdr.ContractCostTypeParseWasmInstructions+xdr.ContractCostType(i), uint64(count))
		}
	}
	return uint32(min(total, math.MaxUint32))
}

// cost returns one estimate. It has the same cap as the total, so that adding the estimates cannot overflow.
func (m MemoryCosts) cost(t xdr.ContractCostType, input uint64) uint64 {
	if int(t) >= len(m) {
		return 0
	}
	overflow, scaled := bits.Mul64(uint64(max(m[t].LinearTerm, 0)), input)
	if overflow != 0 {
		return math.MaxUint32
	}
	return min(uint64(max(m[t].ConstTerm, 0))+scaled>>linearTermShift, math.MaxUint32)
}
