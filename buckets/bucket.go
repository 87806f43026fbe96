package buckets

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// A Bucket is a file in a [Dir], and a [Source]. The zero value is the empty bucket, which has the zero hash and no file.
// It is safe for concurrent use.
type Bucket struct {
	dir    *Dir
	hash   xdr.Hash
	layout atomic.Pointer[layout] // replaced when the file is compressed or fetched again
	held   []byte                 // the content, if there is no file yet; guarded by dir.mu
}

func (b *Bucket) describe() *layout {
	if l := b.layout.Load(); l != nil {
		return l
	}
	return &layout{}
}

// Hash returns the SHA-256 of the bucket's uncompressed bytes.
func (b *Bucket) Hash() xdr.Hash { return b.hash }

// Size returns the uncompressed size.
func (b *Bucket) Size() int64 { return b.describe().Size }

// Compressed reports whether the file is in Snappy's framed format.
func (b *Bucket) Compressed() bool { return b.describe().Compressed }

// Metadata returns the bucket's metadata record, or the zero value if it has none.
func (b *Bucket) Metadata() xdr.BucketMetadata { return b.describe().metadata }

// Open implements [Source].
func (b *Bucket) Open() (Iterator, error) {
	r, err := b.OpenAt(0)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// OpenAt reads from an uncompressed offset at which a record starts. The Reader checks each chunk against its
// checksum before it uses any of it, and stays usable if the bucket is compressed or deleted meanwhile.
func (b *Bucket) OpenAt(offset int64) (*Reader, error) {
	if offset < 0 {
		return nil, fmt.Errorf("bucket %x has no offset %d", b.hash, offset)
	}
	if b.dir == nil {
		return newReader("the empty bucket", io.NopCloser(bytes.NewReader(nil)), offset, xdr.BucketMetadata{})
	}
	file, err := b.openFile()
	if err != nil {
		return nil, err
	}
	return file.readFrom(offset)
}

// Check confirms that the file exists, has its size and ends as it should. It reads only the last 4 KiB.
// A file that fails gives ErrCorrupt.
func (b *Bucket) Check() error {
	if b.dir == nil {
		return nil
	}
	file, err := b.openFile()
	if err != nil {
		return err
	}
	defer file.Close()
	return file.checkEnd()
}

// Verify reads the whole file and confirms its checksums, its hash and the order of its records.
// A file that fails gives ErrCorrupt.
func (b *Bucket) Verify(ctx context.Context) error {
	if b.dir == nil {
		return nil
	}
	file, err := b.openFile()
	if err != nil {
		return err
	}
	if err := file.checkEnd(); err != nil {
		return errors.Join(err, file.Close())
	}
	var got xdr.Hash
	records, err := file.readFrom(0)
	if err == nil {
		defer records.Close()
		got, err = Write(ctx, io.Discard, records)
	}
	switch {
	case errors.Is(err, record.ErrMalformed):
		return fault.New(fault.ErrBucketDamaged, "%w", err)
	case err == nil && got != b.hash:
		return file.damaged("its content hashes to %x", got)
	default:
		return cmp.Or(err, context.Cause(ctx))
	}
}

func (b *Bucket) openFile() (*bucketFile, error) {
	// Compress changes the layout and deletes the old file under this lock, so the file that the layout names is there.
	b.dir.mu.RLock()
	defer b.dir.mu.RUnlock()
	file := &bucketFile{layout: b.layout.Load(), hash: b.hash}
	file.path = b.dir.join(file.fileName(b.hash))
	if b.held != nil {
		file.handle = vfs.NewMemFile(b.held)
		return file, nil
	}
	var err error
	file.handle, err = b.dir.fs.Open(file.path, vfs.SequentialReadsOption)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, file.damaged("it is missing")
	}
	if err != nil {
		return nil, fmt.Errorf("opening bucket %x: %w", b.hash, err)
	}
	return file, nil
}

// A damageError reports a bucket file that is not what the catalog says.
type damageError struct {
	path   string
	hash   xdr.Hash
	reason string
}

func (e *damageError) Error() string {
	return fmt.Sprintf("bucket file %s is damaged: %s (expected hash %x)", e.path, e.reason, e.hash)
}

func (e *damageError) Unwrap() error { return fault.ErrBucketDamaged }
