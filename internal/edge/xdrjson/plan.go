package xdrjson

import (
	"encoding/binary"
	"sync"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A writeFunc appends the JSON of the value at the start of raw, and returns the bytes after that value. It trusts that
// the value's lengths and discriminants have been checked.
type writeFunc func(dst, raw []byte) (out, rest []byte)

// A plan writes the values of one shape, with every name worked out beforehand.
// It is shared by pointer so that a recursive type can refer to its own plan.
type plan struct{ write writeFunc }

var plans sync.Map // from *rawxdr.Shape to *plan

// planOf plans a shape on first use, so a program that prints no JSON pays nothing.
func planOf(s *rawxdr.Shape) *plan {
	known, ok := plans.Load(s)
	if !ok {
		known, _ = plans.LoadOrStore(s, planner{}.of(s))
	}
	return known.(*plan)
}

// A planner remembers the plan of each shape it has met.
type planner map[*rawxdr.Shape]*plan

func (p planner) of(s *rawxdr.Shape) *plan {
	if p[s] == nil {
		p[s] = new(plan)
		p[s].write = p.build(s)
	}
	return p[s]
}

func (p planner) build(s *rawxdr.Shape) writeFunc {
	if special, ok := specialForms[s.GoType]; ok {
		return special.write
	}
	switch s.Kind {
	case rawxdr.Optional:
		return p.optional(s)
	case rawxdr.Enum, rawxdr.Union:
		return p.union(s)
	case rawxdr.Struct:
		return p.object(s)
	case rawxdr.Array, rawxdr.List:
		return p.list(s)
	case rawxdr.FixedOpaque:
		return fixedOpaque(int(s.Size))
	default:
		return scalars[s.Kind]
	}
}

func (p planner) optional(s *rawxdr.Shape) writeFunc {
	present := p.of(s.Elem)
	return func(dst, raw []byte) (out, rest []byte) {
		if raw[3] == 0 {
			return append(dst, "null"...), raw[4:]
		}
		return present.write(dst, raw[4:])
	}
}

func (p planner) list(s *rawxdr.Shape) writeFunc {
	item := p.of(s.Elem)
	return func(dst, raw []byte) (out, rest []byte) {
		count := s.Size
		if s.Kind == rawxdr.List {
			count, raw = binary.BigEndian.Uint32(raw), raw[4:]
		}
		dst = append(dst, '[')
		for i := range count {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, raw = item.write(dst, raw)
		}
		return append(dst, ']'), raw
	}
}

func (p planner) object(s *rawxdr.Shape) writeFunc {
	type field struct {
		lead  string // all that precedes the value
		value *plan
	}
	var fields []field
	separator := "{"
	for _, f := range s.Fields {
		fields = append(fields, field{separator + `"` + snakeCase(f.Name) + `":`, p.of(f.Shape)})
		separator = ","
	}
	return func(dst, raw []byte) (out, rest []byte) {
		for _, f := range fields {
			dst, raw = f.value.write(append(dst, f.lead...), raw)
		}
		return append(dst, '}'), raw
	}
}

// union also writes enums, which look like unions whose arms have no bodies.
func (p planner) union(s *rawxdr.Shape) writeFunc {
	type armForm struct {
		before, after string
		body          *plan // nil if there is none
	}
	first, names := s.Arms[0].Value, ArmNames(s)
	forms := make([]armForm, s.Arms[len(s.Arms)-1].Value-first+1)
	for i, arm := range s.Arms {
		name, f := `"`+names[i]+`"`, &forms[arm.Value-first]
		switch letter, isStrkey := strkeyArms[armOf{s.GoType, arm.Value}]; {
		case isStrkey && letter != bodyIsStrkey:
			f.body = &plan{strkeyForm(letter).write}
		case isStrkey:
			f.body = p.of(arm.Body)
		case arm.Body == nil:
			f.before = name
		default:
			*f = armForm{"{" + name + ":", "}", p.of(arm.Body)}
		}
	}
	return func(dst, raw []byte) (out, rest []byte) {
		f := &forms[int32(binary.BigEndian.Uint32(raw))-first]
		if dst, raw = append(dst, f.before...), raw[4:]; f.body != nil {
			dst, raw = f.body.write(dst, raw)
			dst = append(dst, f.after...)
		}
		return dst, raw
	}
}
