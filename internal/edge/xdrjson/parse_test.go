package xdrjson_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
)

func TestParseReadsTheExamplesBack(t *testing.T) {
	check := func(name string, of *rawxdr.Type, text string, want []byte) {
		if got, err := xdrjson.Parse(of, []byte(text)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: got %x, %v; want %x", name, got, err, want)
		}
	}
	for _, e := range dataExamples {
		check(e.name, rawxdr.TypeOf[xdr.LedgerEntryData](), e.want, must(e.value.MarshalBinary()))
	}
	for _, e := range keyExamples {
		check(e.name, rawxdr.TypeOf[xdr.LedgerKey](), e.want, must(e.value.MarshalBinary()))
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		`{"u32":`:                         "not whole JSON",
		`{"u32":4294967296}`:              "u32: give a whole number that fits 32 bits",
		`{"u64":"-1"}`:                    "fits 64 bits",
		`{"i32":1.5}`:                     "whole number",
		`{"vec":[{"bytes":"f"}]}`:         "vec: bytes: give a string of hex digits",
		`{"bytes":12}`:                    "give a string",
		`{"string":"\\q"}`:                "backslash",
		`{"bool":1}`:                      "true or false",
		`{"map":[{"key":"void"}]}`:        "the fields key, val",
		`{"address":"GAAAAAAAAAAAAAAAA"}`: "give a whole address",
		`{"symbol":"` + strings.Repeat("a", 33) + `"}`: "the limit is 32",
		`"u32"`: "give one of bool, void",
		`null`:  "give one of",
	} {
		if raw, err := xdrjson.Parse(rawxdr.TypeOf[xdr.ScVal](), []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %x, %v; want %q", text, raw, err, want)
		}
	}
}

func TestStrkeysOfEveryLengthAreTheSDKs(t *testing.T) {
	random := rand.NewChaCha8([32]byte{51})
	for i := range 640 {
		signed := xdr.SignerKeyEd25519SignedPayload{Payload: make([]byte, 1+i%64)}
		_, _ = random.Read(signed.Ed25519[:])
		_, _ = random.Read(signed.Payload)
		want := `"` + strkey.MustEncode(strkey.VersionByteSignedPayload, must(signed.MarshalBinary())) + `"`
		got, err := valueJSON(xdr.SignerKey{Type: xdr.SignerKeyTypeSignerKeyTypeEd25519SignedPayload, Ed25519SignedPayload: &signed})
		if err != nil || string(got) != want {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	}
}
