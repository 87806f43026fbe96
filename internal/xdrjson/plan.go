package xdrjson

import (
	"fmt"
	"reflect"

	xdr3 "github.com/stellar/go-xdr/xdr3"
)

// A writeFunc appends v, which must be addressable, to w.
type writeFunc func(w *writer, v reflect.Value) error

// A plan writes the values of one type, with every name worked out beforehand.
// It is shared by pointer so that a recursive type can refer to its own plan.
type plan struct{ write writeFunc }

// A planner remembers the plan of each type it has met.
type planner map[reflect.Type]*plan

func (p planner) of(t reflect.Type) *plan {
	if p[t] == nil {
		p[t] = new(plan)
		p[t].write = p.build(t)
	}
	return p[t]
}

func (p planner) build(t reflect.Type) writeFunc {
	if write, ok := specialForms[t]; ok {
		return write
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return p.optional(t)
	case t.Implements(reflect.TypeFor[xdr3.Union]()):
		return p.union(t)
	case t.Implements(reflect.TypeFor[xdr3.Enum]()):
		return enum(t)
	case kind == reflect.Struct:
		return p.object(t)
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() != reflect.Uint8:
		return p.list(t)
	default:
		return (*writer).scalar
	}
}

func (p planner) optional(t reflect.Type) writeFunc {
	present := p.of(t.Elem())
	return func(w *writer, v reflect.Value) error {
		if v.IsNil() {
			w.raw("null")
			return nil
		}
		return present.write(w, v.Elem())
	}
}

func (p planner) list(t reflect.Type) writeFunc {
	item := p.of(t.Elem())
	return func(w *writer, v reflect.Value) error {
		w.raw("[")
		for i := range v.Len() {
			if i > 0 {
				w.raw(",")
			}
			if err := item.write(w, v.Index(i)); err != nil {
				return err
			}
		}
		w.raw("]")
		return nil
	}
}

func (p planner) object(t reflect.Type) writeFunc {
	type field struct {
		lead  string // all that precedes the value
		value *plan
	}
	var fields []field
	separator := "{"
	for f := range t.Fields() {
		fields = append(fields, field{separator + `"` + snakeCase(f.Name) + `":`, p.of(f.Type)})
		separator = ","
	}
	return func(w *writer, v reflect.Value) error {
		for i, f := range fields {
			w.raw(f.lead)
			if err := f.value.write(w, v.Field(i)); err != nil {
				return err
			}
		}
		w.raw("}")
		return nil
	}
}

func enum(t reflect.Type) writeFunc {
	names := caseNames(t)
	return func(w *writer, v reflect.Value) error {
		name, ok := names[int32(v.Int())]
		if !ok {
			return fmt.Errorf("%s has no value %d", t.Name(), v.Int())
		}
		w.quoted(name)
		return nil
	}
}

// union relies on the SDK's layout: the discriminant, then a pointer per arm.
func (p planner) union(t reflect.Type) writeFunc {
	type arm struct {
		name  string
		field int
		value *plan // nil for a void arm
	}
	arms := map[int32]*arm{}
	union := reflect.Zero(t).Interface().(xdr3.Union)
	for discriminant, name := range caseNames(t.Field(0).Type) {
		fieldName, ok := union.ArmForSwitch(discriminant)
		if !ok {
			continue
		}
		arms[discriminant] = &arm{name: name}
		if f, ok := t.FieldByName(fieldName); ok {
			arms[discriminant] = &arm{name, f.Index[0], p.of(f.Type.Elem())}
		}
	}
	return func(w *writer, v reflect.Value) error {
		discriminant := int32(v.Field(0).Int())
		a := arms[discriminant]
		switch {
		case a != nil && a.value == nil:
			w.quoted(a.name)
			return nil
		case a == nil || v.Field(a.field).IsNil():
			return missingArm(t.Name(), discriminant)
		case w.depth == xdr3.DecodeDefaultMaxDepth:
			// Every cycle passes through a union, so this also stops a value that holds itself.
			return fmt.Errorf("%s is nested more than %d deep", t.Name(), w.depth)
		}
		w.raw("{")
		w.quoted(a.name)
		w.raw(":")
		w.depth++
		err := a.value.write(w, v.Field(a.field).Elem())
		w.depth--
		w.raw("}")
		return err
	}
}

func missingArm[D ~int32](union string, discriminant D) error {
	return fmt.Errorf("%s has a nil or unknown arm for discriminant %d", union, discriminant)
}
