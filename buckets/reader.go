package buckets

import (
	"errors"
	"fmt"
	"io"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// A Reader is an [Iterator] over a bucket's bytes. It refuses a cut record, an unknown type and keys out of order,
// and reads no further into a record than its key.
type Reader struct {
	name     string
	input    io.Closer
	scanner  *record.Scanner
	metadata xdr.BucketMetadata
	first    []byte // a record read while looking for the metadata
	sequence sequence
	err      error
}

// NewReader reads a plain, gzip, Snappy or zstd bucket. Errors call it name. Closing the Reader leaves src open.
func NewReader(name string, src io.Reader) (*Reader, error) {
	plain, err := record.Decompress(src)
	if err != nil {
		return nil, (&Reader{name: name}).fail(err)
	}
	return newReader(name, plain, 0, xdr.BucketMetadata{})
}

// newReader reads and later closes plain, which is offset bytes into an uncompressed bucket. At offset zero it reads
// the metadata itself. Elsewhere it uses the metadata that it is given.
func newReader(name string, plain io.ReadCloser, offset int64, metadata xdr.BucketMetadata) (*Reader, error) {
	r := &Reader{name: name, input: plain, scanner: record.NewScannerAt(plain, record.MaxEntrySize, offset), metadata: metadata}
	if offset == 0 {
		if err := r.readMetadata(); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	r.sequence = sequenceFor(r.metadata)
	return r, nil
}

func (r *Reader) readMetadata() error {
	raw, err := r.scanner.Next()
	switch {
	case errors.Is(err, io.EOF):
	case err != nil:
		return r.fail(err)
	case len(raw) < typeEnd || typeOf(raw) != xdr.BucketEntryTypeMetaentry:
		r.first = raw
	default:
		if err := rawxdr.Decode(raw[typeEnd:], &r.metadata); err != nil {
			return r.refuse(raw, err)
		}
	}
	return nil
}

// Metadata implements [Iterator].
func (r *Reader) Metadata() xdr.BucketMetadata { return r.metadata }

// Offset is the position in the uncompressed bucket after the metadata and the records returned so far.
func (r *Reader) Offset() int64 { return r.scanner.Offset() - int64(len(r.first)) }

// Next implements [Iterator].
func (r *Reader) Next() (Record, error) {
	key, raw, err := r.next()
	return Record{Key: key, Raw: raw}, err
}

func (r *Reader) next() (key, raw []byte, err error) {
	if r.err != nil {
		return nil, nil, r.err
	}
	if r.first != nil {
		raw, r.first = r.first, nil
	} else if raw, err = r.scanner.Next(); err != nil {
		return nil, nil, r.fail(err)
	}
	if key, err = r.sequence.next(raw); err != nil {
		return nil, nil, r.refuse(raw, err)
	}
	return key, raw, nil
}

// Close releases the Reader's buffers.
func (r *Reader) Close() error {
	if errors.Is(r.err, fault.ErrClosed) {
		return nil
	}
	r.err = fault.New(fault.ErrClosed, "%s: the reader is closed", r.name)
	r.scanner.Release()
	return r.input.Close()
}

func (r *Reader) refuse(raw []byte, cause error) error {
	return r.fail(fmt.Errorf("%w at offset %d: %w", record.ErrMalformed, r.scanner.Offset()-int64(len(raw)), cause))
}

func (r *Reader) fail(err error) error {
	var damage *damageError
	switch {
	case errors.Is(err, io.EOF):
		r.err = io.EOF
	case errors.As(err, &damage):
		r.err = damage
	case errors.Is(err, record.ErrMalformed):
		r.err = fault.New(fault.ErrCorrupt, "%s: %w", r.name, err)
	default:
		r.err = fmt.Errorf("%s: %w", r.name, err)
	}
	return r.err
}
