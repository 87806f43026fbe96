package xdrjson

import (
	"strings"
	"sync"
	"unicode"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

var armNames sync.Map // from *rawxdr.Shape to []string

// ArmNames returns the JSON names of a union's arms or an enum's values, in the order of Arms. The slice is shared.
func ArmNames(s *rawxdr.Shape) []string {
	if known, ok := armNames.Load(s); ok {
		return known.([]string)
	}
	prefix, names := sharedWords(s), make([]string, len(s.Arms))
	for i, arm := range s.Arms {
		names[i] = snakeCase(arm.Name)[len(prefix):]
	}
	armNames.Store(s, names)
	return names
}

// FieldName returns the JSON name of a struct's field.
func FieldName(f rawxdr.Field) string { return snakeCase(f.Name) }

// sharedWords returns the leading words, with their underscores, that JSON leaves out of the names of an enum's values
// or a union's arms. They are those that all of the enum's names have in common. A lone name shares nothing.
func sharedWords(s *rawxdr.Shape) string {
	if s.Kind == rawxdr.Union {
		s = s.Tag
	}
	if len(s.Arms) < 2 {
		return ""
	}
	prefix := snakeCase(s.Arms[0].Name)
	for _, arm := range s.Arms {
		for name := snakeCase(arm.Name); !strings.HasPrefix(name, prefix); {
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
