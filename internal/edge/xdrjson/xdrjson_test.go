package xdrjson_test

import (
	"bytes"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
)

func entryJSON(entry xdr.LedgerEntry) (json.RawMessage, error) {
	return xdrjson.AppendEntry(nil, must(entry.MarshalBinary()))
}

func keyJSON(key xdr.LedgerKey) (json.RawMessage, error) {
	return xdrjson.AppendKey(nil, must(key.MarshalBinary()))
}

var dataJSON, extJSON = valueJSON[xdr.LedgerEntryData], valueJSON[xdr.LedgerEntryExt]

func valueJSON[T encoding.BinaryMarshaler](value T) (json.RawMessage, error) {
	return xdrjson.Append(nil, rawxdr.TypeOf[T]().At(must(value.MarshalBinary())))
}

func checkExamples[T any](t *testing.T, encode func(T) (json.RawMessage, error), examples ...example[T]) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			if got, err := encode(e.value); err != nil || string(got) != e.want {
				t.Errorf("error %v\n got %s\nwant %s", err, got, e.want)
			}
		})
	}
}

func TestEntryData(t *testing.T) { checkExamples(t, dataJSON, dataExamples...) }
func TestEntryExt(t *testing.T)  { checkExamples(t, extJSON, extExamples...) }
func TestKey(t *testing.T)       { checkExamples(t, keyJSON, keyExamples...) }

func TestEntry(t *testing.T) {
	data, ext := dataExamples[0], extExamples[1]
	checkExamples(t, entryJSON, example[xdr.LedgerEntry]{
		"sponsored account",
		xdr.LedgerEntry{LastModifiedLedgerSeq: 12, Data: data.value, Ext: ext.value},
		`{"last_modified_ledger_seq":12,"data":` + data.want + `,"ext":` + ext.want + `}`,
	})
}

// The npm package predates these arms, so their JSON comes from SEP-51's rules alone.
func TestProtocol28Arms(t *testing.T) {
	external := must(xdr.NewContractExecutable(xdr.ContractExecutableTypeContractExecutableExternalRef,
		xdr.ContractExecutableExternalRef{ExecutableOwner: contract, Tag: "v2"}))
	checkExamples(t, keyJSON,
		storageExample("tag", xdr.ScValTypeScvExecutableTag, xdr.ScString("v2\n"), `{"executable_tag":"v2\\n"}`),
		storageExample("external reference", xdr.ScValTypeScvContractInstance, xdr.ScContractInstance{Executable: external},
			`{"contract_instance":{"executable":{"external_ref":{"executable_owner":`+contractJSON+`,"tag":"v2"}},"storage":null}}`),
	)
}

// The address and its strkey are a pair that another SDK publishes.
func TestMuxedContract(t *testing.T) {
	raw := must(base64.StdEncoding.DecodeString("AAAABQAAAAAAAeJANj6qOGeEH7rQ9O2Ix3nk/mblaiRw3JjA7JwHPQXHsQM="))
	const want = `"WA3D5KRYM6CB7OWQ6TWYRR3Z4T7GNZLKERYNZGGA5SOAOPIFY6YQGAAAAAAAAAPCIA6IG"`
	if got, err := xdrjson.Append(nil, rawxdr.TypeOf[xdr.ScAddress]().At(raw)); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestNamesOfProtocol30(t *testing.T) {
	closeTime, signature := []byte{0, 0, 0, 0, 0, 0, 1, 0}, make([]byte, 4+32+4)
	ext, cost := rawxdr.TypeOf[xdr.StellarValueExt](), rawxdr.TypeOf[xdr.ContractCostType]()
	for want, value := range map[string]rawxdr.Value{
		`{"signed_ms":{"close_time_ms":"256","lc_value_signature":{"node_id":"G`: ext.At(slices.Concat([]byte{0, 0, 0, 3}, closeTime, signature)),
		`{"empty_tx_set_ms":{"close_time_ms":"256","tx_set_hash":"00`:            ext.At(slices.Concat([]byte{0, 0, 0, 4}, closeTime, make([]byte, 68), signature)),
		`"muxed_contract"`:                rawxdr.TypeOf[xdr.ScAddressType]().At([]byte{0, 0, 0, 5}),
		`"ml_dsa44_decode_verifying_key"`: cost.At([]byte{0, 0, 0, 86}),
		`"verify_ml_dsa87_sig"`:           cost.At([]byte{0, 0, 0, 94}),
	} {
		if got, err := xdrjson.Append(nil, value); !strings.HasPrefix(string(got), want) || !json.Valid(got) {
			t.Errorf("got %s, %v; want it to start with %s", got, err, want)
		}
	}
}

func TestDeepestValueTheSDKDecodes(t *testing.T) {
	value, depth := void, 0
	for xdr.SafeUnmarshal(must(storageKey(vec(value)).MarshalBinary()), new(xdr.LedgerKey)) == nil {
		value, depth = vec(value), depth+1
	}
	if depth < 500 {
		t.Fatalf("the SDK stopped at depth %d, too soon to test anything", depth)
	}
	want := storageKeyJSON(strings.Repeat(`{"vec":[`, depth) + `"void"` + strings.Repeat(`]}`, depth))
	checkExamples(t, keyJSON, example[xdr.LedgerKey]{"vec", storageKey(value), want})
}

func TestDamagedEntriesGiveAnErrorOrValidJSON(t *testing.T) {
	for _, e := range dataExamples {
		raw := must(xdr.LedgerEntry{Data: e.value}.MarshalBinary())
		for i := range raw {
			if got, err := xdrjson.AppendEntry(nil, raw[:i]); err == nil {
				t.Fatalf("%s cut to %d bytes gave %s", e.name, i, got)
			}
			for _, b := range []byte{1, 5, 0xff} {
				damaged := bytes.Clone(raw)
				damaged[i] = b
				if got, err := xdrjson.AppendEntry(nil, damaged); err == nil && !json.Valid(got) {
					t.Fatalf("%s with %#x at byte %d gave %s", e.name, b, i, got)
				}
			}
		}
	}
}

func BenchmarkEntry(b *testing.B) {
	for _, e := range dataExamples {
		b.Run(e.name, func(b *testing.B) {
			raw := must(xdr.LedgerEntry{LastModifiedLedgerSeq: 60_000_000, Data: e.value}.MarshalBinary())
			b.ReportAllocs()
			var buf []byte
			for b.Loop() {
				buf = must(xdrjson.AppendEntry(buf[:0], raw))
			}
		})
	}
}
