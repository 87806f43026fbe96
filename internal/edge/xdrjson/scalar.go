package xdrjson

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// Integers of 64 bits are quoted because JavaScript would round them.
var scalars = map[rawxdr.Kind]writeFunc{
	rawxdr.Bool: func(dst, raw []byte) (out, rest []byte) {
		return strconv.AppendBool(dst, raw[3] != 0), raw[4:]
	},
	rawxdr.Int32: func(dst, raw []byte) (out, rest []byte) {
		return strconv.AppendInt(dst, int64(int32(binary.BigEndian.Uint32(raw))), 10), raw[4:]
	},
	rawxdr.Uint32: func(dst, raw []byte) (out, rest []byte) {
		return strconv.AppendUint(dst, uint64(binary.BigEndian.Uint32(raw)), 10), raw[4:]
	},
	rawxdr.Int64: func(dst, raw []byte) (out, rest []byte) {
		return append(strconv.AppendInt(append(dst, '"'), int64(binary.BigEndian.Uint64(raw)), 10), '"'), raw[8:]
	},
	rawxdr.Uint64: func(dst, raw []byte) (out, rest []byte) {
		return append(strconv.AppendUint(append(dst, '"'), binary.BigEndian.Uint64(raw), 10), '"'), raw[8:]
	},
	rawxdr.Opaque: func(dst, raw []byte) (out, rest []byte) {
		contents, rest := counted(raw)
		return appendHex(dst, contents), rest
	},
	rawxdr.String: func(dst, raw []byte) (out, rest []byte) {
		contents, rest := counted(raw)
		return appendText(dst, contents), rest
	},
}

func fixedOpaque(size int) writeFunc {
	return func(dst, raw []byte) (out, rest []byte) { return appendHex(dst, raw[:size]), raw[padded(size):] }
}

// counted splits off bytes that have their length in front.
func counted(raw []byte) (contents, rest []byte) {
	length := int(binary.BigEndian.Uint32(raw))
	return raw[4 : 4+length], raw[4+padded(length):]
}

func padded(length int) int { return (length + 3) &^ 3 }

func appendHex(dst, contents []byte) []byte {
	return append(hex.AppendEncode(append(dst, '"'), contents), '"')
}

// appendText writes arbitrary bytes as a string. SEP-51 escapes them to printable
// ASCII and JSON escapes the result, hence the doubled backslashes.
func appendText(dst, text []byte) []byte {
	dst = append(dst, '"')
	for i, c := range text {
		switch {
		case c == '\\':
			dst = append(dst, `\\\\`...)
		case c == '"':
			dst = append(dst, `\"`...)
		case c >= ' ' && c <= '~':
			dst = append(dst, c)
		case c == 0:
			dst = append(dst, `\\0`...)
		case c == '\t':
			dst = append(dst, `\\t`...)
		case c == '\n':
			dst = append(dst, `\\n`...)
		case c == '\r':
			dst = append(dst, `\\r`...)
		default:
			dst = hex.AppendEncode(append(dst, `\\x`...), text[i:i+1])
		}
	}
	return append(dst, '"')
}
