// Package xdrjson writes XDR as SEP-51 JSON, and reads it back. For ledger entries and keys the JSON is byte for byte
// that of the Rust implementation behind stellar-rpc.
//
// It works from the bytes, by the schema of package rawxdr, so it also writes the arms that are newer than the SDK.
// The output is one line of printable ASCII. All functions are safe for concurrent use.
package xdrjson

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

var (
	entryType = rawxdr.TypeOf[xdr.LedgerEntry]()
	keyType   = rawxdr.TypeOf[xdr.LedgerKey]()
)

// AppendEntry appends the JSON of raw, which must be exactly one valid LedgerEntry.
func AppendEntry(dst, raw []byte) ([]byte, error) { return appendChecked(dst, entryType, raw) }

// AppendKey appends the JSON of raw, which must be exactly one valid LedgerKey.
func AppendKey(dst, raw []byte) ([]byte, error) { return appendChecked(dst, keyType, raw) }

func appendChecked(dst []byte, t *rawxdr.Type, raw []byte) ([]byte, error) {
	if err := t.Check(raw); err != nil {
		return nil, err
	}
	dst, _ = planOf(t.Shape()).write(dst, raw)
	return dst, nil
}

// Append appends the JSON of any value, such as one field of an entry.
func Append(dst []byte, v rawxdr.Value) ([]byte, error) {
	raw, err := v.Raw()
	if err != nil {
		return nil, err
	}
	dst, _ = planOf(v.Shape()).write(dst, raw)
	return dst, nil
}

// Text returns a value's JSON for people to read: an address, a number, a hash or an enum's name has no quotes.
func Text(v rawxdr.Value) (string, error) {
	text, err := Append(nil, v)
	if err == nil && text[0] == '"' {
		text = text[1 : len(text)-1]
	}
	return string(text), err
}
