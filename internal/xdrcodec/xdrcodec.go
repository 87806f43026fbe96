// Package xdrcodec converts between XDR and the SDK's Go values within fixed bounds and without panics.
package xdrcodec

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"
	xdr3 "github.com/stellar/go-xdr/xdr3"
)

// MaxDepth is stellar-core's limit on XDR nesting.
const MaxDepth = 1500

// Decode fills v from raw, which must hold exactly one value. v shares no bytes with raw.
func Decode(raw []byte, v xdr.DecoderFrom) error {
	options := xdr3.DefaultDecodeOptions
	options.MaxDepth, options.MaxInputLen = MaxDepth, len(raw)
	n, err := v.DecodeFrom(xdr3.NewDecoderWithOptions(bytes.NewReader(raw), options), MaxDepth)
	if err != nil {
		return rootCause(err)
	}
	if n != len(raw) {
		return fmt.Errorf("%d bytes follow the XDR value", len(raw)-n)
	}
	return nil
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
	view := xdr.LedgerEntryView(raw)
	if err := view.ValidateFull(); err != nil {
		return fmt.Errorf("malformed ledger entry: %w", err)
	}
	if exact, err := view.Raw(); err != nil || len(exact) != len(raw) {
		return errors.New("malformed ledger entry: bytes follow its end")
	}
	return nil
}
