package xdrjson_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/xdrjson"
)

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

func TestEntryData(t *testing.T) { checkExamples(t, xdrjson.EntryData, dataExamples...) }
func TestEntryExt(t *testing.T)  { checkExamples(t, xdrjson.EntryExt, extExamples...) }
func TestKey(t *testing.T)       { checkExamples(t, xdrjson.Key, keyExamples...) }

func TestEntry(t *testing.T) {
	data, ext := dataExamples[0], extExamples[1]
	checkExamples(t, xdrjson.Entry, example[xdr.LedgerEntry]{
		"sponsored account",
		xdr.LedgerEntry{LastModifiedLedgerSeq: 12, Data: data.value, Ext: ext.value},
		`{"last_modified_ledger_seq":12,"data":` + data.want + `,"ext":` + ext.want + `}`,
	})
}

// The npm package predates these arms, so their JSON comes from SEP-51's rules alone.
func TestProtocol28Arms(t *testing.T) {
	external := must(xdr.NewContractExecutable(xdr.ContractExecutableTypeContractExecutableExternalRef,
		xdr.ContractExecutableExternalRef{ExecutableOwner: contract, Tag: "v2"}))
	checkExamples(t, xdrjson.Key,
		storageExample("tag", xdr.ScValTypeScvExecutableTag, xdr.ScString("v2\n"), `{"executable_tag":"v2\\n"}`),
		storageExample("external reference", xdr.ScValTypeScvContractInstance, xdr.ScContractInstance{Executable: external},
			`{"contract_instance":{"executable":{"external_ref":{"executable_owner":`+contractJSON+`,"tag":"v2"}},"storage":null}}`),
	)
}

func TestResultOutlivesLaterCalls(t *testing.T) {
	first := must(xdrjson.Key(keyExamples[0].value))
	must(xdrjson.Key(keyExamples[1].value))
	if string(first) != keyExamples[0].want {
		t.Errorf("the first result became %s", first)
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
	checkExamples(t, xdrjson.Key, example[xdr.LedgerKey]{"vec", storageKey(value), want})
}

func TestMalformedValues(t *testing.T) {
	stored := func(value xdr.ScVal) xdr.LedgerEntryData {
		return must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeContractData, xdr.ContractDataEntry{Contract: contract, Key: void, Val: value}))
	}
	address := func(a xdr.ScAddress) xdr.LedgerEntryData {
		return stored(must(xdr.NewScVal(xdr.ScValTypeScvAddress, a)))
	}
	signer := func(key xdr.SignerKey) xdr.LedgerEntryData {
		return xdr.LedgerEntryData{Account: &xdr.AccountEntry{AccountId: account, Signers: []xdr.Signer{{Key: key}}}}
	}
	cycle := vec(void)
	(**cycle.Vec)[0] = cycle

	cases := []example[xdr.LedgerEntryData]{
		{"nil arm", xdr.LedgerEntryData{}, "LedgerEntryData has a nil or unknown arm for discriminant 0"},
		{"unknown arm", xdr.LedgerEntryData{Type: -1}, "LedgerEntryData has a nil or unknown arm for discriminant -1"},
		{"nil arm of an optional", stored(xdr.ScVal{Type: xdr.ScValTypeScvVec}), "ScVal has a nil"},
		{"nil arm in a list", stored(vec(xdr.ScVal{})), "ScVal has a nil"},
		{"nil account", xdr.LedgerEntryData{Account: &xdr.AccountEntry{}}, "AccountId has a nil"},
		{"nil balance", address(must(xdr.NewScAddress(xdr.ScAddressTypeScAddressTypeClaimableBalance, xdr.ClaimableBalanceId{}))), "ClaimableBalanceId has a nil"},
		{"unknown enum", stored(must(xdr.NewScVal(xdr.ScValTypeScvError, must(xdr.NewScError(xdr.ScErrorTypeSceAuth, xdr.ScErrorCode(99)))))), "ScErrorCode has no value 99"},
		{"long payload", signer(must(xdr.NewSignerKey(xdr.SignerKeyTypeSignerKeyTypeEd25519SignedPayload, xdr.SignerKeyEd25519SignedPayload{Payload: make([]byte, 65)}))), "signed payload"},
		{"cycle", stored(cycle), "ScVal is nested more than"},
	}
	for kind := range 6 { // every kind, and one unknown at least
		cases = append(cases,
			example[xdr.LedgerEntryData]{"nil address", address(xdr.ScAddress{Type: xdr.ScAddressType(kind)}), "ScAddress has a nil"},
			example[xdr.LedgerEntryData]{"nil signer", signer(xdr.SignerKey{Type: xdr.SignerKeyType(kind)}), "SignerKey has a nil"},
		)
	}
	for _, c := range cases {
		if got, err := xdrjson.EntryData(c.value); got != nil || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q and error %v, want an error with %q", c.name, got, err, c.want)
		}
	}
}

func BenchmarkEntry(b *testing.B) {
	for _, e := range dataExamples {
		b.Run(e.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(xdrjson.Entry(xdr.LedgerEntry{LastModifiedLedgerSeq: 60_000_000, Data: e.value}))
			}
		})
	}
}
