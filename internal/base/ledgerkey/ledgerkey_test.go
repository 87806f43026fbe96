package ledgerkey_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

func TestSortsAsStellarCoreDoes(t *testing.T) {
	text, err := os.ReadFile(vectors.Path(t, "key-order.txt"))
	if err != nil {
		t.Fatal(err)
	}
	var previous []byte
	lines := strings.Fields(string(text))
	for i, line := range lines {
		raw, _ := base64.StdEncoding.DecodeString(line)
		key, err := ledgerkey.AppendKey(nil, raw)
		if err != nil || bytes.Compare(previous, key) >= 0 {
			t.Fatalf("line %d does not follow the one before (%v)", i+1, err)
		}
		previous = key
	}
	if len(lines) != 2989 {
		t.Errorf("read %d keys, want 2989", len(lines))
	}
}

// compare is the plain structural order on Go values: field by field, with nil first and a prefix before the longer.
func compare(a, b reflect.Value) int {
	switch a.Kind() {
	case reflect.Pointer:
		if a.IsNil() || b.IsNil() {
			return compare(reflect.ValueOf(!a.IsNil()), reflect.ValueOf(!b.IsNil()))
		}
		return compare(a.Elem(), b.Elem())
	case reflect.Struct:
		for i := range a.NumField() {
			if order := compare(a.Field(i), b.Field(i)); order != 0 {
				return order
			}
		}
		return 0
	case reflect.Slice, reflect.Array:
		for i := range min(a.Len(), b.Len()) {
			if order := compare(a.Index(i), b.Index(i)); order != 0 {
				return order
			}
		}
		return cmp.Compare(a.Len(), b.Len())
	case reflect.String:
		return strings.Compare(a.String(), b.String())
	case reflect.Bool:
		rank := map[bool]int{true: 1}
		return rank[a.Bool()] - rank[b.Bool()]
	case reflect.Int32, reflect.Int64:
		return cmp.Compare(a.Int(), b.Int())
	default:
		return cmp.Compare(a.Uint(), b.Uint())
	}
}

type union interface {
	SwitchFieldName() string
	ArmForSwitch(int32) (string, bool)
}

// fill draws from few, awkward values, so that keys often agree up to a late field.
func fill(rng *rand.Rand, v reflect.Value, depth int) {
	pick := func(values ...int64) int64 { return values[rng.IntN(len(values))] }
	switch v.Kind() {
	case reflect.Pointer:
		if rng.IntN(4) > 0 && depth < 14 {
			v.Set(reflect.New(v.Type().Elem()))
			fill(rng, v.Elem(), depth+1)
		}
	case reflect.Struct:
		fillStruct(rng, v, depth+1)
	case reflect.Slice:
		n := rng.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(rng, v.Index(i), depth+1)
		}
	case reflect.Array:
		if rng.IntN(8) == 0 {
			fill(rng, v.Index(rng.IntN(v.Len())), depth)
		}
	case reflect.String:
		v.SetString([]string{"", "\x00", "\x00\x00", "\x00\xff", "a", "a\x00", "aa", "b", "\xff"}[rng.IntN(9)])
	case reflect.Bool:
		v.SetBool(rng.IntN(2) == 0)
	case reflect.Int32, reflect.Int64:
		if enum, ok := v.Interface().(interface{ ValidEnum(int32) bool }); ok {
			for v.SetInt(rng.Int64N(24)); !enum.ValidEnum(int32(v.Int())); {
				v.SetInt(rng.Int64N(24))
			}
			return
		}
		v.SetInt(pick(0, 1, -1, 255, 256, -1<<31, 1<<31-1, -1<<63, 1<<63-1))
	default:
		v.SetUint(uint64(pick(0, 1, 255, 256, 1<<31, -1)))
	}
}

func fillStruct(rng *rand.Rand, v reflect.Value, depth int) {
	u, isUnion := v.Interface().(union)
	if !isUnion {
		for i := range v.NumField() {
			fill(rng, v.Field(i), depth)
		}
		return
	}
	tag := v.FieldByName(u.SwitchFieldName())
	for {
		fill(rng, tag, depth)
		if arm, known := u.ArmForSwitch(int32(tag.Int())); known {
			if field := v.FieldByName(arm); arm != "" {
				field.Set(reflect.New(field.Type().Elem()))
				fill(rng, field.Elem(), depth)
			}
			return
		}
	}
}

func random[T any](rng *rand.Rand) (v T) {
	fill(rng, reflect.ValueOf(&v).Elem(), 0)
	return v
}

func TestOrderIsStructural(t *testing.T) {
	type encoded struct {
		key     xdr.LedgerKey
		ordered []byte
	}
	rng := rand.New(rand.NewPCG(1, 0))
	var keys []encoded
	for i := range 40_000 {
		key := random[xdr.LedgerKey](rng)
		if i%4 > 0 {
			key = sample.Key(sample.Data(1, "", xdr.ContractDataDurability(i%2), ""))
			key.ContractData.Key = random[xdr.ScVal](rng)
		}
		if i%4 > 1 {
			vector := &xdr.ScVec{key.ContractData.Key, random[xdr.ScVal](rng)}
			key.ContractData.Key = xdr.ScVal{Type: xdr.ScValTypeScvVec, Vec: &vector}
		}
		ordered, _, err := ledgerkey.Encode(key)
		if err != nil {
			t.Fatal(err)
		}
		keys = append(keys, encoded{key, ordered})
	}
	slices.SortFunc(keys, func(a, b encoded) int { return bytes.Compare(a.ordered, b.ordered) })
	for i, b := range keys[1:] {
		a := keys[i]
		want := bytes.Compare(a.ordered, b.ordered)
		if got := compare(reflect.ValueOf(a.key), reflect.ValueOf(b.key)); cmp.Compare(got, 0) != want || want != 0 && bytes.HasPrefix(b.ordered, a.ordered) {
			t.Fatalf("%x and %x compare as %d, but their encodings as %d", sample.XDR(a.key), sample.XDR(b.key), got, want)
		}
	}
	if first, last := keys[0].key.Type, keys[len(keys)-1].key.Type; first != xdr.LedgerEntryTypeAccount || last != xdr.LedgerEntryTypeTtl {
		t.Errorf("the keys run only from %v to %v", first, last)
	}
}

func TestEntryGivesItsKey(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 0))
	for range 3000 {
		entry := random[xdr.LedgerEntry](rng)
		want, wantRaw, err := ledgerkey.Encode(sample.Key(entry))
		got, entryErr := ledgerkey.AppendEntryKey(nil, sample.XDR(entry))
		gotRaw, rawErr := ledgerkey.AppendRawKey(nil, sample.XDR(entry))
		if err = cmp.Or(err, entryErr, rawErr); err != nil || !bytes.Equal(got, want) || !bytes.Equal(gotRaw, wantRaw) {
			t.Fatalf("entry %x gives %x and %x (%v), want %x and %x", sample.XDR(entry), got, gotRaw, err, want, wantRaw)
		}
	}
}

// nestedKey is contract data whose key is depth vectors, one inside the other.
func nestedKey(depth int) []byte {
	flat := sample.XDR(sample.Key(sample.Data(1, "", sample.Persistent, "")))
	vector := []byte{0, 0, 0, byte(xdr.ScValTypeScvVec), 0, 0, 0, 1, 0, 0, 0, 1}
	return slices.Concat(flat[:40], bytes.Repeat(vector, depth), flat[40:])
}

func TestNestingIsBounded(t *testing.T) {
	if _, err := ledgerkey.AppendKey(nil, nestedKey(rawxdr.MaxDepth)); err != nil {
		t.Error(err)
	}
	if _, err := ledgerkey.AppendKey(nil, nestedKey(1_000_000)); err == nil || !strings.Contains(err.Error(), "1500") {
		t.Errorf("got %v, want an error that names the limit", err)
	}
}

// FuzzKey holds the walker against the SDK's decoder: what that accepts, it accepts.
func FuzzKey(f *testing.F) {
	rng := rand.New(rand.NewPCG(3, 0))
	for range 40 {
		entry := random[xdr.LedgerEntry](rng)
		f.Add(sample.XDR(entry))
		f.Add(sample.XDR(sample.Key(entry)))
	}
	f.Add(nestedKey(3))
	f.Fuzz(func(t *testing.T, raw []byte) {
		_, err := ledgerkey.AppendKey(nil, raw)
		var key xdr.LedgerKey
		decodes := rawxdr.Decode(raw, &key) == nil
		// The walker also takes settings that this protocol lacks, and deeper nesting.
		if decodes && err != nil || !decodes && err == nil && raw[3] != byte(xdr.LedgerEntryTypeConfigSetting) && len(raw) < 4000 {
			t.Errorf("the SDK decodes it: %v; the walker says %v", decodes, err)
		}
		ordered, err := ledgerkey.AppendEntryKey(nil, raw)
		if err != nil {
			return
		}
		rawKey, err := ledgerkey.AppendRawKey(nil, raw)
		again, againErr := ledgerkey.AppendKey(nil, rawKey)
		if err != nil || againErr != nil || !bytes.Equal(again, ordered) {
			t.Errorf("the entry's key is %x, but by way of its raw key %x (%v)", ordered, again, cmp.Or(err, againErr))
		}
	})
}
