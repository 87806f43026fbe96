package buckets

import (
	"encoding/binary"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

const (
	typeEnd = record.MarkSize + 4

	// maxBucketSize bounds a bucket's uncompressed size. The public network's largest is under 10 GiB.
	maxBucketSize = 100 << 30
)

// A Record is one entry or tombstone of a bucket. Its bytes belong to whatever returned it.
type Record struct {
	// Key compares, as bytes, in bucket order. A [Reader] sets it. Your own [Iterator] may leave it nil.
	Key []byte
	// Raw is the record as it stands in the file: a record mark, then a BucketEntry or HotArchiveBucketEntry.
	Raw []byte
}

// Type returns the record's type. In the hot archive, ARCHIVED reads as LIVEENTRY and its tombstone as DEADENTRY.
func (r Record) Type() xdr.BucketEntryType { return typeOf(r.Raw) }

func typeOf(raw []byte) xdr.BucketEntryType {
	return xdr.BucketEntryType(binary.BigEndian.Uint32(raw[record.MarkSize:]))
}

// IsTombstone reports whether the record removes its key.
func (r Record) IsTombstone() bool { return r.Type() == xdr.BucketEntryTypeDeadentry }

// Body returns the XDR of a tombstone's LedgerKey, or of any other record's LedgerEntry.
func (r Record) Body() []byte { return r.Raw[typeEnd:] }

// An Iterator gives a bucket's records in strictly ascending key order.
type Iterator interface {
	// Metadata is the zero value for a bucket without a metadata record.
	Metadata() xdr.BucketMetadata
	// Next returns a record that is valid until the next call, or io.EOF at the end.
	Next() (Record, error)
	Close() error
}

// A Source is a merge input: a [Bucket], or a bucket's bytes kept elsewhere and opened with [NewReader].
type Source interface {
	// Hash is the hash that the records have as a bucket file.
	Hash() xdr.Hash
	// Open starts a pass over the records. The caller closes the iterator.
	Open() (Iterator, error)
}

func isHotArchive(metadata xdr.BucketMetadata) bool {
	return metadata.Ext.BucketListType != nil && *metadata.Ext.BucketListType == xdr.BucketListTypeHotArchive
}
