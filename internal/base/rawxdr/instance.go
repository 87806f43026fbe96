package rawxdr

import (
	"encoding/binary"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// Executable says what a contract's instance runs: the hash of a Wasm, or else the key of the entry that ReferredWasm
// reads it from. Both are nil for an asset's contract, and for any other entry.
func Executable(entry []byte) (wasmHash, reference []byte) {
	executable := TypeOf[xdr.LedgerEntry]().At(entry).Field("Data", "ContractData", "Val", "Instance", "Executable")
	owner, _ := executable.Field("ExternalRef", "ExecutableOwner").Raw() // these fail only for another kind of executable
	if tag, err := executable.Field("ExternalRef", "Tag").Raw(); err == nil {
		word := func(value int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(value)) }
		return nil, slices.Concat(word(int32(xdr.LedgerEntryTypeContractData)), owner, word(int32(xdr.ScValTypeScvExecutableTag)), tag,
			word(int32(xdr.ContractDataDurabilityPersistent)))
	}
	wasmHash, _ = executable.Field("WasmHash").Bytes()
	return wasmHash, nil
}

// ReferredWasm returns the hash in an entry that instances refer to, or nil if it holds none.
func ReferredWasm(entry []byte) []byte {
	if hash, _ := TypeOf[xdr.LedgerEntry]().At(entry).Field("Data", "ContractData", "Val", "Bytes").Bytes(); len(hash) == len(xdr.Hash{}) {
		return hash
	}
	return nil
}
