package rawxdr

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// ErrUnknownArm marks a union's arm or an enum's value that neither the SDK nor this package knows. Such XDR is either
// damaged or from a later protocol.
var ErrUnknownArm = errors.New("unknown union arm or enum value")

// Check returns an error unless raw is exactly one value, with every length within its limit and all padding zero.
// The error names the byte offset. It matches io.ErrUnexpectedEOF if more bytes could make the value whole, and
// ErrUnknownArm if the value has an arm that is not known.
func (t *Type) Check(raw []byte) error {
	c := checker{raw: raw}
	return c.whole(t.Shape())
}

// CheckStart returns an error unless raw is a whole value, or can be the start of one of at most limit bytes.
// It refuses a length or a count that cannot fit, without waiting for the bytes that it promises.
func (t *Type) CheckStart(raw []byte, limit int) error {
	c := checker{raw: raw}
	if err := c.whole(t.Shape()); !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	if least := max(uint64(c.pos)+c.owed, uint64(len(raw))+1); least > uint64(limit) {
		return invalid(c.pos, "its lengths come to at least %d bytes and the limit is %d", least, limit)
	}
	return nil
}

// A checker validates XDR.
type checker struct {
	raw   []byte
	pos   int
	owed  uint64 // once the input is cut short: the least that its lengths and counts promise after pos
	note  bool   // whether to fill added
	added []addedArm
}

// An addedArm is a place where the input has an arm that the SDK lacks.
type addedArm struct {
	offset int
	in     *Shape
	*addition
}

func (c *checker) whole(s *Shape) error {
	if err := c.value(s, 0); err != nil {
		return err
	}
	if c.pos != len(c.raw) {
		return invalid(c.pos, "%d bytes follow the XDR value", len(c.raw)-c.pos)
	}
	return nil
}

func invalid(offset int, format string, args ...any) error {
	return fmt.Errorf("invalid XDR at byte %d: %s", offset, fmt.Sprintf(format, args...))
}

func (c *checker) cutShort(s *Shape) error {
	return fault.New(io.ErrUnexpectedEOF, "invalid XDR at byte %d: %s is cut short", c.pos, s.name())
}

// value checks one value and moves past it. depth counts the structs, unions and lists around it.
func (c *checker) value(s *Shape, depth int) error {
	if depth > MaxDepth {
		return invalid(c.pos, "it is nested more than %d deep", MaxDepth)
	}
	switch s.Kind {
	case Int32, Uint32:
		return c.bytes(s, 4)
	case Int64, Uint64:
		return c.bytes(s, 8)
	case FixedOpaque:
		return c.bytes(s, s.Size)
	case Array:
		return c.values(s.Elem, s.Size, depth+1)
	case Struct:
		for i := range s.Fields {
			if err := c.value(s.Fields[i].Shape, depth+1); err != nil {
				return err
			}
		}
		return nil
	}

	// Every other kind starts with a word that says what follows.
	start := c.pos
	if len(c.raw)-start < 4 {
		return c.cutShort(s)
	}
	word := binary.BigEndian.Uint32(c.raw[start:])
	c.pos += 4
	switch s.Kind {
	case Enum, Union:
		arm := s.Arm(int32(word))
		if arm == nil {
			return fault.New(ErrUnknownArm, "unknown XDR at byte %d: %s has no case %d", start, s.name(), int32(word))
		}
		if c.note && arm.added != nil {
			c.added = append(c.added, addedArm{start, s, arm.added})
		}
		if arm.Body == nil {
			return nil
		}
		return c.value(arm.Body, depth+1)
	case Bool, Optional:
		if word > 1 {
			return invalid(start, "%d is neither true nor false", word)
		}
		if s.Kind == Bool || word == 0 {
			return nil
		}
		return c.value(s.Elem, depth)
	}
	if word > s.Size {
		return invalid(start, "%s has length %d and the limit is %d", s.name(), word, s.Size)
	}
	if s.Kind == List {
		return c.values(s.Elem, word, depth+1)
	}
	return c.bytes(s, word)
}

func (c *checker) values(s *Shape, count uint32, depth int) error {
	for i := range count {
		if err := c.value(s, depth); err != nil {
			c.owed += uint64(count-i-1) * 4
			return err
		}
	}
	return nil
}

func (c *checker) bytes(s *Shape, length uint32) error {
	if padded(length) > uint64(len(c.raw)-c.pos) {
		c.owed += padded(length)
		return c.cutShort(s)
	}
	end := c.pos + int(padded(length))
	for c.pos += int(length); c.pos < end; c.pos++ {
		if c.raw[c.pos] != 0 {
			return invalid(c.pos, "padding is not zero")
		}
	}
	return nil
}
