package protocol

import (
	"math"
	"math/bits"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// MemoryCosts are the linear models, by cost type, of what contract code takes in memory.
type MemoryCosts []xdr.ContractCostParamEntry

// linearTermShift is the number of fraction bits in a model's linear term.
const linearTermShift = 7

// CodeSize returns what a code entry of the given XDR size counts for, in rent and state size, from protocol 23.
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

// cost is capped where the total will be, so that sums cannot overflow.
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
