package query_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/xdrjson"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// find resolves one name, both as an argument and as a line of a list.
func find(t *testing.T, source query.Source, text string, listed *xdr.ContractId) ([]xdr.LedgerKeyView, error) {
	t.Helper()
	name, err := query.ParseName(text, listed)
	if err != nil {
		return nil, err
	}
	keys, err := query.Resolve(t.Context(), source, []query.Name{name})
	if err != nil {
		return nil, err
	}
	names, err := query.ReadNames(strings.NewReader(text+" # a comment\r\n"), listed)
	if err != nil {
		return nil, err
	}
	if again, err := query.Resolve(t.Context(), source, names); err != nil || fmt.Sprint(again) != fmt.Sprint(keys) {
		t.Errorf("%s is %x as an argument, and %x in a list: %v", text, keys, again, err)
	}
	return keys, nil
}

// checkOwnNames reads back each name that a table or a JSON row has for an entry, and lays the entry out.
func checkOwnNames(t *testing.T, source query.Source, oneIn int) {
	seen := map[xdr.LedgerEntryType]int{}
	for _, row := range list(t, source, query.Query{}, query.MaxRows) {
		if _, err := query.Detail(row); err != nil {
			t.Fatalf("%s: %v", row.EntryJSON, err)
		}
		if seen[row.Type()]++; seen[row.Type()] > 30 && seen[row.Type()]%oneIn != 0 {
			continue
		}
		contracts := []*xdr.ContractId{nil}
		if id, err := rawxdr.TypeOf[xdr.LedgerKey]().At(row.Key).Field("ContractData", "Contract", "ContractId").Bytes(); err == nil {
			contracts = append(contracts, new(xdr.ContractId(id)))
		}
		for _, listed := range contracts {
			d, err := query.Describe(row, listed)
			storetest.Check(t, err)
			for _, text := range []string{d.Name, string(row.KeyJSON)} {
				keys, err := find(t, source, text, listed)
				// Of two keys that read alike, the message gives the typed form of each.
				if err != nil && strings.Contains(err.Error(), "storage keys of different types") {
					t.Log(err)
					continue
				}
				if err != nil || len(keys) > 2 || !slices.ContainsFunc(keys, func(key xdr.LedgerKeyView) bool { return bytes.Equal(key, row.Key) }) {
					t.Fatalf("%s, the name of %s, gives %x, %v", text, row.KeyJSON, keys, err)
				}
			}
		}
	}
}

func TestOwnIdentifiers(t *testing.T) {
	oneIn := 50
	if vectors.All() {
		oneIn = 1
	}
	for name, stream := range map[string]func(testing.TB) vectors.Stream{
		"futurenet": vectors.FuturenetStream, "pubnet": vectors.Graft,
		"protocol 30": func(t testing.TB) vectors.Stream { return vectors.Recent(t, "p30") },
	} {
		t.Run(name, func(t *testing.T) { checkOwnNames(t, local(t, chaintest.Import(t, stream(t))), oneIn) })
	}
}

// stored returns an entry of the first contract, with a key in typed JSON.
func stored(t *testing.T, typed string, durability xdr.ContractDataDurability) xdr.LedgerEntry {
	raw, err := xdrjson.Parse(rawxdr.TypeOf[xdr.ScVal](), []byte(typed))
	storetest.Check(t, err)
	entry := sample.Data(1, "", durability, "")
	storetest.Check(t, entry.Data.ContractData.Key.UnmarshalBinary(raw))
	return entry
}

func withTTLs(entries ...xdr.LedgerEntry) []xdr.LedgerEntry {
	for _, entry := range entries {
		if entry.Data.ContractData != nil || entry.Data.ContractCode != nil {
			entries = append(entries, sample.TTL(entry, 100))
		}
	}
	return entries
}

func TestOwnIdentifiersOfAwkwardKeys(t *testing.T) {
	var entries []xdr.LedgerEntry
	for _, typed := range []string{
		`{"address":"` + account + `"}`, `{"vec":[{"address":"` + contract + `"}]}`, `{"vec":[]}`, `{"map":[]}`, `"void"`,
		`{"string":""}`, `{"string":"#1"}`, `{"string":"a, \"b\" # \\xff\\n"}`, `{"string":"(temporary)"}`, `{"bytes":""}`, `{"bytes":"00ff"}`,
		`{"symbol":"true"}`, `{"bool":true}`, `{"symbol":"12"}`, `{"symbol":"0xff"}`, `{"symbol":""}`, `{"symbol":"nonce"}`, `{"symbol":"state_archival"}`,
		`{"string":"a;=1"}`, `{"symbol":"MAR1"}`, `{"i256":"-7"}`, `{"error":{"contract":3}}`, `{"map":[{"key":{"symbol":"u32"},"val":{"u32":1}}]}`,
		strings.Repeat(`{"vec":[`, 35) + strings.Repeat(`]}`, 35),
	} {
		entries = append(entries, stored(t, typed, sample.Persistent))
	}
	owner := sample.AccountID(1)
	for _, name := range []string{"", "#", "two words", "\x1b\xff", "12", "=1;+2", account, "(temporary)"} {
		entries = append(entries, xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeData, Data: &xdr.DataEntry{AccountId: owner, DataName: xdr.String64(name)}}})
	}
	for _, asset := range []xdr.TrustLineAsset{
		{Type: xdr.AssetTypeAssetTypeCreditAlphanum4, AlphaNum4: &xdr.AlphaNum4{AssetCode: xdr.AssetCode4{'U', 'S', 'D'}, Issuer: owner}},
		{Type: xdr.AssetTypeAssetTypeCreditAlphanum12, AlphaNum12: &xdr.AlphaNum12{AssetCode: xdr.AssetCode12{'U', 'S', 'D'}, Issuer: owner}},
		{Type: xdr.AssetTypeAssetTypePoolShare, LiquidityPoolId: &xdr.PoolId{1}},
	} {
		entries = append(entries, xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeTrustline, TrustLine: &xdr.TrustLineEntry{AccountId: owner, Asset: asset}}})
	}
	source := local(t, storetest.Genesis(t, 25, withTTLs(entries...)...))
	checkOwnNames(t, source, 1)
	checkCSVNames(t, source)
}

func TestNamesOnOneLine(t *testing.T) {
	pool, hash := strkey.MustEncode(strkey.VersionByteLiquidityPool, make([]byte, 32)), strings.Repeat("c5", 32)
	for line, want := range map[string]int{
		account + " " + pool: 1, account + " pool " + hash: 1, account + ",USD:" + account: 1, account + "\t12;": 1,
		`"` + account + ` USD:` + account + `",`: 1, `"` + contract + ` [""a"",1]"`: 1,
		account + ", " + pool: 2, `["` + account + `","` + pool + `"]`: 2, account + ", " + hash: 2, contract + " " + account: 2,
		contract + ", state_archival, " + pool: 3,
	} {
		if names, err := query.ReadNames(strings.NewReader(line), nil); err != nil || len(names) != want {
			t.Errorf("%s has %d names, want %d: %v", line, len(names), want, err)
		}
	}
}

func TestStorageKeysInPlainJSON(t *testing.T) {
	var (
		balance    = stored(t, `{"vec":[{"symbol":"Balance"},{"address":"`+account+`"}]}`, sample.Persistent)
		allowance  = stored(t, `{"map":[{"key":{"symbol":"from"},"val":{"string":"a b"}},{"key":{"symbol":"to"},"val":{"i128":"-5"}}]}`, sample.Temporary)
		small, big = stored(t, `{"u32":7}`, sample.Persistent), stored(t, `{"u64":7}`, sample.Persistent)
		kept, temp = stored(t, `{"symbol":"both"}`, sample.Persistent), stored(t, `{"symbol":"both"}`, sample.Temporary)
		numbers    = stored(t, `{"vec":[{"i64":1},{"u32":2},{"u256":3},{"i32":4},{"u128":5}]}`, sample.Temporary)
		pair       = stored(t, `{"vec":[{"symbol":"Pair"},{"u64":1},{"vec":[{"symbol":"Left"}]}]}`, sample.Persistent)
		admin, raw = stored(t, `{"vec":[{"symbol":"Admin"}]}`, sample.Persistent), stored(t, `{"bytes":"00ff"}`, sample.Persistent)
		missing    = stored(t, `{"vec":[{"symbol":"Gone"},{"u32":1}]}`, sample.Persistent)
	)
	source := local(t, storetest.Genesis(t, 25, withTTLs(balance, allowance, small, big, kept, temp, numbers, pair, admin, raw)...))
	id := xdr.ContractId(sample.ID(1))
	for text, want := range map[string][]xdr.LedgerEntry{
		`["Balance","` + account + `"]`:                  {balance},
		`[{"symbol":"Balance"}, ` + account + `]`:        {balance},
		`{"to": -5, "from": "a b"}`:                      {allowance},
		`{"from": "a b", "to": "-5"}`:                    {allowance},
		`{"u64":"7"}`:                                    {big},
		`"both"`:                                         {kept, temp},
		`both (temporary)`:                               {temp},
		`[1,2,3,4,5]`:                                    {numbers}, // too many types to try, so it is found by a scan
		`{"Balance":"` + account + `"}`:                  {balance},
		`{"Balance":["` + account + `"]}`:                {balance},
		`{"tag":"Balance","values":["` + account + `"]}`: {balance},
		`{"Pair":[1,"Left"]}`:                            {pair},
		`Admin`:                                          {admin},
		`'Admin`:                                         {admin},
		`00ff`:                                           {raw},
		`AAAADwAAAARib3Ro`:                               {kept, temp},
		`AAAAAwAAAAc=`:                                   {small},
		`["Gone", 1]`:                                    {missing},
	} {
		for prefix, listed := range map[string]*xdr.ContractId{"": &id, strkey.MustEncode(strkey.VersionByteContract, id[:]) + " ": nil} {
			keys, err := find(t, source, prefix+text, listed)
			if err != nil || !slices.EqualFunc(keys, want, func(key xdr.LedgerKeyView, e xdr.LedgerEntry) bool {
				return bytes.Equal(key, sample.XDR(sample.Key(e)))
			}) {
				t.Errorf("%s gives %x, %v", prefix+text, keys, err)
			}
		}
	}
	if _, err := find(t, source, "7", &id); !errors.Is(err, query.ErrInvalid) || !strings.HasSuffix(err.Error(), "\n  {\"u32\":7}\n  {\"u64\":\"7\"}") {
		t.Errorf("an ambiguous key gives %v", err)
	}
}
