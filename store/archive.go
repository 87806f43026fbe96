package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
)

// An Archive is a Stellar history archive. It must be safe for concurrent use.
type Archive interface {
	// Open reads a file, given its slash-separated path in the archive. An absent file gives fs.ErrNotExist.
	// If the reader has the method Size() int64, progress reports have a total.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// ArchiveFS returns the archive in a file system, such as os.DirFS("path/to/archive").
func ArchiveFS(fsys fs.FS) Archive { return fsArchive{fsys} }

type fsArchive struct{ fs fs.FS }

func (a fsArchive) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return a.fs.Open(name)
}

// readFrom parses one of an archive's files.
func readFrom[T any](ctx context.Context, files Archive, name string, parse func(io.Reader) (T, error)) (value T, err error) {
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

// A streamedBucket is a bucket that is not in the store: a buckets.Source whose hash is yet to be checked.
type streamedBucket struct {
	hash     xdr.Hash
	name     string
	open     func() (io.ReadCloser, error)
	progress *meter
}

func archivedBucket(ctx context.Context, files Archive, hash xdr.Hash, progress *meter) streamedBucket {
	name := archive.BucketPath(hash)
	open := func() (io.ReadCloser, error) { return files.Open(ctx, name) }
	return streamedBucket{hash: hash, name: "the archive's " + name, open: open, progress: progress}
}

func (b streamedBucket) Hash() xdr.Hash { return b.hash }

func (b streamedBucket) Open() (buckets.Iterator, error) {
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

func (b streamedBucket) openMetered() (io.ReadCloser, error) {
	file, err := b.open()
	if err != nil {
		return nil, err
	}
	size := sizeOfFile(file)
	b.progress.add(0, size)
	return &meteredFile{file, b.progress, size}, nil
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
	progress *meter
	unread   int64
}

func (f *meteredFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	f.unread -= int64(n)
	f.progress.advance(int64(n))
	if errors.Is(err, record.ErrReplaced) && f.unread > 0 {
		f.progress.add(0, -f.unread) // the rest of this version will never come
		f.unread = 0
	}
	return n, err
}

// writeChecked writes a bucket uncompressed, and gives ErrHashMismatch if its content does not have its hash.
func writeChecked(ctx context.Context, out io.Writer, source buckets.Source) error {
	records, err := source.Open()
	if err != nil {
		return err
	}
	defer records.Close()
	hash, err := buckets.Write(ctx, out, records)
	if err == nil && hash != source.Hash() {
		err = fault.New(ErrHashMismatch, "the content given for bucket %x hashes to %x", source.Hash(), hash)
	}
	return err
}
