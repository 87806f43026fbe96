package meta

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A cursor passes once over raw XDR, using the schema to measure what it skips. After a failure every read gives zeros.
type cursor struct {
	raw []byte
	pos int
	err error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = fmt.Errorf("at byte %d: %w", c.pos, err)
	}
	c.pos = len(c.raw)
}

// take returns the bytes of the next value.
func (c *cursor) take(t *rawxdr.Type) []byte {
	n, err := t.Length(c.raw[c.pos:])
	if err != nil {
		c.fail(err)
		return nil
	}
	c.pos += n
	return c.raw[c.pos-n : c.pos]
}

func (c *cursor) uint32() uint32 {
	if len(c.raw)-c.pos < 4 {
		c.fail(io.ErrUnexpectedEOF)
		return 0
	}
	c.pos += 4
	return binary.BigEndian.Uint32(c.raw[c.pos-4:])
}

// version reads a union's tag, which runs from first to last.
func (c *cursor) version(of string, first, last uint32) uint32 {
	tag := c.uint32()
	if tag < first || tag > last {
		c.fail(fmt.Errorf("%s has version %d: %w", of, tag, rawxdr.ErrUnknownArm))
		return first
	}
	return tag
}

// present reads whether an optional value follows.
func (c *cursor) present() bool { return c.version("an optional", 0, 1) == 1 }

// each reads an array's length, then yields the index of each element for the caller to read.
func (c *cursor) each(yield func(int) bool) {
	for i, n := 0, int(c.uint32()); i < n && c.err == nil && yield(i); i++ {
	}
}

// skipAll skips an array and returns its length.
func (c *cursor) skipAll(t *rawxdr.Type) (n int) {
	for range c.each {
		c.take(t)
		n++
	}
	return n
}
