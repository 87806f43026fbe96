package query

import (
	"bytes"
	"iter"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/fault"
	"github.com/ledgerstore/ledgerstore/internal/ledgerkey"
	"github.com/ledgerstore/ledgerstore/store"
)

// contractItems yields, in key order, all that a contract needs to run: its storage and the entries of its code.
func contractItems(snapshot *store.Snapshot, contract xdr.ContractId, after *xdr.LedgerKey) (iter.Seq2[store.Item, error], error) {
	if err := checkContract(snapshot, contract); err != nil {
		return nil, err
	}
	code, err := codeOf(snapshot, contract)
	if err != nil {
		return nil, err
	}
	var cursor []byte
	if after != nil {
		if cursor, _, err = ledgerkey.Encode(*after); err != nil {
			return nil, err
		}
	}
	storage := ledgerkey.ContractPrefix(contract)
	var before, behind []store.Item
	for _, item := range code {
		switch key, _, err := ledgerkey.EncodeEntry(item.Entry); {
		case err != nil:
			return nil, err
		case bytes.Compare(key, cursor) <= 0, bytes.HasPrefix(key, storage):
		case bytes.Compare(key, storage) < 0:
			before = append(before, item)
		default:
			behind = append(behind, item)
		}
	}
	return func(yield func(store.Item, error) bool) {
		for _, item := range before {
			if !yield(item, nil) {
				return
			}
		}
		for item, err := range snapshot.Scan(store.Filter{Contract: &contract, After: after}) {
			if !yield(item, err) || err != nil {
				return
			}
		}
		for _, item := range behind {
			if !yield(item, nil) {
				return
			}
		}
	}, nil
}

// checkContract keeps an unknown contract from passing for one of which nothing expires.
func checkContract(snapshot *store.Snapshot, contract xdr.ContractId) error {
	for _, err := range snapshot.Scan(store.Filter{Contract: &contract}) {
		return err
	}
	return fault.New(ErrNoContract, "ledger %d has no instance and no storage of contract %s; check the address, and that the store is of its network and has reached its deployment",
		snapshot.Sequence(), strkey.MustEncode(strkey.VersionByteContract, contract[:]))
}

// codeOf follows a contract's instance to its Wasm, by way of another contract's entry if the instance refers to one.
func codeOf(snapshot *store.Snapshot, contract xdr.ContractId) (code []store.Item, err error) {
	item, err := snapshot.Lookup(instanceKey(contract))
	if err != nil || item.Status == store.Absent || item.Entry.Data.ContractData.Val.Instance == nil {
		return nil, err
	}
	executable := item.Entry.Data.ContractData.Val.Instance.Executable
	hash := executable.WasmHash
	if ref := executable.ExternalRef; ref != nil {
		tag := xdr.ScVal{Type: xdr.ScValTypeScvExecutableTag, ExecutableTag: &ref.Tag}
		if item, err = snapshot.Lookup(persistentKey(ref.ExecutableOwner, tag)); err != nil || item.Status == store.Absent {
			return nil, err
		}
		code = append(code, item)
		if value := item.Entry.Data.ContractData.Val.Bytes; value != nil && len(*value) == len(hash) {
			hash = new(xdr.Hash(*value))
		}
	}
	if hash == nil {
		return code, nil
	}
	item, err = snapshot.Lookup(xdr.LedgerKey{Type: xdr.LedgerEntryTypeContractCode, ContractCode: &xdr.LedgerKeyContractCode{Hash: *hash}})
	if err != nil || item.Status == store.Absent {
		return code, err
	}
	return append(code, item), nil
}

func instanceKey(contract xdr.ContractId) xdr.LedgerKey {
	address := xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeContract, ContractId: &contract}
	return persistentKey(address, xdr.ScVal{Type: xdr.ScValTypeScvLedgerKeyContractInstance})
}

func persistentKey(owner xdr.ScAddress, name xdr.ScVal) xdr.LedgerKey {
	data := xdr.LedgerKeyContractData{Contract: owner, Key: name, Durability: xdr.ContractDataDurabilityPersistent}
	return xdr.LedgerKey{Type: xdr.LedgerEntryTypeContractData, ContractData: &data}
}
