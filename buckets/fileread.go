package buckets

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/golang/snappy"
	"github.com/stellar/go-stellar-sdk/xdr"
)

// A bucketFile is an open bucket file, read one checked chunk at a time.
type bucketFile struct {
	*layout
	hash     xdr.Hash
	path     string
	handle   vfs.File
	unsnappy *snappy.Reader
}

func (f *bucketFile) Close() error { return f.handle.Close() }

func (f *bucketFile) damaged(format string, args ...any) error {
	return &damageError{path: f.path, hash: f.hash, reason: fmt.Sprintf(format, args...)}
}

// readChunk reads a chunk into the start of buf, which has room for any.
func (f *bucketFile) readChunk(index int, buf []byte) ([]byte, error) {
	offset, stored, size := f.extent(index)
	var src io.Reader = io.NewSectionReader(f.handle, offset, stored)
	if f.Compressed {
		if f.unsnappy == nil {
			f.unsnappy = snappy.NewReader(nil)
		}
		f.unsnappy.Reset(src)
		src = f.unsnappy
	}
	_, err := io.ReadFull(src, buf[:size])
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, f.damaged("it is cut in the chunk at offset %d", offset)
	case errors.Is(err, snappy.ErrCorrupt), errors.Is(err, snappy.ErrUnsupported),
		err == nil && checksum(buf[:size]) != f.chunks[index].CRC:
		return nil, f.damaged("the chunk at offset %d fails its checksum", offset)
	case err != nil:
		return nil, fmt.Errorf("reading %s at offset %d: %w", f.path, offset, err)
	}
	return buf[:size], nil
}

// readFrom returns a Reader that starts at an uncompressed offset, and that takes over the file.
func (f *bucketFile) readFrom(offset int64) (*Reader, error) {
	return newReader(f.path, &chunkReader{file: f, offset: offset}, offset, f.metadata)
}

// copyTo writes the uncompressed content to out, a chunk at a time.
func (f *bucketFile) copyTo(ctx context.Context, out io.Writer) error {
	buf := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(buf)
	for index := range f.chunks {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		chunk, err := f.readChunk(index, buf[:])
		if err != nil {
			return err
		}
		if _, err := out.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

func (f *bucketFile) checkEnd() error {
	info, err := f.handle.Stat()
	if err != nil {
		return fmt.Errorf("reading %s: %w", f.path, err)
	}
	if info.Size() != f.FileSize {
		return f.damaged("it has %d bytes instead of %d", info.Size(), f.FileSize)
	}
	tail := make([]byte, min(tailSize, f.FileSize))
	if _, err := f.handle.ReadAt(tail, f.FileSize-int64(len(tail))); err != nil {
		return fmt.Errorf("reading %s: %w", f.path, err)
	}
	if checksum(tail) != f.TailCRC {
		return f.damaged("its last bytes fail their checksum")
	}
	return nil
}

// A chunkReader streams a bucketFile's uncompressed content from an offset.
type chunkReader struct {
	file   *bucketFile
	offset int64
	buf    *[chunkSize]byte
	rest   []byte // the checked bytes of buf from offset on
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if r.offset >= r.file.Size {
		return 0, io.EOF
	}
	if len(r.rest) == 0 {
		index, skip := int(r.offset/chunkSize), r.offset%chunkSize
		if skip == 0 && len(p) >= chunkSize {
			chunk, err := r.file.readChunk(index, p)
			r.offset += int64(len(chunk))
			return len(chunk), err
		}
		if r.buf == nil {
			r.buf = chunks.Get().(*[chunkSize]byte)
		}
		chunk, err := r.file.readChunk(index, r.buf[:])
		if err != nil {
			return 0, err
		}
		r.rest = chunk[skip:]
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	r.offset += int64(n)
	return n, nil
}

func (r *chunkReader) Close() error {
	if r.buf != nil {
		chunks.Put(r.buf)
	}
	return r.file.Close()
}
