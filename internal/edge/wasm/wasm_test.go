package wasm

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
)

func section(name string, body []byte) []byte {
	content := slices.Concat([]byte{byte(len(name))}, []byte(name), body)
	return append(binary.AppendUvarint([]byte{0}, uint64(len(content))), content...)
}

func module(sections ...[]byte) []byte {
	return append([]byte("\x00asm\x01\x00\x00\x00"), slices.Concat(sections...)...)
}

var (
	amount   = xdr.ScSpecTypeDef{Type: xdr.ScSpecTypeScSpecTypeI128}
	function = sample.XDR(xdr.ScSpecEntry{FunctionV0: &xdr.ScSpecFunctionV0{
		Name: "mint", Inputs: []xdr.ScSpecFunctionInputV0{{Name: "to", Type: xdr.ScSpecTypeDef{Type: xdr.ScSpecTypeScSpecTypeAddress}}},
		Outputs: []xdr.ScSpecTypeDef{{Type: xdr.ScSpecTypeScSpecTypeMap, Map: &xdr.ScSpecTypeMap{KeyType: amount, ValueType: amount}}},
	}})
	colours = sample.XDR(xdr.ScSpecEntry{Kind: xdr.ScSpecEntryKindScSpecEntryUdtEnumV0, UdtEnumV0: &xdr.ScSpecUdtEnumV0{
		Name: "Colour", Cases: []xdr.ScSpecUdtEnumCaseV0{{Name: "Red", Value: 0}, {Name: "Green", Value: 2}},
	}})
	sound = module(section("contractspecv0", function), []byte{1, 2, 0, 0}, section("contractspecv0", colours),
		section("contractmetav0", sample.XDR(xdr.ScMetaEntry{V0: &xdr.ScMetaV0{Key: "rsver", Val: "1.84"}})))
)

func TestRead(t *testing.T) {
	i, err := Read(sound)
	if err != nil || i.Functions[0].Signature() != "(to: Address) -> Map<i128, i128>" || i.Types[0].Definition() != "{Red = 0, Green = 2}" ||
		i.Metadata[0] != (Pair{"rsver", "1.84"}) {
		t.Errorf("%+v, %v", i, err)
	}
}

func TestAHostileModuleKeepsWhatCameBefore(t *testing.T) {
	head := function[:len(function)-16]
	for want, rest := range map[string][]byte{
		"is cut short": {0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f},
		"from byte":    section("contractspecv0", slices.Concat(head, []byte{0xff, 0xff, 0xff, 0xff})),
		"contractspec": section("contractspecv0", slices.Concat(head, []byte{0, 0, 0, 1}, bytes.Repeat([]byte{0, 0, 3, 0xe8}, 30_000))),
	} {
		if i, err := Read(module(section("contractspecv0", function), rest)); err == nil || !strings.Contains(err.Error(), want) || len(i.Functions) != 1 {
			t.Errorf("%s: %+v, %.200v", want, i, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sound)
	f.Add(function)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, code := range [][]byte{data, module(section("contractspecv0", data), section("contractmetav0", data), section("contractenvmetav0", data))} {
			i, _ := Read(code)
			size := 0
			for _, function := range i.Functions {
				size += len(function.Signature())
			}
			for _, defined := range i.Types {
				size += len(defined.Definition())
			}
			if size > 8*len(code) {
				t.Errorf("%d bytes give %d of text", len(code), size)
			}
		}
	})
}
