package xdrjson

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"
)

// A writer collects the JSON of one value.
type writer struct {
	buf   []byte
	depth int // unions now open
}

func (w *writer) raw(s string) { w.buf = append(w.buf, s...) }

// quoted writes a string that needs no escapes.
func (w *writer) quoted(s string) {
	w.raw(`"`)
	w.raw(s)
	w.raw(`"`)
}

// scalar writes a boolean, an integer, a string or opaque bytes. Integers of
// 64 bits are quoted because JavaScript would round them.
func (w *writer) scalar(v reflect.Value) error {
	switch v.Kind() {
	case reflect.Bool:
		w.buf = strconv.AppendBool(w.buf, v.Bool())
	case reflect.Int32:
		w.buf = strconv.AppendInt(w.buf, v.Int(), 10)
	case reflect.Uint32:
		w.buf = strconv.AppendUint(w.buf, v.Uint(), 10)
	case reflect.Int64:
		w.buf = append(strconv.AppendInt(append(w.buf, '"'), v.Int(), 10), '"')
	case reflect.Uint64:
		w.buf = append(strconv.AppendUint(append(w.buf, '"'), v.Uint(), 10), '"')
	case reflect.Array, reflect.Slice:
		w.buf = append(hex.AppendEncode(append(w.buf, '"'), v.Bytes()), '"')
	case reflect.String:
		w.text(v.String())
	default:
		return fmt.Errorf("%s has no JSON form", v.Type())
	}
	return nil
}

// text writes arbitrary bytes as a string. SEP-51 escapes them to printable
// ASCII and JSON escapes the result, hence the doubled backslashes.
func (w *writer) text(s string) {
	w.raw(`"`)
	for _, c := range []byte(s) {
		switch {
		case c == 0:
			w.raw(`\\0`)
		case c == '\t':
			w.raw(`\\t`)
		case c == '\n':
			w.raw(`\\n`)
		case c == '\r':
			w.raw(`\\r`)
		case c == '\\':
			w.raw(`\\\\`)
		case c == '"':
			w.raw(`\"`)
		case c < ' ' || c > '~':
			w.raw(`\\x`)
			w.buf = hex.AppendEncode(w.buf, []byte{c})
		default:
			w.buf = append(w.buf, c)
		}
	}
	w.raw(`"`)
}
