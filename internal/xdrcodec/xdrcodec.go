// Package xdrcodec converts between XDR and the SDK's Go values within fixed bounds and without panics.
package xdrcodec

import (
	"errors"
	"fmt"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"
	xdr3 "github.com/stellar/go-xdr/xdr3"

	"github.com/ledgerstore/ledgerstore/internal/record"
)

// MaxDepth is stellar-core's limit on XDR nesting: 1,500.
const MaxDepth = xdr3.DecodeDefaultMaxDepth

// The SDK's decoder keeps to MaxDepth, and believes no length that is more than the input has left.
var decoders = sync.Pool{New: func() any { return xdr.NewBytesDecoder() }}

// Decode fills v from raw, which must hold exactly one value. v shares no bytes with raw.
func Decode(raw []byte, v xdr.DecoderFrom) error {
	decoder := decoders.Get().(*xdr.BytesDecoder)
	n, err := decoder.DecodeBytes(v, raw)
	decoders.Put(decoder)
	if err != nil {
		return rootCause(err)
	}
	if n != len(raw) {
		return fmt.Errorf("%d bytes follow the XDR value", len(raw)-n)
	}
	return nil
}

// Entry decodes the result of a read, in which nil means that the entry is absent.
func Entry(raw []byte, readErr error) (entry xdr.LedgerEntry, found bool, err error) {
	if raw == nil || readErr != nil {
		return entry, false, readErr
	}
	if err := Decode(raw, &entry); err != nil {
		return xdr.LedgerEntry{}, false, err
	}
	return entry, true, nil
}

// rootCause drops the SDK's prefix per nesting level, which makes a message thousands of words long.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("invalid XDR: %w", err)
}

var encoders = sync.Pool{New: func() any { return xdr.NewEncodingBuffer() }}

// Append appends v's encoding to dst.
func Append(dst []byte, v xdr.EncoderTo) (_ []byte, err error) {
	encoder := encoders.Get().(*xdr.EncodingBuffer)
	defer func() {
		encoders.Put(encoder)
		// The generated encoders dereference the arm that a union's tag names without checking it.
		if recover() != nil {
			err = fmt.Errorf("malformed %T: a union lacks the value that its type names", v)
		}
	}()
	raw, err := encoder.UnsafeMarshalBinary(v)
	if err != nil {
		return nil, fmt.Errorf("malformed %T: %w", v, err)
	}
	return append(dst, raw...), nil
}

// CheckEntry reports whether raw is exactly one LedgerEntry within the schema's bounds, which encoding does not check.
func CheckEntry(raw []byte) error {
	if limit := record.MaxEntrySize - 4; len(raw) > limit { // a bucket record adds its type
		return fmt.Errorf("a ledger entry has %d bytes and the limit is %d", len(raw), limit)
	}
	view := xdr.LedgerEntryView(raw)
	if err := view.ValidateFull(); err != nil {
		return fmt.Errorf("malformed ledger entry: %w", err)
	}
	if exact, err := view.Raw(); err != nil || len(exact) != len(raw) {
		return errors.New("malformed ledger entry: bytes follow its end")
	}
	return nil
}

// EncodeEntry returns the XDR of an entry that is fit to be stored.
func EncodeEntry(entry xdr.LedgerEntry) ([]byte, error) {
	raw, err := Append(nil, &entry)
	if err != nil {
		return nil, err
	}
	return raw, CheckEntry(raw)
}
