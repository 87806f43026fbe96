package meta

import (
	"encoding/binary"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// A cursor passes once over raw XDR, using the SDK's views to measure what it skips. The views' own accessors would
// measure each nested field again at every level. After a failure every read gives zeros.
type cursor struct {
	raw []byte
	pos int
	err error
}

type view interface {
	xdr.View
	Raw() ([]byte, error)
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = fmt.Errorf("at byte %d: %w", c.pos, err)
	}
	c.pos = len(c.raw)
}

// take returns the bytes of the next value, of the type that V views.
func take[V view](c *cursor) []byte {
	value, err := V(c.raw[c.pos:]).Raw()
	if err != nil {
		c.fail(err)
	}
	c.pos += len(value)
	return value
}

func (c *cursor) uint32() uint32 {
	if word := take[xdr.Uint32View](c); word != nil {
		return binary.BigEndian.Uint32(word)
	}
	return 0
}

// version reads a union's tag, which runs from first to last.
func (c *cursor) version(of string, first, last uint32) uint32 {
	tag := c.uint32()
	if tag < first || tag > last {
		c.fail(fmt.Errorf("%s has the unknown version %d", of, tag))
		return first
	}
	return tag
}

// each reads an array's length, then yields the index of each element for the caller to read.
func (c *cursor) each(yield func(int) bool) {
	for i, n := 0, int(c.uint32()); i < n && c.err == nil && yield(i); i++ {
	}
}

// skipAll skips an array and returns its length.
func skipAll[V view](c *cursor) (n int) {
	for range c.each {
		take[V](c)
		n++
	}
	return n
}
