package query_test

import (
	"bytes"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func keysInList(t *testing.T, source query.Source, text string, listed *xdr.ContractId) []xdr.LedgerKeyView {
	t.Helper()
	names, err := query.ReadNames(strings.NewReader(text), listed)
	storetest.Check(t, err)
	keys, err := query.Resolve(t.Context(), source, names)
	storetest.Check(t, err)
	return keys
}

// checkCSVNames gives the first rows of each type's CSV back: as a file, as the cells of a name, and as a filter.
func checkCSVNames(t *testing.T, source query.Source) {
	for of := range xdr.LedgerEntryType(len(query.TypeNames())) {
		records := exportCSV(t, source, of)
		records = records[:min(len(records), 40)]
		var file bytes.Buffer
		storetest.Check(t, csv.NewWriter(&file).WriteAll(records))
		keys := keysInList(t, source, file.String(), nil)
		for i, cells := range records[1:] {
			if base64.StdEncoding.EncodeToString(keys[i]) != cells[len(cells)-1] {
				t.Fatalf("the file gives %x for %q", keys[i], cells)
			}
			name := cells[0]
			switch of {
			case xdr.LedgerEntryTypeTrustline, xdr.LedgerEntryTypeOffer:
				name += " " + cells[1]
			case xdr.LedgerEntryTypeData:
				name += " " + strconv.Quote(cells[1])
			case xdr.LedgerEntryTypeContractData:
				name += fmt.Sprintf(" %s (%s)", cells[1], cells[2])
			default:
			}
			isKey := func(key xdr.LedgerKeyView) bool { return bytes.Equal(key, keys[i]) }
			parsed, err := query.ParseName(name, nil)
			storetest.Check(t, err)
			found, err := query.Resolve(t.Context(), source, []query.Name{parsed})
			isMalformed := of == xdr.LedgerEntryTypeTrustline && len(keys[i]) > 84 && keys[i][48] == 0 // a long code has five letters or more
			if !slices.ContainsFunc(found, isKey) && !isMalformed {
				t.Errorf("%s gives %x, %v", name, found, err)
			}
			if of == xdr.LedgerEntryTypeTrustline && !isMalformed {
				filter, err := query.ParseHolding(cells[1])
				storetest.Check(t, err)
				filter.Types = []xdr.LedgerEntryType{of}
				rows := list(t, source, query.Query{Filter: filter}, query.MaxRows)
				if !slices.ContainsFunc(rows, func(r query.Row) bool { return isKey(r.Key) }) ||
					slices.ContainsFunc(rows, func(r query.Row) bool { return !bytes.Equal(r.Key[40:], keys[i][40:]) }) {
					t.Errorf("the filter %s gives %d rows", cells[1], len(rows))
				}
			}
		}
	}
}

func TestCSVCellsAreNames(t *testing.T) {
	source := local(t, chaintest.Import(t, vectors.Graft(t)))
	checkCSVNames(t, source)
	for _, cells := range exportCSV(t, source, xdr.LedgerEntryTypeTrustline) {
		if strings.HasPrefix(cells[1], "'") {
			t.Fatalf("an asset is written as %s", cells[1])
		}
	}
	balance := keysInList(t, source, exportCSV(t, source, xdr.LedgerEntryTypeClaimableBalance)[1][0], nil)[0]
	if got := keysInList(t, source, fmt.Sprintf("%x", []byte(balance[8:])), nil); !bytes.Equal(got[0], balance) {
		t.Errorf("a balance's bare ID gives %x", got)
	}
}

func TestListsUnderAHeadingOrInAnArray(t *testing.T) {
	source, line := local(t, qt.New(t, 25)), account+" USD:"+account
	for text, want := range map[string]string{
		"account\nG\nG\n": "G\nG", "# mine\n\n\"Account ID\",\r\nG,\r\n": "G", "balance;account\n12;G\n;\n": "G", "asset\taccount\nUSD:G\tG": line,
		`["G USD:G", {"account": {"account_id": "G"}}]`: line + "\nG", "[\n  \"G 12\",\n  \"G\"\n]\n": "G 12\nG",
	} {
		spell := strings.NewReplacer(account, account, "G", account).Replace
		if got := keysInList(t, source, spell(text), nil); fmt.Sprint(got) != fmt.Sprint(keysInList(t, source, spell(want), nil)) {
			t.Errorf("%q gives %x", text, got)
		}
	}
	id := xdr.ContractId(sample.ID(qt.Contract))
	for text, want := range map[string]int{"account\nkey": 2, "[Role, key]\n1": 2, "storage_key\nlive2": 1, `["a","b"]`: 1, `[["a",1],["a",2]]`: 2} {
		if got := keysInList(t, source, text, &id); len(got) != want {
			t.Errorf("%q gives %d keys, want %d", text, len(got), want)
		}
	}
}

func TestANameThatIsElsewhereIsNotAbsent(t *testing.T) {
	instance, wasm := qt.Instance(1, xdr.ContractExecutable{Type: xdr.ContractExecutableTypeContractExecutableStellarAsset}), sample.Code(9, 10)
	admin := stored(t, `{"vec":[{"symbol":"Admin"}]}`, sample.Persistent).Data.ContractData.Key
	instance.Data.ContractData.Val.Instance.Storage = &xdr.ScMap{{Key: admin, Val: admin}}
	source, id := local(t, storetest.Genesis(t, 25, withTTLs(instance, wasm)...)), xdr.ContractId(sample.ID(1))
	for text, isInside := range map[string]bool{"Admin": true, `["Admin"]`: true, "Other": false, "Admin (temporary)": false} {
		if _, err := find(t, source, text, &id); errors.Is(err, query.ErrInvalid) != isInside {
			t.Errorf("%s gives %v", text, err)
		}
	}
	if keys, err := find(t, source, fmt.Sprintf("%s %x", account, wasm.Data.ContractCode.Hash), nil); !errors.Is(err, query.ErrInvalid) {
		t.Errorf("an account and a Wasm give %x, %v", keys, err)
	}
}

func TestAContractNeedsItsTokenBalances(t *testing.T) {
	in := func(token int, name string, holder int) xdr.LedgerEntry {
		entry := stored(t, `{"vec":[{"symbol":"`+name+`"},{"address":"`+contract+`"}]}`, sample.Persistent)
		data := entry.Data.ContractData
		data.Contract.ContractId, (**data.Key.Vec)[1].Address.ContractId = new(xdr.ContractId(sample.ID(token))), new(xdr.ContractId(sample.ID(holder)))
		return entry
	}
	var all, want []xdr.LedgerEntry
	for token := 28; token < 33; token++ {
		for _, name := range []string{"Allowance", "Balance", "Nonce"} {
			for holder := range 90 {
				entry := in(token, name, holder)
				if all = append(all, entry); token == 30 || token == 31 || name == "Balance" && (holder == 30 || holder == 31 || holder == 80) {
					want = append(want, entry)
				}
			}
		}
	}
	own, oversized := sample.Data(80, "own", sample.Persistent, ""), in(90, "Balance", 80)
	oversized.Data.ContractData.Val = sample.Data(1, "", sample.Persistent, strings.Repeat("v", 600)).Data.ContractData.Val
	source := local(t, storetest.Genesis(t, 25, withTTLs(append(all, own, oversized)...)...))
	want = append(want, own)
	for _, soonest := range []bool{false, true} {
		expiry := query.Query{Kind: query.ExpiringKind, Contracts: []xdr.ContractId{sample.ID(80), sample.ID(30), sample.ID(31)}, Within: query.Span{Ledgers: 100}, Soonest: soonest}
		var got []xdr.LedgerKeyView
		for _, row := range list(t, source, expiry, 100) {
			got = append(got, row.Key)
		}
		keys := qt.RawKeys(want...)
		slices.SortFunc(got, slices.Compare)
		if slices.SortFunc(keys, slices.Compare); !slices.EqualFunc(got, keys, slices.Equal) {
			t.Errorf("got %d entries, want %d", len(got), len(keys))
		}
	}
}

func TestSorobanSnapshotForAnotherSDK(t *testing.T) {
	source := local(t, qt.New(t, 25))
	for protocol, want := range map[uint32]string{23: "[\n    [\n      {\n        \"account\"", 26: "[\n    {\n      \"entry\""} {
		var out strings.Builder
		_, err := query.ExportSorobanSnapshot(t.Context(), &out, source, []xdr.AccountId{sample.AccountID(1)}, nil, protocol)
		if got := out.String(); err != nil || !strings.Contains(got, fmt.Sprintf(`"protocol_version": %d,`, protocol)) || !strings.Contains(got, want) {
			t.Errorf("protocol %d gives %s, %v", protocol, got, err)
		}
	}
}
