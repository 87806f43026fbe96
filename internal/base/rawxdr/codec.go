// Package rawxdr reads and writes XDR within fixed bounds and without panics.
//
// The network's XDR can be newer than the SDK's types. A Type therefore skips, validates and picks apart XDR as bytes,
// by a schema that is taken from those types and extended by the table in newer.go. Decode and Append convert between
// XDR and the SDK's Go values.
package rawxdr

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"
	xdr3 "github.com/stellar/go-xdr/xdr3"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// MaxDepth is stellar-core's limit on XDR nesting: 1,500.
const MaxDepth = xdr3.DecodeDefaultMaxDepth

// The SDK's decoder is safe on any input: it keeps to MaxDepth, and refuses a length that is longer than the input.
var decoders = sync.Pool{New: func() any { return xdr.NewBytesDecoder() }}

// Decode fills v from raw, which must hold exactly one value. v shares no bytes with raw. The error matches
// fault.ErrUnsupported if the XDR is valid but v's type cannot hold it, and is otherwise that of Type.Check.
func Decode(raw []byte, v xdr.DecoderFrom) error {
	if decodes(raw, v) {
		return nil
	}
	added, err := addedArms(raw, v)
	if err != nil {
		return err
	}
	if len(added) > 0 {
		return added[0].unsupported()
	}
	// The XDR is valid and has no new arm. That leaves its depth: the SDK counts a few more levels than the schema does.
	return fault.New(fault.ErrUnsupported, "the XDR is nested too deep for the Go SDK")
}

// DecodeNearest is Decode, except that an arm which the SDK lacks is read as the nearest older arm. A header loses its
// closeTimeMs, and a muxed contract address its ID. Encoding v again may therefore not give raw.
func DecodeNearest(raw []byte, v xdr.DecoderFrom) error {
	added, err := addedArms(raw, v)
	if err != nil {
		return err
	}
	var older []byte
	copied := 0
	for _, arm := range added {
		if arm.older == nil {
			return arm.unsupported()
		}
		older = binary.BigEndian.AppendUint32(append(older, raw[copied:arm.offset]...), uint32(arm.older.value))
		copied = arm.offset + 4 + arm.older.dropped
	}
	return Decode(append(older, raw[copied:]...), v)
}

// decodes reports whether the SDK can decode raw. It drops the SDK's error, which names no offset and grows by a prefix
// at every level of nesting. The checker gives a better one.
func decodes(raw []byte, v xdr.DecoderFrom) bool {
	decoder := decoders.Get().(*xdr.BytesDecoder)
	n, err := decoder.DecodeBytes(v, raw)
	decoders.Put(decoder)
	return err == nil && n == len(raw)
}

// addedArms checks raw as a value of v's type, and lists the arms in it that the SDK lacks.
func addedArms(raw []byte, v xdr.DecoderFrom) ([]addedArm, error) {
	c := checker{raw: raw, note: true}
	err := c.whole(typeOf(reflect.TypeOf(v).Elem()).Shape())
	return c.added, err
}

func (a addedArm) unsupported() error {
	return fault.New(fault.ErrUnsupported, "the Go SDK's %s cannot hold case %d (%s), which is at byte %d",
		a.in.name(), a.value, a.name, a.offset)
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

var entryType = TypeOf[xdr.LedgerEntry]()

// CheckEntry returns an error unless raw is exactly one valid LedgerEntry that fits in a bucket record. The SDK's
// encoder does not check the limits on lengths, so its output needs this too.
func CheckEntry(raw []byte) error {
	if limit := record.MaxEntrySize - 4; len(raw) > limit { // a bucket record adds its type
		return fmt.Errorf("a ledger entry has %d bytes and the limit is %d", len(raw), limit)
	}
	if err := entryType.Check(raw); err != nil {
		return fmt.Errorf("malformed ledger entry: %w", err)
	}
	return nil
}

// NameRawTwin tells the caller of a typed method what to call instead. If err says that the SDK's types cannot hold a
// value, it adds the name of twin, the method that gives the value as bytes. It returns any other error as it is.
func NameRawTwin(err error, twin string) error {
	if errors.Is(err, fault.ErrUnsupported) {
		return fmt.Errorf("%w; %s gives it as bytes", err, twin)
	}
	return err
}
