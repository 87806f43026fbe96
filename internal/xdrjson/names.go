package xdrjson

import (
	"fmt"
	"reflect"
	"strings"
	"unicode"

	xdr3 "github.com/stellar/go-xdr/xdr3"
)

// caseLimit bounds the search for cases, which the SDK can test but not list.
// Those of ledger entries count up from zero and stay far below it.
const caseLimit = 128

// caseNames returns the JSON name of each value of an enum, or of a plain
// integer that serves as a union's discriminant.
func caseNames(t reflect.Type) map[int32]string {
	names := map[int32]string{}
	value := reflect.New(t).Elem()
	enum, isEnum := value.Interface().(xdr3.Enum)
	for n := range int32(caseLimit) {
		if !isEnum {
			names[n] = fmt.Sprintf("v%d", n)
		} else if enum.ValidEnum(n) {
			value.SetInt(int64(n))
			// The SDK puts the type's name before each member's own.
			names[n] = snakeCase(strings.TrimPrefix(fmt.Sprint(value), t.Name()))
		}
	}
	prefix := sharedWords(names)
	for n, name := range names {
		names[n] = strings.TrimPrefix(name, prefix)
	}
	return names
}

// sharedWords returns the leading words, with their underscores, that all
// names have in common. A lone name shares nothing.
func sharedWords(names map[int32]string) string {
	if len(names) < 2 {
		return ""
	}
	prefix := names[0]
	for _, name := range names {
		for !strings.HasPrefix(name, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return prefix[:strings.LastIndexByte(prefix, '_')+1]
}

// snakeCase starts a word at every capital. Rust's names have the same
// oddities: signer_sponsoring_i_ds, fee_write1_kb.
func snakeCase(goName string) string {
	var name strings.Builder
	for i, r := range goName {
		if i > 0 && unicode.IsUpper(r) {
			name.WriteByte('_')
		}
		name.WriteRune(unicode.ToLower(r))
	}
	return name.String()
}
