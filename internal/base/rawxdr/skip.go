package rawxdr

import "encoding/binary"

// Length returns the length of the value at the start of raw. It reads only the discriminants, counts and lengths, and
// does not allocate. Its errors are those of Check.
func (t *Type) Length(raw []byte) (int, error) { return t.Shape().end(raw, 0) }

// end returns the offset after the value that starts at pos.
func (s *Shape) end(raw []byte, pos int) (int, error) {
	if end := s.skipper.skip(raw, uint64(pos), 0); end <= uint64(len(raw)) {
		return int(end), nil
	}
	// The skipper gives no reason. The slower checker refuses the same input, and says why.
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

// A step moves past some bytes of fixed size and then reads four more, the word. That is a discriminant, a count or a length.
type step struct {
	lead   uint64     // the fixed bytes and the word
	arms   []*skipper // nil where a discriminant has no arm; a list has its element here
	low    uint32     // the least word that is allowed
	span   uint32     // how far above low the greatest is
	levels int32      // how much deeper than the skipper's own value the arms are
	kind   Kind       // Union, List, Opaque, or Enum if nothing depends on the word
}

var void skipper

// add extends the skipper to pass one more value. levels counts the flattened structs and arrays around that value, which
// still count towards MaxDepth.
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
		k.addStep(step{kind: Opaque, span: s.Size})
	case List:
		k.addStep(step{kind: List, levels: levels + 1, span: s.Size, arms: []*skipper{&s.Elem.skipper}})
	case Optional:
		k.addStep(step{kind: Union, levels: levels, span: 1, arms: []*skipper{&void, &s.Elem.skipper}})
	case Enum, Union:
		k.addChoice(s, levels+1)
	}
}

func (k *skipper) addChoice(s *Shape, levels int32) {
	choice := step{kind: Enum, levels: levels, low: uint32(s.Arms[0].Value), span: uint32(len(s.byValue) - 1)}
	if len(s.Arms) == 1 { // a union with one arm, such as an account's ID, can be flattened like a struct
		if k.addStep(choice); s.Arms[0].Body != nil {
			k.add(s.Arms[0].Body, levels)
		}
		return
	}
	choice.arms = make([]*skipper, len(s.byValue))
	for i, arm := range s.byValue {
		switch {
		case arm == nil:
			choice.kind = Union
		case arm.Body == nil:
			choice.arms[i] = &void
		default:
			choice.kind, choice.arms[i] = Union, &arm.Body.skipper
		}
	}
	k.addStep(choice)
}

func (k *skipper) addStep(s step) {
	s.lead, k.tail = k.tail+4, 0
	k.steps = append(k.steps, s)
}

// refused is the offset that skip returns for a malformed value. It is beyond any input, and adding lengths to it cannot
// overflow, so a caller need only check the final offset.
const refused = 1 << 62

// skip returns the offset after the value at pos. That is beyond the end of raw if the value is cut short or malformed.
func (k *skipper) skip(raw []byte, pos uint64, depth int32) uint64 {
enter:
	if depth > MaxDepth {
		return refused
	}
	for steps := k.steps; len(steps) > 0; {
		s := &steps[0]
		if pos += s.lead; pos > uint64(len(raw)) {
			return refused
		}
		word := binary.BigEndian.Uint32(raw[pos-4:pos]) - s.low
		if word > s.span {
			return refused
		}
		switch steps = steps[1:]; s.kind {
		case Enum:
		case Union:
			switch arm := s.arms[word]; {
			case arm == nil:
				return refused
			case arm == &void:
			case len(arm.steps) == 0:
				pos += arm.tail
			case len(steps) == 0 && k.tail == 0: // the arm is all that is left, so a call can be saved
				k, depth = arm, depth+s.levels
				goto enter
			default:
				pos = arm.skip(raw, pos, depth+s.levels)
			}
		case Opaque:
			pos += padded(word)
		default:
			elem := s.arms[0]
			if len(elem.steps) == 0 {
				pos += uint64(word) * elem.tail
				continue
			}
			for ; word > 0 && pos < refused; word-- {
				pos = elem.skip(raw, pos, depth+s.levels)
			}
		}
	}
	return pos + k.tail
}
