package buckets

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// SortKey returns new bytes that compare, under bytes.Compare, as the key does in a bucket. That is not the order of
// the key's XDR. They are the Key of the key's [Record]. A malformed key gives an error.
func SortKey(key xdr.LedgerKey) ([]byte, error) {
	ordered, _, err := ledgerkey.Encode(key)
	if err != nil {
		return nil, err
	}
	return ordered, nil
}

// NewSource returns a bucket in memory that has the given entries and tombstones, which may come in any order.
// Their type decides whether it is a live or a hot archive bucket, and it gets the metadata record that stellar-core
// writes at the given protocol version. It keeps no reference to the entries. [Dir.Add] stores it.
//
// It refuses a malformed entry, a key given twice, a metadata entry, an INIT entry before protocol 11, and a hot archive
// before protocol 23.
func NewSource[E xdr.BucketEntry | xdr.HotArchiveBucketEntry](version uint32, entries []E) (Source, error) {
	list := xdr.BucketListTypeLive
	if _, hot := any(entries).([]xdr.HotArchiveBucketEntry); hot {
		if list = xdr.BucketListTypeHotArchive; version < protocol.HotArchive {
			return nil, fmt.Errorf("protocol %d has no hot archive, which begins with protocol %d", version, protocol.HotArchive)
		}
	}
	source := &entrySource{metadata: protocol.BucketMetadata(version, list), records: make([]Record, len(entries))}
	var err error
	for i := range entries {
		if source.records[i], err = recordOf(any(&entries[i]).(xdr.EncoderTo), source.metadata); err != nil {
			return nil, fmt.Errorf("entry %d cannot go into a bucket of protocol %d: %w", i, version, err)
		}
	}
	slices.SortFunc(source.records, func(a, b Record) int { return bytes.Compare(a.Key, b.Key) })
	for i := 1; i < len(source.records); i++ {
		if key := source.records[i].Key; bytes.Equal(key, source.records[i-1].Key) {
			return nil, fmt.Errorf("%s is given twice", ledgerkey.Describe(key))
		}
	}
	if source.hash, err = Write(context.Background(), io.Discard, new(*source)); err != nil {
		return nil, err
	}
	return source, nil
}

func recordOf(entry xdr.EncoderTo, metadata xdr.BucketMetadata) (rec Record, err error) {
	body, err := rawxdr.Append(nil, entry)
	if err != nil {
		return rec, err
	}
	if len(body) > record.MaxEntrySize {
		return rec, tooLarge(len(body))
	}
	rec.Raw = record.Append(nil, body)
	alone := sequenceFor(metadata)
	if rec.Key, err = alone.next(rec.Raw); err != nil || rec.IsTombstone() {
		return rec, err
	}
	return rec, rawxdr.CheckEntry(rec.Body())
}

// An entrySource is what NewSource returns. A copy of it is its iterator, which uses up the records.
type entrySource struct {
	record.Trusted
	metadata xdr.BucketMetadata
	records  []Record // sorted
	hash     xdr.Hash
}

func (s *entrySource) Hash() xdr.Hash               { return s.hash }
func (s *entrySource) Open() (Iterator, error)      { return new(*s), nil }
func (s *entrySource) Metadata() xdr.BucketMetadata { return s.metadata }
func (s *entrySource) Close() error                 { return nil }

func (s *entrySource) Next() (rec Record, err error) {
	if len(s.records) == 0 {
		return rec, io.EOF
	}
	rec, s.records = s.records[0], s.records[1:]
	return rec, nil
}
