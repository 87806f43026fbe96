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
	reflect.TypeFor[xdr.AccountId]():          typed((*writer).account),
	reflect.TypeFor[xdr.ClaimableBalanceId](): typed((*writer).claimableBalance),
	reflect.TypeFor[xdr.PoolId]():             typed((*writer).pool),
	reflect.TypeFor[xdr.ScAddress]():          typed((*writer).address),
	reflect.TypeFor[xdr.SignerKey]():          typed((*writer).signer),

	reflect.TypeFor[xdr.AssetCode4](): assetCode(0),
	// Five bytes keep a short 12-byte code apart from the 4-byte code it resembles.
	reflect.TypeFor[xdr.AssetCode12](): assetCode(5),

	reflect.TypeFor[xdr.Int128Parts]():  (*writer).wideInteger,
	reflect.TypeFor[xdr.UInt128Parts](): (*writer).wideInteger,
	reflect.TypeFor[xdr.Int256Parts]():  (*writer).wideInteger,
	reflect.TypeFor[xdr.UInt256Parts](): (*writer).wideInteger,
}

func typed[T any](write func(*writer, *T) error) writeFunc {
	return func(w *writer, v reflect.Value) error { return write(w, v.Addr().Interface().(*T)) }
}

// assetCode drops a code's trailing zeros, down to minLen bytes.
func assetCode(minLen int) writeFunc {
	return func(w *writer, v reflect.Value) error {
		code := v.Bytes()
		for len(code) > minLen && code[len(code)-1] == 0 {
			code = code[:len(code)-1]
		}
		w.text(string(code))
		return nil
	}
}

// wideInteger writes a struct of 64-bit words, most significant first, in
// decimal. The first word's type says whether the whole is signed.
func (w *writer) wideInteger(v reflect.Value) error {
	bigEndian := make([]byte, 0, 32)
	negative := false
	for i := range v.NumField() {
		if word := v.Field(i); word.CanInt() {
			negative = word.Int() < 0
			bigEndian = binary.BigEndian.AppendUint64(bigEndian, uint64(word.Int()))
		} else {
			bigEndian = binary.BigEndian.AppendUint64(bigEndian, word.Uint())
		}
	}
	w.raw(`"`)
	low := len(bigEndian) - 8
	if slices.Max(bigEndian[:low]) == 0 { // as most token amounts are
		w.buf = strconv.AppendUint(w.buf, binary.BigEndian.Uint64(bigEndian[low:]), 10)
	} else {
		n := new(big.Int).SetBytes(bigEndian)
		if negative {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))))
		}
		w.buf = n.Append(w.buf, 10)
	}
	w.raw(`"`)
	return nil
}
