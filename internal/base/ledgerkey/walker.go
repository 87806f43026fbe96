package ledgerkey

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A walker reads XDR from in and appends the ordered form to out. It keeps its first error, and every read after
// that gives zeros, so a caller checks err only once, at the end.
type walker struct {
	in  []byte
	pos int
	out []byte
	err error
	// storage is nil unless the walk is that of CheckStorage.
	storage *storageRules
}

func (w *walker) fail(reason string) {
	if w.err == nil {
		w.err = fmt.Errorf("malformed ledger key at byte %d: %s", w.pos, reason)
	}
	w.pos = len(w.in)
}

func (w *walker) take(n int) []byte {
	if n > len(w.in)-w.pos {
		w.fail("it is cut short")
		return nil
	}
	w.pos += n
	return w.in[w.pos-n : w.pos]
}

func (w *walker) uint32() uint32 {
	if len(w.in)-w.pos < 4 {
		w.fail("it is cut short")
		return 0
	}
	w.pos += 4
	return binary.BigEndian.Uint32(w.in[w.pos-4:])
}

// tag encodes a union's tag, which runs from zero to last.
func (w *walker) tag(last int32) int32 {
	if rest := w.in[w.pos:]; len(rest) >= 4 && binary.BigEndian.Uint32(rest) <= uint32(last) {
		w.out = append(w.out, rest[3])
		w.pos += 4
		return int32(rest[3])
	}
	if w.uint32(); w.err == nil {
		w.err, w.pos = fmt.Errorf("malformed ledger key at byte %d: %w", w.pos-4, rawxdr.ErrUnknownArm), len(w.in)
	}
	return 0
}

// flag encodes a bool, or the presence of an optional.
func (w *walker) flag() bool { return w.tag(1) == 1 }

// unsigned copies n bytes that already compare as they should: an unsigned integer or fixed opaque data.
func (w *walker) unsigned(n int) { w.out = append(w.out, w.take(n)...) }

func (w *walker) signed(n int) {
	if b := w.take(n); b != nil {
		w.out = append(append(w.out, b[0]^0x80), b[1:]...)
	}
}

func (w *walker) text(maxLength uint32) {
	length := w.uint32()
	if length > maxLength {
		w.fail("a string is too long")
		return
	}
	text := w.take(int(length))
	for _, padding := range w.take(int(-length & 3)) {
		if padding != 0 {
			w.fail("padding is not zero")
		}
	}
	for {
		zero := bytes.IndexByte(text, 0)
		if zero < 0 {
			break
		}
		w.out = append(append(w.out, text[:zero]...), 0x00, 0xff)
		text = text[zero+1:]
	}
	w.out = append(append(w.out, text...), 0x00, 0x00)
}
