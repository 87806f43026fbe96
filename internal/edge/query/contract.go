package query

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/store"
)

// needs are the entries that some contracts depend on: their storage, their code, and their balances in tokens.
type needs struct {
	contracts []xdr.ContractId    // in order
	code      []xdr.LedgerKeyView // not the entries, since a thousand Wasm modules would take too much memory
}

// eachNeeded visits, in key order and once each, all that contracts need. passed hears of the other entries that it reads.
func (l Local) eachNeeded(ctx context.Context, contracts []xdr.ContractId, after xdr.LedgerKeyView, passed func(xdr.LedgerEntryView) error, visit func(store.RawItem) error) error {
	n, err := needsOf(l.Snapshot, contracts)
	if err == nil {
		err = n.eachData(ctx, l.Snapshot, after, passed, visit)
	}
	for _, key := range n.code {
		if err == nil && (Row{Key: key}).Type() == xdr.LedgerEntryTypeContractCode && bytes.Compare(key, after) > 0 {
			err = l.visitKey(ctx, key, visit)
		}
	}
	return err
}

func needsOf(snapshot *store.Snapshot, contracts []xdr.ContractId) (n needs, err error) {
	if len(contracts) > MaxContracts {
		return n, invalid("give at most %d contracts, not %d", MaxContracts, len(contracts))
	}
	for _, contract := range contracts {
		if err := checkContract(snapshot, contract); err != nil {
			return n, err
		}
		code, err := codeOf(snapshot.LookupRaw, contract)
		if err != nil {
			return n, err
		}
		for _, item := range code {
			key, err := ledgerkey.AppendRawKey(nil, item.Entry)
			if err != nil {
				return n, err
			}
			n.code = append(n.code, key)
		}
	}
	n.contracts = slices.SortedFunc(slices.Values(contracts), compareContracts)
	slices.SortFunc(n.code, slices.Compare)
	n.code = slices.CompactFunc(n.code, slices.Equal)
	return n, nil
}

func compareContracts(a, b xdr.ContractId) int { return bytes.Compare(a[:], b[:]) }

var errSeek = errors.New("the scan goes on at a later key")

// eachData visits the needed contract data. Any contract may be a token, so it reads them all, but it skips through each.
func (n needs) eachData(ctx context.Context, snapshot *store.Snapshot, after xdr.LedgerKeyView, passed func(xdr.LedgerEntryView) error, visit func(store.RawItem) error) error {
	const stepsPerSeek = 16
	filter := store.Filter{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData}, AfterRaw: after}
	var key []byte
	steps := 0
	step := func(item store.RawItem) (err error) {
		if key, err = ledgerkey.AppendRawKey(key[:0], item.Entry); err != nil {
			return err
		}
		if n.include(key, item.Entry) {
			return visit(item)
		}
		steps++
		if err := passed(item.Entry); err != nil || steps%stepsPerSeek != 0 {
			return err
		}
		if filter.AfterRaw = n.skipFrom(key); filter.AfterRaw != nil {
			return errSeek
		}
		return nil
	}
	for {
		if err := each(ctx, snapshot.ScanRawItems(filter), step); !errors.Is(err, errSeek) {
			return err
		}
	}
}

func (n needs) include(key []byte, entry xdr.LedgerEntryView) bool {
	// Anyone can file an entry under a contract's name. One that is too large for a balance must not cost it rent.
	const maxBalanceSize = 512
	_, isCode := slices.BinarySearchFunc(n.code, key, slices.Compare)
	owner, _ := keyType.At(key).Field("ContractData", "Contract", "ContractId").Bytes()
	return isCode || n.hasContract(owner) || len(entry) <= maxBalanceSize && n.hasContract(holderOf(key))
}

func (n needs) hasContract(id []byte) bool {
	_, found := slices.BinarySearchFunc(n.contracts, id, func(c xdr.ContractId, id []byte) int { return bytes.Compare(c[:], id) })
	return found
}

// skipFrom returns a later key up to which nothing is needed, or nil. It takes the key of an entry that is not needed.
func (n needs) skipFrom(key xdr.LedgerKeyView) xdr.LedgerKeyView {
	here, _ := ledgerkey.OfView(key) // all of these keys are well formed
	isAhead := func(other xdr.LedgerKeyView) bool {
		ordered, _ := ledgerkey.OfView(other)
		return bytes.Compare(ordered, here) > 0
	}
	owner, _ := keyType.At(key).Field("ContractData", "Contract").Raw()
	if account := tagged(xdr.ScAddressTypeScAddressTypeAccount, tagged(xdr.PublicKeyTypePublicKeyTypeEd25519)); bytes.HasPrefix(owner, account) {
		owner = slices.Concat(account, bytes.Repeat([]byte{0xff}, len(xdr.Uint256{}))) // accounts own only nonces, so skip them all
	}
	// A temporary key comes just before its persistent twin.
	beforeBalance := func(i int) xdr.LedgerKeyView {
		return tagged(xdr.LedgerEntryTypeContractData, owner, balanceOf, n.contracts[i][:], tagged(xdr.ContractDataDurabilityTemporary))
	}
	if i := sort.Search(len(n.contracts), func(i int) bool {
		return isAhead(persistentKey(owner, slices.Concat(balanceOf, n.contracts[i][:])))
	}); i < len(n.contracts) {
		if next := beforeBalance(i); isAhead(next) {
			return next
		}
		return nil
	}
	// Only the tags that name a Wasm come after nonces.
	if last := persistentKey(owner, tagged(xdr.ScValTypeScvLedgerKeyNonce, binary.BigEndian.AppendUint64(nil, math.MaxInt64))); isAhead(last) {
		return last
	}
	return nil
}

// balanceOf starts the storage key [Balance, C...], under which a token keeps what a contract holds.
var balanceOf = slices.Concat(collectionOf(xdr.ScValTypeScvVec, 2), tagged(xdr.ScValTypeScvSymbol, counted("Balance")),
	tagged(xdr.ScValTypeScvAddress, tagged(xdr.ScAddressTypeScAddressTypeContract)))

// holderOf returns the ID of the contract whose balance a key names, or nil.
func holderOf(key []byte) []byte {
	name, _ := keyType.At(key).Field("ContractData", "Key").Raw()
	if id, found := bytes.CutPrefix(name, balanceOf); found && bytes.HasSuffix(key, tagged(xdr.ContractDataDurabilityPersistent)) {
		return id
	}
	return nil
}

// collectionOf starts the XDR of a vector or a map with that many items.
func collectionOf(t xdr.ScValType, items int) []byte {
	const present int32 = 1
	return tagged(t, tagged(present), tagged(int32(items)))
}

// checkContract refuses a contract that the ledger does not have. An empty answer would look like a healthy contract.
func checkContract(snapshot *store.Snapshot, contract xdr.ContractId) error {
	for _, err := range snapshot.ScanRawItems(store.Filter{Contract: &contract}) {
		return err
	}
	return fault.New(ErrNoContract, "ledger %d has no instance and no storage of contract %s; check the address, and that the store is of its network and has reached its deployment",
		snapshot.Sequence(), ContractAddress(contract))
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
