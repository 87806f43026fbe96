// Package record reads and writes record-marked XDR, the framing of buckets, header files and ledger streams:
// a big-endian length with its top bit set, then that many bytes.
package record

import "encoding/binary"

// MarkSize is the length of the mark before each record.
const MarkSize = 4

// Limits on one record's body. The public network's largest entry is about 128 KiB.
const (
	MaxEntrySize = 16 << 20
	MaxMetaSize  = 512 << 20
)

const lastFragment = 1 << 31

// AppendMark appends the mark of a record whose body has the given size.
func AppendMark(dst []byte, size int) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(size)|lastFragment)
}

// Append appends body as one record.
func Append(dst, body []byte) []byte {
	return append(AppendMark(dst, len(body)), body...)
}
