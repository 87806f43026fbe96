package ledgerkey

// This file knows the storage keys that mean the same in every contract. A name is the part of an ordered key of
// contract data that follows the contract's ID, or the start of that part.

import (
	"bytes"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// ContractPrefixSize is the length of a ContractPrefix.
const ContractPrefixSize = 2 + hashSize

// The marks inside an ordered vector.
const present, element, vectorEnd = 1, 1, 0

var (
	// InstanceName is the name of a contract's instance.
	InstanceName = []byte{byte(xdr.ScValTypeScvLedgerKeyContractInstance)}

	balanceWord = append([]byte{byte(xdr.ScValTypeScvVec), present, element, byte(xdr.ScValTypeScvSymbol)}, "Balance\x00\x00"...)
	balanceHead = slices.Concat(balanceWord, []byte{element, byte(xdr.ScValTypeScvAddress)})
)

// ContractsPrefix starts the ordered keys of all contracts' storage. It leaves out the nonces, which accounts own.
func ContractsPrefix() []byte { return ContractPrefix(xdr.ContractId{})[:ContractPrefixSize-hashSize] }

// BalancesPrefix starts the ordered keys of the balances in an asset's contract: vectors that begin with the symbol Balance.
func BalancesPrefix(contract xdr.ContractId) []byte {
	return append(ContractPrefix(contract), balanceWord...)
}

func nameOf(key []byte) []byte {
	if len(key) < ContractPrefixSize || Type(key) != xdr.LedgerEntryTypeContractData || key[1] != byte(xdr.ScAddressTypeScAddressTypeContract) {
		return nil
	}
	return key[ContractPrefixSize:]
}

// IsInstance reports whether an ordered key is that of a contract's instance.
func IsInstance(key []byte) bool { return bytes.HasPrefix(nameOf(key), InstanceName) }

// Holder returns the ordered form of an account's or a contract's address, and nil for any other.
func Holder(address xdr.ScAddress) []byte {
	switch kind := byte(address.Type); {
	case address.Type == xdr.ScAddressTypeScAddressTypeAccount && address.AccountId != nil && address.AccountId.Ed25519 != nil:
		return append([]byte{kind, byte(xdr.PublicKeyTypePublicKeyTypeEd25519)}, address.AccountId.Ed25519[:]...)
	case address.Type == xdr.ScAddressTypeScAddressTypeContract && address.ContractId != nil:
		return append([]byte{kind}, address.ContractId[:]...)
	default:
		return nil
	}
}

// BalanceName returns the name of the storage key [Balance, holder], under which a token keeps what an address holds.
func BalanceName(holder []byte) []byte { return slices.Concat(balanceHead, holder, []byte{vectorEnd}) }

// HolderOf returns the Holder whose balance an ordered key names, or nil.
func HolderOf(key []byte) []byte {
	rest, found := bytes.CutPrefix(nameOf(key), balanceHead)
	if !found || len(rest) == 0 || rest[0] > byte(xdr.ScAddressTypeScAddressTypeContract) {
		return nil
	}
	size := 1 + hashSize
	if rest[0] == byte(xdr.ScAddressTypeScAddressTypeAccount) {
		size++ // the type of its key
	}
	if len(rest) <= size || rest[size] != vectorEnd {
		return nil
	}
	return rest[:size]
}
