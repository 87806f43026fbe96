package rawxdr

import (
	"bytes"
	"encoding/binary"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// This file reads and sets the fields of a LedgerEntry's XDR that lie at fixed offsets.
// Every function takes an entry that is known to be well formed.

// A TTL entry is: last modified, type, key hash, liveUntil, extension.
const liveUntilOffset = 4 + 4 + 32

// LastModified returns an entry's lastModifiedLedgerSeq.
func LastModified(entry []byte) uint32 { return binary.BigEndian.Uint32(entry) }

// Stamp sets an entry's lastModifiedLedgerSeq in place, and returns the entry.
func Stamp(entry []byte, ledger uint32) []byte {
	binary.BigEndian.PutUint32(entry, ledger)
	return entry
}

// SameContent reports whether two entries differ in nothing but lastModifiedLedgerSeq.
func SameContent(a, b []byte) bool { return bytes.Equal(a[4:], b[4:]) }

// LiveUntil returns a TTL entry's liveUntilLedgerSeq.
func LiveUntil(ttl []byte) uint32 { return binary.BigEndian.Uint32(ttl[liveUntilOffset:]) }

// NewTTL returns a TTL entry last modified in the given ledger.
func NewTTL(keyHash xdr.Hash, liveUntil, ledger uint32) []byte {
	ttl := make([]byte, liveUntilOffset+4+4)
	binary.BigEndian.PutUint32(ttl[4:], uint32(xdr.LedgerEntryTypeTtl))
	copy(ttl[8:], keyHash[:])
	binary.BigEndian.PutUint32(ttl[liveUntilOffset:], liveUntil)
	return Stamp(ttl, ledger)
}
