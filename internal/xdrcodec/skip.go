package xdrcodec

import "encoding/binary"

// Length returns the length of the value at the start of raw. It reads only the discriminants, counts and lengths, and
// does not allocate. Its errors are those of Check.
func (t *Type) Length(raw []byte) (int, error) { return t.Shape().end(raw, 0) }

// end returns the offset after the value that starts at pos.
func (s *Shape) end(raw []byte, pos int) (int, error) {
	if end := s.skipper.skip(raw, uint64(pos), 0); end <= uint64(len(raw)) {
		return int(end), nil
	}
	// The checker refuses all that the skipper refuses, and can say why.
	c := checker{raw: raw, pos: pos}
	err := c.value(s, 0)
	return c.pos, err
}

// A skipper is a shape reduced to what decides its length. Nested structs are flattened, and neighbouring fields of
// fixed size are summed.
type skipper struct {
	steps []step
	tail  uint64 // the fixed bytes after the last step
}

// A step passes some fixed bytes and then one value that starts with a discriminant, a count or a length.
type step struct {
	lead   uint64
	kind   Kind       // Union, List or Opaque
	levels int32      // how much deeper than the skipper's own value the contents are
	first  uint32     // the discriminant of arms[0]
	bound  uint32     // the greatest count or length
	arms   []*skipper // nil where a discriminant has no arm
	elem   *skipper
}

var void skipper

// add appends a value that lies inside the given number of flattened levels.
func (k *skipper) add(s *Shape, levels int32) {
	switch s.Kind {
	case Int32, Uint32, Bool:
		k.tail += 4
	case Int64, Uint64:
		k.tail += 8
	case FixedOpaque:
		k.tail += padded(s.Size)
	case Array:
		for range s.Size {
			k.add(s.Elem, levels+1)
		}
	case Struct:
		for _, f := range s.Fields {
			k.add(f.Shape, levels+1)
		}
	case Opaque, String:
		k.addStep(step{kind: Opaque, bound: s.Size})
	case List:
		k.addStep(step{kind: List, levels: levels + 1, bound: s.Size, elem: &s.Elem.skipper})
	case Optional:
		k.addStep(step{kind: Union, levels: levels, arms: []*skipper{&void, &s.Elem.skipper}})
	case Enum, Union:
		arms := make([]*skipper, len(s.byValue))
		for i, arm := range s.byValue {
			if arm != nil && arm.Body != nil {
				arms[i] = &arm.Body.skipper
			} else if arm != nil {
				arms[i] = &void
			}
		}
		k.addStep(step{kind: Union, levels: levels + 1, first: uint32(s.Arms[0].Value), arms: arms})
	}
}

func (k *skipper) addStep(s step) {
	s.lead, k.tail = k.tail, 0
	k.steps = append(k.steps, s)
}

// refused is an offset beyond any input, and stays so when lengths are added to it.
const refused = 1 << 62

// skip returns the offset after the value at pos. That is beyond the end of raw if the value is cut short or malformed.
func (k *skipper) skip(raw []byte, pos uint64, depth int32) uint64 {
	if depth > MaxDepth {
		return refused
	}
	for i := 0; i < len(k.steps); i++ {
		s := &k.steps[i]
		pos += s.lead + 4
		if pos > uint64(len(raw)) {
			return refused
		}
		word := binary.BigEndian.Uint32(raw[pos-4 : pos])
		if s.kind == Union {
			word -= s.first
			if uint(word) >= uint(len(s.arms)) || s.arms[word] == nil {
				return refused
			}
			switch arm := s.arms[word]; {
			case len(arm.steps) == 0:
				pos += arm.tail
			case i == len(k.steps)-1 && k.tail == 0: // the arm is all that is left, so a call can be saved
				if k, i, depth = arm, -1, depth+s.levels; depth > MaxDepth {
					return refused
				}
			default:
				pos = arm.skip(raw, pos, depth+s.levels)
			}
			continue
		}
		switch {
		case word > s.bound:
			return refused
		case s.kind == Opaque:
			pos += padded(word)
		case len(s.elem.steps) == 0:
			pos += uint64(word) * s.elem.tail
		default:
			for ; word > 0 && pos < refused; word-- {
				pos = s.elem.skip(raw, pos, depth+s.levels)
			}
		}
	}
	return pos + k.tail
}
