package source

import (
	"io"
)

const firstWindowSize = 1 << 20

// A window holds the part of a stream that is being looked at. It grows only when its user has checked what it holds,
// so input that swells is refused near its first bad bytes.
type window struct {
	src    io.Reader
	buffer []byte
	rest   []byte // the bytes of buffer that are read and not yet used
	ended  bool   // src has no more
}

// reset starts on another stream, and keeps the buffer.
func (w *window) reset(src io.Reader) {
	if w.buffer == nil {
		w.buffer = make([]byte, firstWindowSize)
	}
	w.src, w.rest, w.ended = src, nil, false
}

// topUp fills the buffer, unless it is more than half full already.
func (w *window) topUp() error {
	if w.ended || len(w.rest) > len(w.buffer)/2 {
		return nil
	}
	size := copy(w.buffer, w.rest)
	var err error
	for size < len(w.buffer) && err == nil {
		var n int
		n, err = w.src.Read(w.buffer[size:])
		size += n
	}
	w.rest, w.ended = w.buffer[:size], err == io.EOF
	if w.ended {
		return nil
	}
	return err
}

// grow makes the next topUp read more.
func (w *window) grow() {
	if size := 2 * len(w.rest); size > len(w.buffer) {
		w.buffer = make([]byte, max(size, len(w.buffer)*3/2))
	}
}

// readMeta returns all of src, which is one meta, valid until the window is reset. A ledger of zero is unknown.
func (w *window) readMeta(src io.Reader, ledger uint32) ([]byte, error) {
	for w.reset(src); ; w.grow() {
		if err := w.topUp(); err != nil || w.ended {
			return w.rest, err
		}
		if err := checkStart(w.rest, ledger); err != nil {
			return nil, err
		}
	}
}
