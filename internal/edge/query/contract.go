package query

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// A part is some neighbouring keys that a contract needs: all of its storage, or else one entry of its code.
type part struct {
	start   []byte // the ordered key, or the prefix of the storage
	storage *xdr.ContractId
	code    xdr.LedgerKeyView // not the entry, since a thousand Wasm modules would take too much memory
}

// contractItems yields, in key order and once each, all that contracts need to run: their storage and the entries of
// their code.
func contractItems(snapshot *store.Snapshot, contracts []xdr.ContractId, after xdr.LedgerKeyView) (iter.Seq2[store.RawItem, error], error) {
	parts, err := partsOf(snapshot, contracts)
	if err != nil {
		return nil, err
	}
	var cursor []byte
	if after != nil {
		if cursor, err = ledgerkey.OfView(after); err != nil {
			return nil, err
		}
	}
	return func(yield func(store.RawItem, error) bool) {
		for _, p := range parts {
			if p.storage != nil {
				for item, err := range snapshot.ScanRawItems(store.Filter{Contract: p.storage, AfterRaw: after}) {
					if !yield(item, err) || err != nil {
						return
					}
				}
			} else if bytes.Compare(p.start, cursor) > 0 {
				if item, err := snapshot.LookupRaw(p.code); !yield(item, err) || err != nil {
					return
				}
			}
		}
	}, nil
}

// partsOf returns the contracts' parts in key order. No key is in two of them.
func partsOf(snapshot *store.Snapshot, contracts []xdr.ContractId) (parts []part, err error) {
	if len(contracts) > MaxContracts {
		return nil, invalid("give at most %d contracts, not %d", MaxContracts, len(contracts))
	}
	for _, contract := range contracts {
		if err := checkContract(snapshot, contract); err != nil {
			return nil, err
		}
		code, err := codeOf(snapshot.LookupRaw, contract)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part{start: ledgerkey.ContractPrefix(contract), storage: &contract})
		for _, item := range code {
			start, err := ledgerkey.AppendEntryKey(nil, item.Entry)
			key, keyErr := ledgerkey.AppendRawKey(nil, item.Entry)
			if err = cmp.Or(err, keyErr); err != nil {
				return nil, err
			}
			parts = append(parts, part{start: start, code: key})
		}
	}
	slices.SortFunc(parts, func(a, b part) int { return bytes.Compare(a.start, b.start) })
	distinct := parts[:1]
	for _, p := range parts[1:] {
		if !bytes.HasPrefix(p.start, distinct[len(distinct)-1].start) {
			distinct = append(distinct, p)
		}
	}
	return distinct, nil
}

// checkContract refuses a contract that the ledger does not have. An empty answer would look like a healthy contract.
func checkContract(snapshot *store.Snapshot, contract xdr.ContractId) error {
	for _, err := range snapshot.ScanRawItems(store.Filter{Contract: &contract}) {
		return err
	}
	return fault.New(ErrNoContract, "ledger %d has no instance and no storage of contract %s; check the address, and that the store is of its network and has reached its deployment",
		snapshot.Sequence(), strkey.MustEncode(strkey.VersionByteContract, contract[:]))
}

// codeOf follows a contract's instance to its Wasm, by way of another contract's entry if the instance refers to one.
func codeOf(lookup func(xdr.LedgerKeyView) (store.RawItem, error), contract xdr.ContractId) (code []store.RawItem, err error) {
	item, err := lookup(instanceKey(contract))
	if err != nil || item.Status == store.Absent {
		return nil, err
	}
	// The entry is valid XDR, so reading a field fails only if the executable is of another kind.
	executable := storedValue(item).Field("Instance", "Executable")
	hash, _ := executable.Field("WasmHash").Bytes()
	owner, ownerErr := executable.Field("ExternalRef", "ExecutableOwner").Raw()
	tag, tagErr := executable.Field("ExternalRef", "Tag").Raw()
	if cmp.Or(ownerErr, tagErr) == nil {
		item, err = lookup(persistentKey(owner, tagged(xdr.ScValTypeScvExecutableTag, tag)))
		if err != nil || item.Status == store.Absent {
			return nil, err
		}
		code = append(code, item)
		hash, _ = storedValue(item).Field("Bytes").Bytes()
	}
	if len(hash) != len(xdr.Hash{}) {
		return code, nil
	}
	item, err = lookup(tagged(xdr.LedgerEntryTypeContractCode, hash))
	if err != nil || item.Status == store.Absent {
		return code, err
	}
	return append(code, item), nil
}

// isStorageOf reports whether a key is that of a contract's storage or instance.
func isStorageOf(contract xdr.ContractId, key []byte) bool {
	return bytes.HasPrefix(key, tagged(xdr.LedgerEntryTypeContractData, contractAddress(contract)))
}

func contractAddress(contract xdr.ContractId) []byte {
	return tagged(xdr.ScAddressTypeScAddressTypeContract, contract[:])
}

func storedValue(item store.RawItem) rawxdr.Value {
	return entryType.At(item.Entry).Field("Data", "ContractData", "Val")
}

func instanceKey(contract xdr.ContractId) xdr.LedgerKeyView {
	return persistentKey(contractAddress(contract), tagged(xdr.ScValTypeScvLedgerKeyContractInstance))
}

// persistentKey takes the XDR of an address and of a value.
func persistentKey(owner, name []byte) xdr.LedgerKeyView {
	return tagged(xdr.LedgerEntryTypeContractData, owner, name, tagged(xdr.ContractDataDurabilityPersistent))
}

// tagged returns the XDR of an enum's value, or of a union with the XDR of its arm's fields.
func tagged[Tag ~int32](tag Tag, fields ...[]byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(tag)), slices.Concat(fields...)...)
}
