package xdrjson

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// A form writes the values of a type as one string, and reads them back by appending their XDR.
type form struct {
	write writeFunc
	read  func(dst []byte, text string) ([]byte, error)
}

// specialForms holds the types that SEP-51 writes as one string instead of by their structure.
var specialForms = map[reflect.Type]form{
	reflect.TypeFor[xdr.ContractId](): strkeyForm('C'),
	reflect.TypeFor[xdr.PoolId]():     strkeyForm('L'),

	reflect.TypeFor[xdr.AssetCode4](): assetCode(0, 4),
	// Five bytes keep a short 12-byte code apart from the 4-byte code it resembles.
	reflect.TypeFor[xdr.AssetCode12](): assetCode(5, 12),

	reflect.TypeFor[xdr.Int128Parts]():  wideInteger(16, true),
	reflect.TypeFor[xdr.UInt128Parts](): wideInteger(16, false),
	reflect.TypeFor[xdr.Int256Parts]():  wideInteger(32, true),
	reflect.TypeFor[xdr.UInt256Parts](): wideInteger(32, false),
}

// assetCode drops a code's trailing zeros, down to minSize bytes.
func assetCode(minSize, size int) form {
	write := func(dst, raw []byte) (out, rest []byte) {
		code := raw[:size]
		for len(code) > minSize && code[len(code)-1] == 0 {
			code = code[:len(code)-1]
		}
		return appendText(dst, code), raw[size:]
	}
	return form{write, func(dst []byte, text string) ([]byte, error) {
		code, err := unescape(text)
		if err != nil || len(code) > size {
			return nil, fmt.Errorf("give an asset code of at most %d bytes", size)
		}
		return append(append(dst, code...), make([]byte, size-len(code))...), nil
	}}
}

// wideInteger writes a big-endian integer of more than eight bytes in decimal.
func wideInteger(size int, signed bool) form {
	write := func(dst, raw []byte) (out, rest []byte) {
		dst = append(dst, '"')
		if low := size - 8; slices.Max(raw[:low]) == 0 { // as most token amounts are
			dst = strconv.AppendUint(dst, binary.BigEndian.Uint64(raw[low:]), 10)
		} else {
			n := new(big.Int).SetBytes(raw[:size])
			if signed && raw[0] >= 0x80 {
				n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
			}
			dst = n.Append(dst, 10)
		}
		return append(dst, '"'), raw[size:]
	}
	return form{write, func(dst []byte, text string) ([]byte, error) { return readInteger(dst, text, size, signed) }}
}
