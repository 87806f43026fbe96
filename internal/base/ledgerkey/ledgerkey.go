// Package ledgerkey encodes ledger keys so that Pebble sorts them as a bucket does.
//
// A bucket compares keys field by field, and that is not the order of their XDR. For example, it puts "aa" before "b",
// while XDR starts a string with its length. This package calls a key's XDR its raw form, and its encoding its ordered
// form. The ordered form has the same fields in the same sequence, each written so that it compares as bytes:
//
//   - a union's tag, a bool or an optional's presence is one byte;
//   - an integer is big-endian, with the sign bit flipped if it is signed;
//   - a string has each 00 written as 00 FF, and ends with 00 00;
//   - a vector has 01 before each element, and ends with 00.
//
// No encoded key is a prefix of another. The encoding is part of the store's format.
package ledgerkey

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// AppendKey appends the ordered form of the raw LedgerKey, which must be exactly one key.
func AppendKey(dst, rawKey []byte) ([]byte, error) {
	w := walker{in: rawKey, out: dst}
	w.fields(w.entryType())
	if w.err == nil && w.pos != len(rawKey) {
		w.fail("bytes follow the key")
	}
	return w.out, w.err
}

// AppendEntryKey appends the ordered form of the key inside a raw LedgerEntry. It reads no further than the key.
func AppendEntryKey(dst, rawEntry []byte) ([]byte, error) {
	// A merge calls this for nearly every record, and a struct literal would be built aside and then copied.
	var w walker
	w.in, w.out = rawEntry, dst
	w.fields(w.entryHead())
	return w.out, w.err
}

// AppendRawKey appends the raw LedgerKey of a raw LedgerEntry.
func AppendRawKey(dst, rawEntry []byte) ([]byte, error) {
	w := walker{in: rawEntry, out: make([]byte, 0, 160)}
	entryType := w.entryHead()
	start := w.pos
	if w.fields(entryType); w.err != nil {
		return nil, w.err
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(entryType))
	return append(dst, rawEntry[start:w.pos]...), nil
}

// Encode returns a key's ordered form and its XDR.
func Encode(key xdr.LedgerKey) (ordered, raw []byte, err error) {
	if raw, err = rawxdr.Append(make([]byte, 0, 192), &key); err != nil {
		return nil, nil, err
	}
	// The spare capacity usually holds the ordered form too.
	ordered, err = AppendKey(raw[len(raw):], raw)
	return ordered, raw[:len(raw):len(raw)], err
}

// EncodeEntry returns an entry's ordered key and its XDR, or an error if rawxdr.CheckEntry refuses the entry.
func EncodeEntry(entry xdr.LedgerEntry) (key, raw []byte, err error) {
	if raw, err = rawxdr.Append(nil, &entry); err == nil {
		err = rawxdr.CheckEntry(raw)
	}
	if err != nil {
		return nil, nil, err
	}
	key, err = AppendEntryKey(make([]byte, 0, 96), raw)
	return key, raw, err
}

// Type returns the entry type of an ordered key.
func Type(key []byte) xdr.LedgerEntryType { return xdr.LedgerEntryType(key[0]) }

// HasTTL reports whether an ordered key is contract data or code, the two types that have a TTL entry.
func HasTTL(key []byte) bool {
	return Type(key) == xdr.LedgerEntryTypeContractData || Type(key) == xdr.LedgerEntryTypeContractCode
}

// IsTemporary reports whether an ordered key is temporary contract data.
func IsTemporary(key []byte) bool {
	return Type(key) == xdr.LedgerEntryTypeContractData && key[len(key)-1] == byte(xdr.ContractDataDurabilityTemporary)
}

// TTL returns the ordered key of the TTL entry with the given key hash.
func TTL(keyHash xdr.Hash) []byte {
	return append(append(make([]byte, 0, 1+len(keyHash)), byte(xdr.LedgerEntryTypeTtl)), keyHash[:]...)
}

// TTLOfKey returns the ordered key of the TTL entry that belongs to a raw LedgerKey.
func TTLOfKey(rawKey []byte) []byte { return TTL(sha256.Sum256(rawKey)) }

// TTLOfEntry returns the ordered key of the TTL entry that belongs to a raw LedgerEntry.
func TTLOfEntry(rawEntry []byte) ([]byte, error) {
	rawKey, err := AppendRawKey(make([]byte, 0, 192), rawEntry)
	return TTLOfKey(rawKey), err
}

// KeyHash returns the hash inside the ordered key of a TTL entry.
func KeyHash(ttlKey []byte) xdr.Hash { return xdr.Hash(ttlKey[1:]) }

// Setting returns the ordered key of a network setting.
func Setting(id xdr.ConfigSettingId) []byte {
	return binary.BigEndian.AppendUint32([]byte{byte(xdr.LedgerEntryTypeConfigSetting)}, uint32(id)^1<<31)
}

// TypePrefix returns the bytes that start every ordered key of one type.
func TypePrefix(t xdr.LedgerEntryType) []byte { return []byte{byte(t)} }

// AccountPrefix returns the bytes that start an account's ordered keys of type t, or nil if that type has no owner.
func AccountPrefix(t xdr.LedgerEntryType, account xdr.Uint256) []byte {
	switch t {
	case xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeTrustline, xdr.LedgerEntryTypeOffer, xdr.LedgerEntryTypeData:
		return append([]byte{byte(t), byte(xdr.PublicKeyTypePublicKeyTypeEd25519)}, account[:]...)
	default:
		return nil
	}
}

// ContractPrefix returns the bytes that start the ordered keys of one contract's storage.
func ContractPrefix(contract xdr.ContractId) []byte {
	return append([]byte{byte(xdr.LedgerEntryTypeContractData), byte(xdr.ScAddressTypeScAddressTypeContract)}, contract[:]...)
}

// Describe names an ordered key in an error message.
func Describe(key []byte) string {
	const shown = 48
	if len(key) > shown {
		return fmt.Sprintf("%s %x...", TypeName(Type(key)), key[1:shown])
	}
	return fmt.Sprintf("%s %x", TypeName(Type(key)), key[1:])
}

var typeNames = [...]string{
	"account", "trustline", "offer", "data", "claimable_balance", "liquidity_pool",
	"contract_data", "contract_code", "config_setting", "ttl",
}

// Types is the number of entry types, which are numbered from zero.
const Types = len(typeNames)

// TypeName returns an entry type's SEP-51 name.
func TypeName(t xdr.LedgerEntryType) string {
	if t < 0 || int(t) >= Types {
		return fmt.Sprintf("entry type %d", t)
	}
	return typeNames[t]
}
