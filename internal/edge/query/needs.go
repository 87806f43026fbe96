package query

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// eachNeeded visits, in key order and once each, all that contracts need: their storage, their code, and their balances
// in tokens. passed hears of the other entries that it reads.
func (l Local) eachNeeded(ctx context.Context, contracts []xdr.ContractId, after xdr.LedgerKeyView, passed func(xdr.LedgerEntryView) error, visit func(store.RawItem) error) error {
	if len(contracts) > MaxContracts {
		return invalid("give at most %d contracts, not %d", MaxContracts, len(contracts))
	}
	contracts = slices.Compact(slices.SortedFunc(slices.Values(contracts), func(a, b xdr.ContractId) int { return bytes.Compare(a[:], b[:]) }))
	code, err := l.codeKeys(ctx, contracts, after)
	if err != nil {
		return err
	}
	// The search for balances leads, and the other two follow it, so that wherever it pauses all before is listed.
	storage, stop := iter.Pull2(l.storageOf(contracts, after))
	defer stop()
	own, ownErr, more := storage()
	reach := func(end []byte) (isListed bool, err error) {
		for err == nil {
			next := code
			if err = cmp.Or(ownErr, context.Cause(ctx)); more && err == nil {
				key, _ := ledgerkey.AppendEntryKey(nil, own.Entry) // the store has checked it
				if len(code) == 0 || bytes.Compare(key, code[0].ordered) <= 0 {
					next = []codeKey{{ordered: key}}
				}
			}
			if err != nil || len(next) == 0 || end != nil && bytes.Compare(next[0].ordered, end) > 0 {
				break
			}
			if isListed = bytes.Equal(next[0].ordered, end); len(code) > 0 && bytes.Equal(next[0].ordered, code[0].ordered) {
				code = code[1:]
			}
			if next[0].raw != nil {
				err = l.visitKey(ctx, next[0].raw, visit)
			} else if err = visit(own); err == nil {
				own, ownErr, more = storage()
			}
		}
		return isListed, err
	}
	meet := func(item store.RawItem, isBalance bool) error {
		key, _ := ledgerkey.AppendEntryKey(nil, item.Entry)
		if isListed, err := reach(key); isListed || err != nil {
			return err
		} else if isBalance {
			return visit(item)
		}
		return passed(item.Entry)
	}
	balances := store.Filter{AfterRaw: after, Passed: func(entry xdr.LedgerEntryView) error { return meet(store.RawItem{Entry: entry}, false) }}
	for _, contract := range contracts {
		balances.Holders = append(balances.Holders, contractHolder(contract))
	}
	if err := each(ctx, l.Snapshot.ScanRawItems(balances), func(item store.RawItem) error { return meet(item, isKeptAlive(item)) }); err != nil {
		return err
	}
	_, err = reach(nil)
	return err
}

// isKeptAlive reports whether an entry under [Balance, contract] counts as that contract's. Anyone can file one there,
// and one that is too large for a balance must not cost the contract rent.
func isKeptAlive(balance store.RawItem) bool {
	const maxBalanceSize = 512
	return len(balance.Entry) <= maxBalanceSize && !IsTemporary(balance.Entry)
}

// storageOf yields the storage of contracts that are in order.
func (l Local) storageOf(contracts []xdr.ContractId, after xdr.LedgerKeyView) iter.Seq2[store.RawItem, error] {
	return func(yield func(store.RawItem, error) bool) {
		for _, contract := range contracts {
			for item, err := range l.Snapshot.ScanRawItems(store.Filter{Contract: &contract, AfterRaw: after}) {
				if !yield(item, err) || err != nil {
					return
				}
			}
		}
	}
}

// A codeKey stands for an entry of code, since a thousand Wasm modules would take too much memory.
type codeKey struct{ ordered, raw []byte }

// codeKeys returns, in order, the keys of the contracts' code that lie behind a key.
func (l Local) codeKeys(ctx context.Context, contracts []xdr.ContractId, after xdr.LedgerKeyView) (keys []codeKey, err error) {
	start, _ := ledgerkey.OfView(after) // it is nil without a cursor
	for _, contract := range contracts {
		if err := checkContract(ctx, l, contract); err != nil {
			return nil, err
		}
		code, err := codeOf(ctx, l, contract)
		for _, item := range code {
			ordered, orderedErr := ledgerkey.AppendEntryKey(nil, item.Entry)
			raw, rawErr := ledgerkey.AppendRawKey(nil, item.Entry)
			if err = cmp.Or(err, orderedErr, rawErr); bytes.Compare(ordered, start) > 0 {
				keys = append(keys, codeKey{ordered, raw})
			}
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(keys, func(a, b codeKey) int { return bytes.Compare(a.ordered, b.ordered) })
	return slices.CompactFunc(keys, func(a, b codeKey) bool { return bytes.Equal(a.ordered, b.ordered) }), nil
}

// collectionOf starts the XDR of a vector or a map with that many items.
func collectionOf(t xdr.ScValType, items int) []byte {
	const present int32 = 1
	return tagged(t, tagged(present), tagged(int32(items)))
}

// checkContract refuses a contract that the ledger does not have. An empty answer would look like a healthy contract.
func checkContract(ctx context.Context, source Source, contract xdr.ContractId) error {
	for _, err := range itemsOf(ctx, source, Query{Filter: store.Filter{Contract: &contract}}) {
		return err
	}
	header, err := ReadHeader(ctx, source)
	if err != nil {
		return err
	}
	return fault.New(ErrNoContract, "ledger %d has no instance and no storage of contract %s; check the address, and that the store is of its network and has reached its deployment",
		header.Ledger, ContractAddress(contract))
}

// codeOf follows a contract's instance to its Wasm, by way of another contract's entry if the instance refers to one.
func codeOf(ctx context.Context, source Source, contract xdr.ContractId) (code []store.RawItem, err error) {
	item, err := lookup(ctx, source, instanceKey(contract))
	if err != nil {
		return nil, err
	}
	hash, reference := rawxdr.Executable(item.Entry)
	if reference != nil {
		if item, err = lookup(ctx, source, reference); err != nil || item.Status == store.Absent {
			return nil, err
		}
		code, hash = append(code, item), rawxdr.ReferredWasm(item.Entry)
	}
	if hash == nil {
		return code, nil
	}
	item, err = lookup(ctx, source, tagged(xdr.LedgerEntryTypeContractCode, hash))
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
