package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
)

// ErrMalformed marks input that is not a whole series of records, as opposed to a failing reader.
var ErrMalformed = errors.New("malformed record")

// bufferSize leaves room for a 1 MiB read behind the start of a split record.
const bufferSize = 1<<20 + 1<<16

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// A Scanner splits a stream into records without copying them.
type Scanner struct {
	// CheckStart, if set, sees the start of a record's body before the buffer grows for more of it, and may refuse it.
	CheckStart func(start []byte) error

	src     io.Reader
	limit   int
	pooled  *[bufferSize]byte
	buf     []byte // buf[pos:end] is read but not yet returned
	pos     int
	end     int
	base    int64 // the stream offset of buf[0]
	readErr error
}

// NewScanner returns a Scanner that refuses records of more than limit bytes.
func NewScanner(src io.Reader, limit int) *Scanner { return NewScannerAt(src, limit, 0) }

// NewScannerAt is NewScanner for a reader that is already offset bytes into its stream.
func NewScannerAt(src io.Reader, limit int, offset int64) *Scanner {
	pooled := buffers.Get().(*[bufferSize]byte)
	return &Scanner{src: src, limit: limit, pooled: pooled, buf: pooled[:], base: offset}
}

// Offset is the position in the stream just after the last record returned.
func (s *Scanner) Offset() int64 { return s.base + int64(s.pos) }

// Next returns the next record with its mark, valid until the next call. At a clean end it returns io.EOF.
func (s *Scanner) Next() ([]byte, error) {
	if s.end-s.pos < MarkSize {
		if err := s.fill(MarkSize); err != nil {
			return nil, err
		}
	}
	mark := binary.BigEndian.Uint32(s.buf[s.pos:])
	// Without the top bit the subtraction wraps, so one comparison covers both faults.
	if mark-lastFragment > uint32(s.limit) {
		return nil, s.badMark(mark)
	}
	size := MarkSize + int(mark-lastFragment)
	if s.end-s.pos < size {
		if err := s.fill(size); err != nil {
			return nil, err
		}
	}
	start := s.pos
	s.pos += size
	return s.buf[start:s.pos:s.pos], nil
}

// Release lets another Scanner reuse the buffer. It is optional, and invalidates the last record.
func (s *Scanner) Release() {
	if s.pooled != nil {
		buffers.Put(s.pooled)
		*s = Scanner{base: s.Offset(), readErr: io.ErrClosedPipe}
	}
}

func (s *Scanner) badMark(mark uint32) error {
	if mark < lastFragment {
		return fmt.Errorf("%w at offset %d: %#08x is not a record mark", ErrMalformed, s.Offset(), mark)
	}
	return fmt.Errorf("%w at offset %d: it claims %d bytes and the limit is %d", ErrMalformed, s.Offset(), mark-lastFragment, s.limit)
}

// fill reads until size bytes are buffered. The buffer grows only once it is full, so a length alone allocates nothing.
func (s *Scanner) fill(size int) error {
	s.base += int64(s.pos)
	s.end = copy(s.buf, s.buf[s.pos:s.end])
	s.pos = 0
	for s.end < size && s.readErr == nil {
		if s.end == len(s.buf) {
			if s.CheckStart != nil {
				if err := s.CheckStart(s.buf[MarkSize:]); err != nil {
					return fmt.Errorf("the record at offset %d: %w", s.base, err)
				}
			}
			grown := make([]byte, min(2*len(s.buf), size+bufferSize))
			copy(grown, s.buf)
			s.buf = grown
		}
		var n int
		n, s.readErr = s.src.Read(s.buf[s.end:])
		s.end += n
	}
	switch {
	case s.end >= size:
		return nil
	case !errors.Is(s.readErr, io.EOF):
		return fmt.Errorf("reading the record at offset %d: %w", s.base, s.readErr)
	case s.end == 0:
		return io.EOF
	default:
		return fmt.Errorf("%w at offset %d: the input is cut after %d of its %d bytes", ErrMalformed, s.base, s.end, size)
	}
}
