// Package history keeps what each ledger replaced, so that the state of a past ledger can be read.
//
// When a ledger changes a key, the value from before is stored under the key and the ledger. The value at ledger N is
// then the first one stored after N, or the present one if there is none.
//
// These records are grouped by period, which is a run of consecutive ledgers. Only the newest period is written to, so
// Pebble stops rewriting the older ones, and dropping one is a single range deletion. In return, a search for a key's
// next change takes one seek for each period that it passes.
//
// Each ledger also has a record of its own, with its header and a checksum of its changes, and a list of where they are.
package history

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// This file encodes history's keys and values. They are part of the store's format.
//
// In this package a spaced key is kv.Live or kv.Archived followed by an ordered key.

const (
	ledgerSize = 4
	periodSize = 1 + ledgerSize // the bytes of a change's key before its spaced key
)

// appendPeriod appends the bytes that start the keys of a period, which is named by its first ledger.
func appendPeriod(dst []byte, period uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, byte(kv.PastEntry)), period)
}

func appendChangeKey(dst []byte, period uint32, spaced []byte, ledger uint32) []byte {
	return binary.BigEndian.AppendUint32(append(appendPeriod(dst, period), spaced...), ledger)
}

// The first byte of a change's value says why the entry after it was replaced.
const (
	byLedger byte = iota
	byEviction
)

// A change is the record of what one ledger did to one key.
type change struct {
	spaced  []byte
	ledger  uint32
	before  []byte // nil if the key was absent
	evicted bool
}

// parseChange returns a change that shares the bytes of its record.
func parseChange(db *kv.DB, key, value []byte) (change, error) {
	const shortestKey = periodSize + 2 + ledgerSize
	if len(key) < shortestKey || len(value) == 0 || len(value)%4 != 1 {
		return change{}, db.Damaged("its history record %x is malformed", key)
	}
	end := len(key) - ledgerSize
	c := change{spaced: key[periodSize:end:end], ledger: binary.BigEndian.Uint32(key[end:]), evicted: value[0] == byEviction}
	if len(value) > 1 {
		c.before = value[1:]
	}
	return c, nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is one record's part of its ledger's sum. The high half counts the records.
func checksum(key, value []byte) uint64 {
	return 1<<32 + uint64(crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value))
}

func ledgerKey(ledger uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{byte(kv.PastLedger)}, ledger)
}

// A ledgerRecord is what history knows of a ledger as a whole.
type ledgerRecord struct {
	closeTimeMs uint64 // repeats the header's, so that a search by time decodes nothing
	sum         uint64 // of the checksums of its changes
	header      []byte
}

func encodeLedger(header rawxdr.Header, sum uint64) []byte {
	return append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, header.CloseTimeMs()), sum), header.Raw()...)
}

func readLedger(view *kv.View, ledger uint32) (ledgerRecord, error) {
	value, err := view.Get(nil, kv.PastLedger, ledgerKey(ledger)[1:])
	if err != nil {
		return ledgerRecord{}, err
	}
	if len(value) < 16 {
		return ledgerRecord{}, view.DB().Damaged("its history lacks ledger %d", ledger)
	}
	return ledgerRecord{binary.BigEndian.Uint64(value), binary.BigEndian.Uint64(value[8:]), value[16:]}, nil
}

// parse returns the record's header, which must be whole and of that ledger.
func (r ledgerRecord) parse(db *kv.DB, ledger uint32) (rawxdr.Header, error) {
	header, err := rawxdr.ParseHeader(r.header)
	if err != nil || header.Check() != nil || header.Ledger() != ledger || header.CloseTimeMs() != r.closeTimeMs {
		return rawxdr.Header{}, db.Damaged("its history has a wrong header for ledger %d", ledger)
	}
	return header, nil
}
