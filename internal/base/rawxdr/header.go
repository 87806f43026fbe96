package rawxdr

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// The XDR of a LedgerHeaderHistoryEntry is the ledger's hash, the header, and an empty extension.
const headerStart, headerExtSize = len(xdr.Hash{}), 4

// A Header is a ledger's header and hash, kept as the bytes that they came in, because the SDK's types cannot hold
// every header. The decoded fields are for reading: encoding them again could give another hash.
type Header struct {
	Hash   xdr.Hash
	Header xdr.LedgerHeader
	raw    []byte
}

// ParseHeader copies and decodes a LedgerHeaderHistoryEntry. It does not check the hash: see [Header.Check].
func ParseHeader(entry []byte) (Header, error) {
	var decoded xdr.LedgerHeaderHistoryEntry
	if err := DecodeNearest(entry, &decoded); err != nil {
		return Header{}, err
	}
	return Header{Hash: decoded.Hash, Header: decoded.Header, raw: bytes.Clone(entry)}, nil
}

// HashHeader hashes the XDR of a LedgerHeader, and returns the two as a Header.
func HashHeader(bare []byte) (Header, error) {
	hash := sha256.Sum256(bare)
	return ParseHeader(slices.Concat(hash[:], bare, make([]byte, headerExtSize)))
}

// EncodeHeader is HashHeader for a decoded header.
func EncodeHeader(header xdr.LedgerHeader) (Header, error) {
	bare, err := Append(nil, &header)
	if err != nil {
		return Header{}, err
	}
	return HashHeader(bare)
}

// ParseHash reads a hash in hex.
func ParseHash(text string) (xdr.Hash, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(xdr.Hash{}) {
		return xdr.Hash{}, fmt.Errorf("%.80q is not a hash of 64 hex digits", text)
	}
	return xdr.Hash(raw), nil
}

// Raw returns the LedgerHeaderHistoryEntry's XDR, which the caller must not change.
func (h Header) Raw() []byte { return h.raw }

// Bare returns the part of Raw that is the LedgerHeader.
func (h Header) Bare() []byte { return h.raw[headerStart : len(h.raw)-headerExtSize] }

// Entry returns a copy of the decoded fields that shares nothing with h.
func (h Header) Entry() xdr.LedgerHeaderHistoryEntry {
	clone, _ := ParseHeader(h.raw) // these bytes have been parsed before
	return xdr.LedgerHeaderHistoryEntry{Hash: clone.Hash, Header: clone.Header}
}

// Ledger returns the ledger's number.
func (h Header) Ledger() uint32 { return uint32(h.Header.LedgerSeq) }

// Protocol returns the ledger's protocol.
func (h Header) Protocol() uint32 { return uint32(h.Header.LedgerVersion) }

// CloseTimeMs returns the close time in milliseconds since 1970. Before protocol 30 it is a whole number of seconds.
func (h Header) CloseTimeMs() uint64 {
	if ms, has := h.Milliseconds(); has {
		return ms
	}
	return uint64(h.Header.ScpValue.CloseTime) * 1000
}

// Milliseconds returns the close time in milliseconds, if the header has that field.
func (h Header) Milliseconds() (closeTime uint64, has bool) {
	_, arm := headerType.At(h.Bare()).Field("ScpValue", "Ext").Arm()
	closeTime, err := arm.Field("CloseTimeMs").Uint()
	return closeTime, err == nil
}

var headerType = TypeOf[xdr.LedgerHeader]()

// Check gives ErrHashMismatch unless the hash is that of the header's bytes.
func (h Header) Check() error {
	if hash := sha256.Sum256(h.Bare()); hash != h.Hash {
		return fault.New(fault.ErrHashMismatch, "the header of ledger %d hashes to %x but claims %x; its source is damaged", h.Ledger(), hash, h.Hash)
	}
	return nil
}

// MarshalJSON gives Raw in base64.
func (h Header) MarshalJSON() ([]byte, error) { return json.Marshal(h.raw) }

// UnmarshalJSON undoes MarshalJSON.
func (h *Header) UnmarshalJSON(text []byte) (err error) {
	var raw []byte
	if err = json.Unmarshal(text, &raw); err == nil {
		*h, err = ParseHeader(raw)
	}
	return err
}
