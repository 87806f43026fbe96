package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// MaxZstdWindow bounds what a zstd header can make the decoder allocate. It admits `zstd --long`.
const MaxZstdWindow = 128 << 20

var (
	gzipMagic   = []byte{0x1f, 0x8b}
	snappyMagic = []byte{0xff, 0x06, 0x00, 0x00}
	zstdMagic   = []byte{0x28, 0xb5, 0x2f, 0xfd}
	// zstdSkippable follows a first byte of 0x5N in a frame that holds no data, as pzstd writes first.
	zstdSkippable = []byte{0x2a, 0x4d, 0x18}
)

// Decompress returns the content of a plain, gzip, Snappy or zstd stream, told apart by its first bytes.
// Input that does not decompress gives ErrMalformed. Closing the result leaves src open.
func Decompress(src io.Reader) (io.ReadCloser, error) {
	input := &watchedReader{src: src}
	buffered := bufio.NewReaderSize(input, 64<<10)
	magic, err := buffered.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	d := &decompressor{input: input}
	switch {
	case bytes.HasPrefix(magic, gzipMagic):
		if d.ReadCloser, err = gzip.NewReader(buffered); err != nil {
			return nil, d.explain(err)
		}
	case bytes.Equal(magic, snappyMagic):
		d.ReadCloser = io.NopCloser(snappy.NewReader(buffered))
	case bytes.Equal(magic, zstdMagic), len(magic) == 4 && magic[0]>>4 == 5 && bytes.Equal(magic[1:], zstdSkippable):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxZstdWindow))
		if err != nil {
			return nil, d.explain(err)
		}
		d.ReadCloser = decoder.IOReadCloser()
	default:
		return io.NopCloser(buffered), nil
	}
	return d, nil
}

type decompressor struct {
	io.ReadCloser
	input *watchedReader
}

func (d *decompressor) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.explain(err)
	}
	return n, err
}

// explain blames the data only if the source itself has not failed.
func (d *decompressor) explain(err error) error {
	switch {
	case d.input.err != nil:
		return d.input.err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: the compressed input is cut", ErrMalformed)
	default:
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
}

type watchedReader struct {
	src io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.src.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}
