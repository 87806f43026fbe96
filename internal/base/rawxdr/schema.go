package rawxdr

import (
	"reflect"
	"sync"
)

// A Type reads the XDR of one of the SDK's types as bytes, including the arms that are newer than the SDK. It is safe
// for concurrent use.
type Type struct {
	goType reflect.Type
	once   sync.Once
	shape  *Shape
}

var types sync.Map // from reflect.Type to *Type

// TypeOf returns the Type of an SDK type, such as xdr.LedgerEntry. The schema is built when it is first needed, so a
// package may keep the result in a variable at no cost to a program's start.
func TypeOf[T any]() *Type { return typeOf(reflect.TypeFor[T]()) }

func typeOf(goType reflect.Type) *Type {
	t, ok := types.Load(goType)
	if !ok {
		t, _ = types.LoadOrStore(goType, &Type{goType: goType})
	}
	return t.(*Type)
}

// Shape returns the type's layout, which is shared and must not be changed.
func (t *Type) Shape() *Shape {
	t.once.Do(t.build)
	return t.shape
}

func (t *Type) build() { t.shape = buildShape(t.goType) }

// A Kind is one of XDR's ways to lay out a value.
type Kind uint8

// The kinds.
const (
	Int32 Kind = iota
	Uint32
	Int64
	Uint64
	Bool
	FixedOpaque // Size bytes
	Opaque      // a length of at most Size, then the bytes
	String      // laid out as Opaque is
	Array       // Size values of Elem
	List        // a count of at most Size, then the values of Elem
	Optional    // a Bool, then a value of Elem if it is true
	Struct      // the Fields
	Enum        // the value of one of the Arms
	Union       // the value of one of the Arms, then that arm's Body
)

// A Shape is the layout of one XDR type. Its Kind says which other fields count.
type Shape struct {
	GoType reflect.Type
	Kind   Kind
	Size   uint32
	Elem   *Shape
	Fields []Field
	Arms   []*Arm // in rising order of value
	Tag    *Shape // a union's discriminant: an Enum, which may have more values than the union has arms, or an integer

	byValue []*Arm // the arms, indexed by how far their value is above the first's
	skipper skipper
}

// A Field is a member of a struct, under the name that the SDK gives it.
type Field struct {
	Name  string
	Shape *Shape
}

// An Arm is one case of a union, or one value of an enum.
type Arm struct {
	Value int32
	Name  string // the SDK's constant without the enum's name in front, or V0, V1 and so on for an integer
	Body  *Shape // nil if nothing follows the discriminant

	field string    // the SDK's name for the body
	added *addition // nil if the SDK has the arm
}

// Arm returns the arm that a discriminant selects in an Enum or a Union, or nil if there is none.
func (s *Shape) Arm(value int32) *Arm {
	if i := uint32(value - s.Arms[0].Value); i < uint32(len(s.byValue)) {
		return s.byValue[i]
	}
	return nil
}

// name is what a message calls the type.
func (s *Shape) name() string {
	if name := s.GoType.Name(); name != "" {
		return name
	}
	return "a value"
}

// padded rounds a length up to XDR's unit of four bytes.
func padded(length uint32) uint64 { return (uint64(length) + 3) &^ 3 }
