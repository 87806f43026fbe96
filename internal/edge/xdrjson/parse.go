package xdrjson

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

var errAddress = errors.New("give a whole address of the right kind, with no wrong character")

// Parse returns the XDR of a value's SEP-51 JSON. An integer of any size may come with or without quotes. An error
// names the path to the fault, and quotes none of the input. The time grows with the size times the depth, so the
// caller must bound the input.
func Parse(t *rawxdr.Type, text []byte) ([]byte, error) {
	var value json.RawMessage
	if err := json.Unmarshal(text, &value); err != nil {
		return nil, fmt.Errorf("it is not whole JSON: %w", err)
	}
	raw, err := read(nil, t.Shape(), value)
	if err != nil {
		return nil, err
	}
	return raw, t.Check(raw)
}

func read(dst []byte, s *rawxdr.Shape, value json.RawMessage) ([]byte, error) {
	if special, ok := specialForms[s.GoType]; ok {
		return special.read(dst, unquoted(value))
	}
	switch s.Kind {
	case rawxdr.Optional:
		if string(value) == "null" {
			return appendWord(dst, 0), nil
		}
		return read(appendWord(dst, 1), s.Elem, value)
	case rawxdr.Enum, rawxdr.Union:
		return readUnion(dst, s, value)
	case rawxdr.Struct:
		return readObject(dst, s, value)
	case rawxdr.Array, rawxdr.List:
		return readList(dst, s, value)
	case rawxdr.Bool:
		if truth := slices.Index([]string{"false", "true"}, string(value)); truth >= 0 {
			return appendWord(dst, truth), nil
		}
		return nil, errors.New("give true or false")
	case rawxdr.Int32, rawxdr.Uint32:
		return readInteger(dst, unquoted(value), 4, s.Kind == rawxdr.Int32)
	case rawxdr.Int64, rawxdr.Uint64:
		return readInteger(dst, unquoted(value), 8, s.Kind == rawxdr.Int64)
	default:
		return readBytes(dst, s, value)
	}
}

func readUnion(dst []byte, s *rawxdr.Shape, value json.RawMessage) ([]byte, error) {
	name, body := unquoted(value), json.RawMessage(nil)
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) == nil && len(members) == 1 {
		for only, member := range members {
			name, body = only, member
		}
	}
	names := ArmNames(s)
	failure := fmt.Errorf("give one of %.120s", strings.Join(names, ", "))
	for i, arm := range s.Arms {
		tagged := appendWord(dst, int(arm.Value))
		if letter, isStrkey := strkeyArms[armOf{s.GoType, arm.Value}]; isStrkey {
			if letter == bodyIsStrkey {
				tagged, failure = read(tagged, arm.Body, value)
			} else {
				tagged, failure = readStrkey(tagged, letter, name)
			}
			if failure == nil {
				return tagged, nil
			}
		} else if names[i] == name && (arm.Body == nil) == (body == nil) {
			if body == nil {
				return tagged, nil
			}
			return readMember(tagged, name, arm.Body, body)
		}
	}
	return nil, failure
}

func readObject(dst []byte, s *rawxdr.Shape, value json.RawMessage) (_ []byte, err error) {
	var names []string
	for _, f := range s.Fields {
		names = append(names, FieldName(f))
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) != nil || len(members) != len(names) ||
		slices.ContainsFunc(names, func(name string) bool { return members[name] == nil }) {
		return nil, fmt.Errorf("give an object with the fields %s", strings.Join(names, ", "))
	}
	for i, f := range s.Fields {
		if dst, err = readMember(dst, names[i], f.Shape, members[names[i]]); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func readMember(dst []byte, name string, s *rawxdr.Shape, value json.RawMessage) ([]byte, error) {
	dst, err := read(dst, s, value)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return dst, nil
}

func readList(dst []byte, s *rawxdr.Shape, value json.RawMessage) (_ []byte, err error) {
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &items) != nil || items == nil:
		return nil, errors.New("give an array")
	case s.Kind == rawxdr.List:
		dst = appendWord(dst, len(items))
	case len(items) != int(s.Size):
		return nil, fmt.Errorf("give an array of %d items", s.Size)
	}
	for _, item := range items {
		if dst, err = read(dst, s.Elem, item); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func readBytes(dst []byte, s *rawxdr.Shape, value json.RawMessage) ([]byte, error) {
	decode, wanted := hex.DecodeString, "give a string of hex digits"
	if s.Kind == rawxdr.String {
		decode, wanted = unescape, `give a string, with \\ for a backslash`
	}
	contents, err := decode(unquoted(value))
	switch {
	case err != nil || value[0] != '"':
		return nil, errors.New(wanted)
	case s.Kind != rawxdr.FixedOpaque:
		dst = appendWord(dst, len(contents))
	case len(contents) != int(s.Size):
		return nil, fmt.Errorf("give %d hex digits", 2*s.Size)
	}
	return append(append(dst, contents...), make([]byte, padded(len(contents))-len(contents))...), nil
}

// readInteger appends a decimal number as size big-endian bytes.
func readInteger(dst []byte, text string, size int, signed bool) ([]byte, error) {
	span := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
	least := new(big.Int)
	if signed {
		least.Neg(least.Rsh(span, 1))
	}
	n, ok := new(big.Int).SetString(text, 10)
	if !ok || n.Cmp(least) < 0 || n.Cmp(new(big.Int).Add(least, span)) >= 0 {
		return nil, fmt.Errorf("give a whole number that fits %d bits", 8*size)
	}
	return append(dst, n.Mod(n, span).FillBytes(make([]byte, size))...), nil
}

// unescape undoes the SEP-51 escapes that appendText writes.
func unescape(text string) (plain []byte, err error) {
	for text != "" {
		c, rest := rune(text[0]), text[1:]
		if strings.HasPrefix(text, `\0`) {
			c, rest = 0, text[2:]
		} else if c == '\\' {
			if c, _, rest, err = strconv.UnquoteChar(text, 0); err != nil || c > 0xff {
				return nil, strconv.ErrSyntax
			}
		}
		plain, text = append(plain, byte(c)), rest
	}
	return plain, nil
}

// unquoted returns the contents of a JSON string, and any other value as it is written.
func unquoted(value json.RawMessage) (text string) {
	if value[0] != '"' || json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func appendWord(dst []byte, word int) []byte { return binary.BigEndian.AppendUint32(dst, uint32(word)) }
