package wasm

import (
	"fmt"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// A Function is one that a contract can be called with.
type Function struct {
	Name    string   `json:"name"`
	Doc     string   `json:"doc,omitempty"`
	Inputs  []Member `json:"inputs"`
	Outputs []string `json:"outputs"`
}

// A Type is one that a contract defines.
type Type struct {
	Name string `json:"name"`
	// Kind is struct, union, enum, error or event.
	Kind    string   `json:"kind"`
	Doc     string   `json:"doc,omitempty"`
	Members []Member `json:"members"`
}

// A Member is an input, a field or a case. Its type is written as in Rust. A case has a type, a value or neither.
type Member struct {
	Name  string  `json:"name"`
	Type  string  `json:"type,omitempty"`
	Value *uint32 `json:"value,omitempty"`
}

// Signature returns what follows the function's name, such as "(to: Address) -> i128".
func (f Function) Signature() string {
	if len(f.Outputs) == 0 {
		return "(" + list(f.Inputs) + ")"
	}
	return "(" + list(f.Inputs) + ") -> " + strings.Join(f.Outputs, ", ")
}

// Definition returns what follows the type's name, such as "{Red = 1, Green = 2}".
func (t Type) Definition() string { return "{" + list(t.Members) + "}" }

func list(members []Member) string {
	var words []string
	for _, m := range members {
		switch {
		case m.Value != nil:
			m.Name += fmt.Sprint(" = ", *m.Value)
		case m.Type != "":
			m.Name += ": " + m.Type
		}
		words = append(words, m.Name)
	}
	return strings.Join(words, ", ")
}

func mapped[A, B any](items []A, convert func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func (i *Interface) addSpec(entry *xdr.ScSpecEntry) {
	add := func(kind, name, doc string, members []Member) {
		i.Types = append(i.Types, Type{name, kind, doc, members})
	}
	typed := func(name string, t xdr.ScSpecTypeDef) Member { return Member{Name: name, Type: typeName(t)} }
	valued := func(name string, value xdr.Uint32) Member { return Member{Name: name, Value: new(uint32(value))} }
	if f := entry.FunctionV0; f != nil {
		inputs := mapped(f.Inputs, func(in xdr.ScSpecFunctionInputV0) Member { return typed(in.Name, in.Type) })
		i.Functions = append(i.Functions, Function{string(f.Name), f.Doc, inputs, mapped(f.Outputs, typeName)})
	}
	if t := entry.UdtStructV0; t != nil {
		add("struct", t.Name, t.Doc, mapped(t.Fields, func(f xdr.ScSpecUdtStructFieldV0) Member { return typed(f.Name, f.Type) }))
	}
	if t := entry.UdtUnionV0; t != nil {
		add("union", t.Name, t.Doc, mapped(t.Cases, func(c xdr.ScSpecUdtUnionCaseV0) Member {
			if c.VoidCase != nil {
				return Member{Name: c.VoidCase.Name}
			}
			return typed(c.TupleCase.Name, xdr.ScSpecTypeDef{Tuple: &xdr.ScSpecTypeTuple{ValueTypes: c.TupleCase.Type}})
		}))
	}
	if t := entry.UdtEnumV0; t != nil {
		add("enum", t.Name, t.Doc, mapped(t.Cases, func(c xdr.ScSpecUdtEnumCaseV0) Member { return valued(c.Name, c.Value) }))
	}
	if t := entry.UdtErrorEnumV0; t != nil {
		add("error", t.Name, t.Doc, mapped(t.Cases, func(c xdr.ScSpecUdtErrorEnumCaseV0) Member { return valued(c.Name, c.Value) }))
	}
	if t := entry.EventV0; t != nil {
		add("event", string(t.Name), t.Doc, mapped(t.Params, func(p xdr.ScSpecEventParamV0) Member { return typed(p.Name, p.Type) }))
	}
}

func typeName(t xdr.ScSpecTypeDef) string {
	var name strings.Builder
	writeType(&name, t)
	return name.String()
}

// writeType shares one buffer, since joining strings would take quadratic time for a type that nests deeply.
func writeType(out *strings.Builder, t xdr.ScSpecTypeDef) {
	generic := func(open, end string, parts ...xdr.ScSpecTypeDef) {
		out.WriteString(open)
		for i, part := range parts {
			if i > 0 {
				out.WriteString(", ")
			}
			writeType(out, part)
		}
		out.WriteString(end)
	}
	switch {
	case t.Option != nil:
		generic("Option<", ">", t.Option.ValueType)
	case t.Result != nil:
		generic("Result<", ">", t.Result.OkType, t.Result.ErrorType)
	case t.Vec != nil:
		generic("Vec<", ">", t.Vec.ElementType)
	case t.Map != nil:
		generic("Map<", ">", t.Map.KeyType, t.Map.ValueType)
	case t.Tuple != nil:
		generic("(", ")", t.Tuple.ValueTypes...)
	case t.BytesN != nil:
		fmt.Fprintf(out, "BytesN<%d>", t.BytesN.N)
	case t.Udt != nil:
		out.WriteString(t.Udt.Name)
	case t.Type == xdr.ScSpecTypeScSpecTypeVoid:
		out.WriteString("()")
	default:
		out.WriteString(primitives.Replace(t.Type.String()))
	}
}

// primitives turns the SDK's name of a type without parts into Rust's.
var primitives = strings.NewReplacer("ScSpecTypeScSpecType", "", "Bool", "bool", "U32", "u32", "I32", "i32", "U64", "u64", "I64", "i64", "U128", "u128", "I128", "i128")
