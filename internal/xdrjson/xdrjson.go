// Package xdrjson writes ledger entries and keys as SEP-51 JSON, byte for byte
// as the Rust implementation behind stellar-rpc does.
//
// The output is one line of printable ASCII, and the caller owns it. All
// functions are safe for concurrent use. They fail only on a value that the
// SDK's decoder cannot produce: a nil union arm, an unknown enum value, an
// oversized signed payload, or nesting beyond the decoder's default limit.
// The length limits of other strings and lists are not checked.
package xdrjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"
)

var (
	entryEncoder = encoderFor[xdr.LedgerEntry]()
	keyEncoder   = encoderFor[xdr.LedgerKey]()
	dataEncoder  = encoderFor[xdr.LedgerEntryData]()
	extEncoder   = encoderFor[xdr.LedgerEntryExt]()

	writers = sync.Pool{New: func() any { return new(writer) }}
)

// Entry returns a whole ledger entry as JSON.
func Entry(entry xdr.LedgerEntry) (json.RawMessage, error) { return entryEncoder(entry) }

// Key returns a ledger key as JSON: stellar-rpc's keyJson.
func Key(key xdr.LedgerKey) (json.RawMessage, error) { return keyEncoder(key) }

// EntryData returns an entry's body as JSON: stellar-rpc's dataJson.
func EntryData(data xdr.LedgerEntryData) (json.RawMessage, error) { return dataEncoder(data) }

// EntryExt returns an entry's extension as JSON: stellar-rpc's extJson.
func EntryExt(ext xdr.LedgerEntryExt) (json.RawMessage, error) { return extEncoder(ext) }

// encoderFor plans T on first use, so a program that prints no JSON pays nothing.
func encoderFor[T any]() func(T) (json.RawMessage, error) {
	root := reflect.TypeFor[T]()
	planned := sync.OnceValue(func() *plan { return planner{}.of(root) })
	return func(value T) (json.RawMessage, error) {
		w := writers.Get().(*writer)
		defer writers.Put(w)
		*w = writer{buf: w.buf[:0]}
		if err := planned().write(w, reflect.ValueOf(&value).Elem()); err != nil {
			return nil, fmt.Errorf("write %s as JSON: %w", root.Name(), err)
		}
		return bytes.Clone(w.buf), nil
	}
}
