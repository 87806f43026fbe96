package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// Files is a store.Archive.
type Files interface {
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// Fetch parses one of an archive's files.
func Fetch[T any](ctx context.Context, files Files, name string, parse func(io.Reader) (T, error)) (value T, err error) {
	err = record.Restarting(func() error {
		file, err := files.Open(ctx, name)
		if err != nil {
			return err
		}
		defer file.Close()
		value, err = parse(file)
		return err
	})
	if err != nil {
		err = fmt.Errorf("reading %s from the archive: %w", name, err)
	}
	return value, err
}

// A Stream is a bucket that is not in the store: a buckets.Source whose hash is yet to be checked.
type Stream struct {
	hash  xdr.Hash
	name  string
	open  func() (io.ReadCloser, error)
	meter *progress.Meter
}

// NewStream returns the bucket in a file, plain or compressed, that open reads.
func NewStream(hash xdr.Hash, name string, open func() (io.ReadCloser, error), meter *progress.Meter) Stream {
	return Stream{hash: hash, name: name, open: open, meter: meter}
}

// Bucket returns one of an archive's buckets.
func Bucket(ctx context.Context, files Files, hash xdr.Hash, meter *progress.Meter) Stream {
	name := BucketPath(hash)
	return NewStream(hash, "the archive's "+name, func() (io.ReadCloser, error) { return files.Open(ctx, name) }, meter)
}

// Hash implements buckets.Source.
func (b Stream) Hash() xdr.Hash { return b.hash }

// Open implements buckets.Source.
func (b Stream) Open() (buckets.Iterator, error) {
	file, err := b.openMetered()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", b.name, err)
	}
	content := record.Content(file, b.openMetered)
	records, err := buckets.NewReader(b.name, content)
	if err != nil {
		_ = content.Close()
		return nil, err
	}
	return streamedRecords{Reader: records, file: content}, nil
}

func (b Stream) openMetered() (io.ReadCloser, error) {
	file, err := b.open()
	if err != nil {
		return nil, err
	}
	size := sizeOfFile(file)
	b.meter.Expect(size)
	return &meteredFile{file, b.meter, size}, nil
}

type streamedRecords struct {
	*buckets.Reader
	record.Trusted
	file io.Closer
}

func (r streamedRecords) Close() error { return errors.Join(r.Reader.Close(), r.file.Close()) }

func sizeOfFile(file io.Reader) int64 {
	switch file := file.(type) {
	case interface{ Size() int64 }:
		return max(file.Size(), 0)
	case fs.File:
		if info, err := file.Stat(); err == nil {
			return info.Size()
		}
	}
	return 0
}

type meteredFile struct {
	io.ReadCloser
	meter  *progress.Meter
	unread int64
}

func (f *meteredFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	f.unread -= int64(n)
	f.meter.Advance(int64(n))
	if errors.Is(err, record.ErrReplaced) && f.unread > 0 {
		f.meter.Expect(-f.unread) // the rest of this version will never come
		f.unread = 0
	}
	return n, err
}

// WriteChecked writes a bucket uncompressed, and gives ErrHashMismatch if its content does not have its hash.
func WriteChecked(ctx context.Context, out io.Writer, source buckets.Source) error {
	records, err := source.Open()
	if err != nil {
		return err
	}
	defer records.Close()
	hash, err := buckets.Write(ctx, out, records)
	if err == nil && hash != source.Hash() {
		err = fault.New(fault.ErrHashMismatch, "the content given for bucket %x hashes to %x", source.Hash(), hash)
	}
	return err
}
