package buckets

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// A sequence checks that records, one after another, could make up a bucket.
type sequence struct {
	lastType      xdr.BucketEntryType // the highest that the bucket may hold
	key, spareKey []byte
}

func sequenceFor(metadata xdr.BucketMetadata) sequence {
	if isHotArchive(metadata) || metadata.LedgerVersion < protocol.InitEntries {
		return sequence{lastType: xdr.BucketEntryTypeDeadentry}
	}
	return sequence{lastType: xdr.BucketEntryTypeInitentry}
}

// next returns the key of the next record, which is valid until the next call.
func (s *sequence) next(raw []byte) (key []byte, err error) {
	if len(raw) < typeEnd {
		return nil, errors.New("it has no type")
	}
	switch t := typeOf(raw); {
	case t < xdr.BucketEntryTypeMetaentry || t > xdr.BucketEntryTypeInitentry:
		return nil, fault.New(rawxdr.ErrUnknownArm, "type %d does not belong here", t)
	case t == xdr.BucketEntryTypeMetaentry || t > s.lastType:
		return nil, fmt.Errorf("type %d does not belong here", t)
	case t == xdr.BucketEntryTypeDeadentry:
		key, err = ledgerkey.AppendKey(s.spareKey[:0], raw[typeEnd:])
	default:
		key, err = ledgerkey.AppendEntryKey(s.spareKey[:0], raw[typeEnd:])
	}
	if err != nil {
		return nil, err
	}
	if bytes.Compare(key, s.key) <= 0 {
		return nil, fmt.Errorf("it is not sorted: %s follows %s", ledgerkey.Describe(key), ledgerkey.Describe(s.key))
	}
	s.key, s.spareKey = key, s.key
	return key, nil
}

// checked returns an iterator that refuses what a Reader would, at no cost if records is one of our own.
// A type that only embeds a Reader may have replaced its Next, so it is checked too.
func checked(records Iterator) Iterator {
	switch records.(type) {
	case *Reader, record.Voucher:
		return records
	default:
		return &checkedRecords{Iterator: records, sequence: sequenceFor(records.Metadata())}
	}
}

// checkedRecords takes each key from the record's own bytes, since those are what is written.
type checkedRecords struct {
	Iterator
	record.Trusted
	sequence sequence
	count    int64
}

func (c *checkedRecords) Next() (Record, error) {
	rec, err := c.Iterator.Next()
	if err != nil {
		return Record{}, err
	}
	c.count++
	var mark [record.MarkSize]byte
	switch size := len(rec.Raw) - record.MarkSize; {
	case size > record.MaxEntrySize:
		err = tooLarge(size)
	case !bytes.HasPrefix(rec.Raw, record.AppendMark(mark[:0], size)):
		err = errors.New("it does not start with the record mark for its length")
	default:
		rec.Key, err = c.sequence.next(rec.Raw)
	}
	if err != nil {
		return Record{}, fault.New(fault.ErrCorrupt, "record %d of the iterator cannot go into a bucket: %w", c.count, err)
	}
	return rec, nil
}

func tooLarge(size int) error {
	return fmt.Errorf("it has %d bytes and the limit is %d", size, record.MaxEntrySize)
}

// openChecked opens a merge's input. Unless the source is one of our own, the iterator hashes the records as they
// pass, and ends with ErrHashMismatch in place of io.EOF if they do not have the source's hash.
func openChecked(source Source) (Iterator, error) {
	records, err := source.Open()
	if err != nil {
		return nil, err
	}
	switch source.(type) {
	case *Bucket, record.Voucher:
		return records, nil
	}
	metadata, err := metadataRecord(records.Metadata())
	if err != nil {
		return nil, errors.Join(err, records.Close())
	}
	hashed := &hashedRecords{Iterator: checked(records), want: source.Hash(), sum: sha256.New(), empty: len(metadata) == 0}
	hashed.sum.Write(metadata)
	return hashed, nil
}

type hashedRecords struct {
	Iterator
	record.Trusted
	want         xdr.Hash
	sum          hash.Hash
	empty, ended bool
}

func (h *hashedRecords) Next() (Record, error) {
	rec, err := h.Iterator.Next()
	if err == nil {
		h.sum.Write(rec.Raw)
		h.empty = false
		return rec, nil
	}
	if h.ended = errors.Is(err, io.EOF); !h.ended {
		return Record{}, err
	}
	var got xdr.Hash
	if !h.empty {
		got = xdr.Hash(h.sum.Sum(nil))
	}
	if got != h.want {
		return Record{}, wrongHash(h.want, got)
	}
	return Record{}, io.EOF
}

// finishChecks reads to the end whichever inputs have a hash still to be checked. A merge may stop early in a shadow.
func finishChecks(ctx context.Context, inputs []Iterator) error {
	for _, input := range inputs {
		for hashed, ok := input.(*hashedRecords); ok && !hashed.ended; {
			if _, err := hashed.Next(); err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			if err := context.Cause(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func wrongHash(want, got xdr.Hash) error {
	return fault.New(fault.ErrHashMismatch, "the content given for bucket %x hashes to %x", want, got)
}
