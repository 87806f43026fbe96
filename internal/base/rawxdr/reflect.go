package rawxdr

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	xdr3 "github.com/stellar/go-xdr/xdr3"
)

// The SDK can say whether a discriminant is valid, but cannot list the valid ones. So the builder tries each number in
// this range. Those in use run from -18 to 2,000.
const lowestValue, highestValue = -128, 2047

const unbounded = math.MaxUint32

// A shapeKey includes the bound because two fields of one Go type, such as string, can have different bounds.
type shapeKey struct {
	goType reflect.Type
	bound  uint32
}

// A builder derives shapes from the SDK's types by reflection, and keeps each one for reuse.
type builder struct {
	additions []addition
	shapes    map[shapeKey]*Shape
	fresh     []*Shape // those that have no skipper yet
}

var (
	sharedMutex sync.Mutex
	shared      = builder{additions: additions, shapes: map[shapeKey]*Shape{}}
)

func buildShape(t reflect.Type) *Shape {
	sharedMutex.Lock()
	defer sharedMutex.Unlock()
	return shared.build(t)
}

func (b *builder) build(t reflect.Type) *Shape {
	root := b.shape(t, unbounded)
	// Types refer to each other in cycles, so a skipper can be made only when all shapes are whole.
	for _, s := range b.fresh {
		s.skipper.add(s, 0)
	}
	b.fresh = nil
	return root
}

var scalarKinds = map[reflect.Kind]Kind{
	reflect.Int32: Int32, reflect.Uint32: Uint32, reflect.Int64: Int64, reflect.Uint64: Uint64, reflect.Bool: Bool,
}

func (b *builder) shape(t reflect.Type, bound uint32) *Shape {
	key := shapeKey{t, bound}
	if known := b.shapes[key]; known != nil {
		return known
	}
	s := &Shape{GoType: t}
	b.shapes[key] = s
	b.fresh = append(b.fresh, s)
	if t.Kind() == reflect.Pointer {
		s.Kind, s.Elem = Optional, b.shape(t.Elem(), bound)
		return s
	}

	zero := reflect.Zero(t).Interface()
	if sized, ok := zero.(xdr3.Sized); ok {
		bound = uint32(sized.XDRMaxSize())
	}
	union, isUnion := zero.(xdr3.Union)
	enum, isEnum := zero.(xdr3.Enum)
	switch kind := t.Kind(); {
	case isUnion:
		b.union(s, union)
	case isEnum:
		b.enum(s, enum)
	case kind == reflect.Struct:
		s.Kind = Struct
		for f := range t.Fields() {
			s.Fields = append(s.Fields, Field{f.Name, b.shape(f.Type, boundOf(f))})
		}
	case kind == reflect.String:
		s.Kind, s.Size = String, bound
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		s.Kind, s.Size = Opaque, bound
	case kind == reflect.Slice:
		s.Kind, s.Size, s.Elem = List, bound, b.shape(t.Elem(), unbounded)
	case kind == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		s.Kind, s.Size = FixedOpaque, uint32(t.Len())
	case kind == reflect.Array:
		s.Kind, s.Size, s.Elem = Array, uint32(t.Len()), b.shape(t.Elem(), unbounded)
	default:
		s.Kind = scalarKinds[kind]
	}
	return s
}

func boundOf(f reflect.StructField) uint32 {
	bound, err := strconv.ParseUint(f.Tag.Get("xdrmaxsize"), 10, 32)
	if err != nil {
		return unbounded
	}
	return uint32(bound)
}

func (b *builder) enum(s *Shape, enum xdr3.Enum) {
	s.Kind = Enum
	value := reflect.New(s.GoType).Elem()
	for n := int32(lowestValue); n <= highestValue; n++ {
		if enum.ValidEnum(n) {
			value.SetInt(int64(n))
			name := value.Interface().(interface{ String() string }).String()
			s.setArm(&Arm{Value: n, Name: strings.TrimPrefix(name, s.GoType.Name())})
		}
	}
	for i, row := range b.additions {
		if row.to == s.GoType || row.to.Kind() == reflect.Struct && row.to.Field(0).Type == s.GoType {
			s.setArm(&Arm{Value: row.value, Name: row.name, added: &b.additions[i]})
		}
	}
	s.indexArms()
}

// union relies on the SDK's layout: the discriminant, then a pointer for each arm that has a body.
func (b *builder) union(s *Shape, union xdr3.Union) {
	s.Kind, s.Tag = Union, b.shape(s.GoType.Field(0).Type, unbounded)
	for n := int32(lowestValue); n <= highestValue; n++ {
		field, ok := union.ArmForSwitch(n)
		if !ok {
			continue
		}
		arm := &Arm{Value: n, Name: "V" + strconv.Itoa(int(n)), field: field}
		if s.Tag.Kind == Enum {
			named := s.Tag.Arm(n)
			if named == nil { // the union has a default arm, which accepts numbers that its enum lacks
				continue
			}
			arm.Name, arm.added = named.Name, named.added
		}
		if f, ok := s.GoType.FieldByName(field); ok {
			arm.Body = b.shape(f.Type.Elem(), boundOf(f))
		}
		s.setArm(arm)
	}
	for i, row := range b.additions {
		if row.to == s.GoType {
			arm := &Arm{Value: row.value, Name: row.name, added: &b.additions[i]}
			if row.body != nil {
				arm.Body = b.shape(row.body, unbounded)
			}
			s.setArm(arm)
		}
	}
	s.indexArms()
}

// setArm adds an arm unless its value is taken. The SDK's arms are set first, so they outrank the additions.
func (s *Shape) setArm(arm *Arm) {
	i, taken := slices.BinarySearchFunc(s.Arms, arm.Value, func(a *Arm, v int32) int { return cmp.Compare(a.Value, v) })
	if !taken {
		s.Arms = slices.Insert(s.Arms, i, arm)
	}
}

func (s *Shape) indexArms() {
	first := s.Arms[0].Value
	s.byValue = make([]*Arm, s.Arms[len(s.Arms)-1].Value-first+1)
	for _, arm := range s.Arms {
		s.byValue[arm.Value-first] = arm
	}
}
