package rawxdr

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// A Value is a place in some XDR, from which one part can be read without decoding the rest:
//
//	seq, err := TypeOf[xdr.LedgerHeader]().At(raw).Field("LedgerSeq").Uint()
//
// A step that fails passes its error on to the steps after it. The bytes are borrowed, and are validated no further
// than Length validates them.
type Value struct {
	shape *Shape
	raw   []byte
	pos   int
	err   error
}

// At returns the value at the start of raw.
func (t *Type) At(raw []byte) Value { return Value{shape: t.Shape(), raw: raw} }

// Shape returns the value's layout, or nil if a step failed.
func (v Value) Shape() *Shape { return v.shape }

// Field follows a path of the SDK's field names. In a union, the name must be that of the arm which is present.
func (v Value) Field(path ...string) Value {
	for _, name := range path {
		v = v.field(name)
	}
	return v
}

func (v Value) field(name string) Value {
	if v.err != nil {
		return v
	}
	if v.shape.Kind == Union {
		if arm, body := v.Arm(); arm == nil || arm.field == name {
			return body
		}
	}
	for _, f := range v.shape.Fields {
		if f.Name == name {
			v.shape = f.Shape
			return v
		}
		if v.pos, v.err = f.Shape.end(v.raw, v.pos); v.err != nil {
			return Value{err: v.err}
		}
	}
	return Value{err: fmt.Errorf("%s has no %s", v.shape.name(), name)}
}

// Arm returns the arm of a union or an enum, and its body. If the arm is nil, the body holds the error.
func (v Value) Arm() (*Arm, Value) {
	if v.err != nil {
		return nil, v
	}
	if v.shape.Arms == nil {
		return nil, Value{err: fmt.Errorf("%s is neither a union nor an enum", v.shape.name())}
	}
	var arm *Arm
	if len(v.raw)-v.pos >= 4 {
		arm = v.shape.Arm(int32(binary.BigEndian.Uint32(v.raw[v.pos:])))
	}
	switch {
	case arm == nil:
		_, err := v.Raw()
		return nil, Value{err: err}
	case arm.Body == nil:
		return arm, Value{err: errVoid}
	}
	return arm, Value{shape: arm.Body, raw: v.raw, pos: v.pos + 4}
}

var errVoid = errors.New("the union's arm holds nothing")

// Raw returns exactly the value's XDR.
func (v Value) Raw() ([]byte, error) {
	if v.err != nil {
		return nil, v.err
	}
	end, err := v.shape.end(v.raw, v.pos)
	if err != nil {
		return nil, err
	}
	return v.raw[v.pos:end:end], nil
}

// Replace returns a copy of all the XDR that the value is a part of, with other XDR in its place.
func (v Value) Replace(other []byte) ([]byte, error) {
	old, err := v.Raw()
	if err != nil {
		return nil, err
	}
	return slices.Concat(v.raw[:v.pos], other, v.raw[v.pos+len(old):]), nil
}

// Uint returns the value of an unsigned integer.
func (v Value) Uint() (uint64, error) {
	raw, err := v.Raw()
	switch {
	case err != nil:
		return 0, err
	case v.shape.Kind == Uint32:
		return uint64(binary.BigEndian.Uint32(raw)), nil
	case v.shape.Kind == Uint64:
		return binary.BigEndian.Uint64(raw), nil
	}
	return 0, fmt.Errorf("%s is not an unsigned integer", v.shape.name())
}

// Int returns the value of a signed integer.
func (v Value) Int() (int64, error) {
	raw, err := v.Raw()
	switch {
	case err != nil:
		return 0, err
	case v.shape.Kind == Int32:
		return int64(int32(binary.BigEndian.Uint32(raw))), nil
	case v.shape.Kind == Int64:
		return int64(binary.BigEndian.Uint64(raw)), nil
	}
	return 0, fmt.Errorf("%s is not a signed integer", v.shape.name())
}

// Bytes returns the contents of a string or of opaque data, without length or padding.
func (v Value) Bytes() ([]byte, error) {
	raw, err := v.Raw()
	switch {
	case err != nil:
		return nil, err
	case v.shape.Kind == FixedOpaque:
		return raw[:v.shape.Size], nil
	case v.shape.Kind == Opaque, v.shape.Kind == String:
		return raw[4:][:binary.BigEndian.Uint32(raw)], nil
	}
	return nil, fmt.Errorf("%s is not a string of bytes", v.shape.name())
}

// Items yields the values of a list, or the one value of an optional that is present. If it fails, the last value
// holds the error.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		raw, err := v.Raw()
		if err == nil && v.shape.Kind != List && v.shape.Kind != Optional {
			err = fmt.Errorf("%s is not a list", v.shape.name())
		}
		if err != nil {
			yield(Value{err: err})
			return
		}
		item := Value{shape: v.shape.Elem, raw: v.raw, pos: v.pos + 4}
		for range binary.BigEndian.Uint32(raw) {
			if !yield(item) {
				return
			}
			item.pos, item.err = item.shape.end(item.raw, item.pos)
		}
	}
}
