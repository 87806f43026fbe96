//go:build integration

package xdrjson_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand"
	"reflect"

	"github.com/stellar/go-stellar-sdk/gxdr"
	"github.com/stellar/go-stellar-sdk/randxdr"
	"github.com/stellar/go-stellar-sdk/xdr"
	xdr3 "github.com/stellar/go-xdr/xdr3"
)

// edgySource often yields the 64-bit values that an even spread never would.
type edgySource struct{ *rand.Rand }

func (s edgySource) Uint64() uint64 {
	edges := []uint64{0, 0, 1, math.MaxInt64, 1 << 63, math.MaxUint64}
	if i := s.Intn(2 * len(edges)); i < len(edges) {
		return edges[i]
	}
	return s.Rand.Uint64()
}

func randomSamples() (samples []sample) {
	generator := randxdr.Generator{MaxBytesSize: 80, MaxVecLen: 3, Source: edgySource{rand.New(rand.NewSource(51))}}
	for range 10_000 {
		var (
			entryShape gxdr.LedgerEntry
			keyShape   gxdr.LedgerKey
			entry      xdr.LedgerEntry
			key        xdr.LedgerKey
		)
		generator.Next(&entryShape, nil)
		generator.Next(&keyShape, nil)
		must(entry, gxdr.Convert(&entryShape, &entry))
		must(key, gxdr.Convert(&keyShape, &key))
		samples = append(samples,
			encoded("random", entryJSON, entry),
			encoded("random", dataJSON, entry.Data),
			encoded("random", extJSON, entry.Ext),
			encoded("random", keyJSON, key),
		)
	}
	return samples
}

// assetCodeSamples covers codes of every length, since random ones rarely end in zeros.
func assetCodeSamples() (samples []sample) {
	for length := range 13 {
		for _, pattern := range []string{"A", "\x00\xff", "\\\""} {
			code := bytes.Repeat([]byte(pattern), length)[:length]
			short, long := xdr.AlphaNum4{Issuer: account}, xdr.AlphaNum12{Issuer: account}
			copy(short.AssetCode[:], code)
			copy(long.AssetCode[:], code)
			samples = append(samples, encoded("asset code", dataJSON, must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeOffer, xdr.OfferEntry{
				SellerId: account,
				Selling:  xdr.Asset{Type: xdr.AssetTypeAssetTypeCreditAlphanum4, AlphaNum4: &short},
				Buying:   xdr.Asset{Type: xdr.AssetTypeAssetTypeCreditAlphanum12, AlphaNum12: &long},
			}))))
		}
	}
	return samples
}

// coverage records the cases seen of each union and enum. If none of those met
// lacks a case, then every type that an entry or key can hold has been met.
type coverage map[reflect.Type]map[int32]bool

func (c coverage) add(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		c.add(v.Elem())
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			c.add(v.Index(i))
		}
	case reflect.Int32:
		if v.Type().Implements(reflect.TypeFor[xdr3.Enum]()) {
			c.mark(v.Type(), v)
		}
	case reflect.Struct:
		first := 0
		if v.Type().Implements(reflect.TypeFor[xdr3.Union]()) {
			c.mark(v.Type(), v.Field(0))
			first = 1
		}
		for i := first; i < v.NumField(); i++ {
			c.add(v.Field(i))
		}
	}
}

func (c coverage) mark(t reflect.Type, discriminant reflect.Value) {
	if c[t] == nil {
		c[t] = map[int32]bool{}
	}
	c[t][int32(discriminant.Int())] = true
}

// missing names the cases never seen, as "Type discriminant".
func (c coverage) missing() (names []string) {
	for t, seen := range c {
		for n := int32(-1000); n < 1000; n++ {
			valid := false
			switch zero := reflect.Zero(t).Interface().(type) {
			case xdr3.Union:
				_, valid = zero.ArmForSwitch(n)
			case xdr3.Enum:
				valid = zero.ValidEnum(n)
			}
			if valid && !seen[n] {
				names = append(names, fmt.Sprint(t.Name(), " ", n))
			}
		}
	}
	return names
}
