package kv

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// This file assigns every range of Pebble's keys. It is part of the store's format.

// A Space is the first byte of a key.
type Space byte

// The spaces of the database.
const (
	Archived   Space = 'A' // + ordered key: the LedgerEntry in the hot archive
	Live       Space = 'L' // + ordered key: the LedgerEntry in live state
	Bucket     Space = 'b' // + hash: a bucket file's size and checksums
	Checkpoint Space = 'c' // the last checkpoint
	Merge      Space = 'f' // + merge key: the hash of the finished merge's output
	Header     Space = 'h' // + ledger modulo 64: a LedgerHeaderHistoryEntry
	Index      Space = 'i' // + index + subject + ordered key: nothing; see package index
	Mark       Space = 'k' // + serial: the mark of the last recorded batch; alone, the count of ingestions
	Manifest   Space = 'm' // the last committed ledger
	Record     Space = 'n' // + the node's key: one of the node's own records
	PastEntry  Space = 'p' // + period + Archived or Live + ordered key + ledger: the entry that the ledger replaced
	PastLedger Space = 'q' // + ledger: its header, and the checksum of its PastEntry records
	Run        Space = 'r' // + ledger + Archived, Live or Record + key: a bucket record of the sealed ledger
	Sealed     Space = 's' // the sealed ledger
)

// Bump exists only in the batches of an open ledger. In those, the values of the database's spaces are bucket records.
const Bump Space = 'B' // + ordered TTL key: the highest deferred liveUntil

// Key returns the key of suffix in the space.
func (s Space) Key(suffix []byte) []byte {
	return append(append(make([]byte, 0, 1+len(suffix)), byte(s)), suffix...)
}

// HeaderKey returns the slot of a ledger's header. Each checkpoint overwrites the one before.
func HeaderKey(ledger uint32) []byte { return []byte{byte(Header), byte(ledger % 64)} }

// RunPrefix starts the keys of a sealed ledger's run. A prefix per ledger keeps old tombstones out of its way.
func RunPrefix(ledger uint32) []byte { return binary.BigEndian.AppendUint32([]byte{byte(Run)}, ledger) }

// PrefixEnd returns the least key above all that start with prefix, whose first byte must be a Space.
func PrefixEnd(prefix []byte) []byte {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

// SortedSet sorts keys in place, and returns each once.
func SortedSet(keys [][]byte) [][]byte {
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}
