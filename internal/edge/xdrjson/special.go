package xdrjson

import (
	"encoding/binary"
	"math/big"
	"reflect"
	"slices"
	"strconv"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// specialForms holds the types that SEP-51 writes as one string instead of by their structure.
var specialForms = map[reflect.Type]writeFunc{
	reflect.TypeFor[xdr.ContractId](): plainKey('C'),
	reflect.TypeFor[xdr.PoolId]():     plainKey('L'),

	reflect.TypeFor[xdr.AssetCode4](): assetCode(0, 4),
	// Five bytes keep a short 12-byte code apart from the 4-byte code it resembles.
	reflect.TypeFor[xdr.AssetCode12](): assetCode(5, 12),

	reflect.TypeFor[xdr.Int128Parts]():  wideInteger(16, true),
	reflect.TypeFor[xdr.UInt128Parts](): wideInteger(16, false),
	reflect.TypeFor[xdr.Int256Parts]():  wideInteger(32, true),
	reflect.TypeFor[xdr.UInt256Parts](): wideInteger(32, false),
}

// assetCode drops a code's trailing zeros, down to minSize bytes.
func assetCode(minSize, size int) writeFunc {
	return func(dst, raw []byte) (out, rest []byte) {
		code := raw[:size]
		for len(code) > minSize && code[len(code)-1] == 0 {
			code = code[:len(code)-1]
		}
		return appendText(dst, code), raw[size:]
	}
}

// wideInteger writes a big-endian integer of more than eight bytes in decimal.
func wideInteger(size int, signed bool) writeFunc {
	return func(dst, raw []byte) (out, rest []byte) {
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
}
