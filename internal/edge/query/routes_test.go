package query

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A field that a client failed to send would make a server answer another question.
func TestEveryFieldReachesAServer(t *testing.T) {
	examples := map[string][]string{
		"": {"true"}, "type": {"offer,data"}, "number": {"7"}, "ledger": {"9"}, "key": qt.Keys(qt.Account),
		"G...": {sample.AccountID(1).Address()}, "C...": {ContractAddress(sample.ID(1))}, "CODE:ISSUER": {sample.Asset(1).StringCanonical()},
		"address": {ContractAddress(sample.ID(2))}, "hash": {strings.Repeat("ab", 32)},
	}
	for kind, route := range Routes {
		required := url.Values{}
		given := func(field Field) []string {
			own := map[string][]string{"at": {"2026-06-30"}, "within": {"7d"}, "extendTo": {"500"}}
			if field.Value == "cursor" {
				return map[Kind][]string{
					BookKind: {make(Cursor, 16).String()}, ChangesKind: {"AAAABw=="}, ExpiringKind: examples["key"],
					HoldersKind: {Cursor(slices.Concat(make([]byte, rankSize), qt.RawKeys(qt.Account)[0])).String()},
				}[Kind(kind)]
			}
			return slices.Concat(own[field.Name], examples[field.Value])
		}
		for _, field := range route.Fields {
			if field.Required {
				required[field.Name] = given(field)
			}
		}
		bare, err := Parse(Kind(kind), required, MaxRows)
		storetest.Check(t, err)
		for _, field := range Kind(kind).Fields() {
			form := maps.Clone(required)
			form[field.Name] = given(field)
			asked, err := Parse(Kind(kind), form, MaxRows)
			storetest.Check(t, err)
			if !field.Required && reflect.DeepEqual(asked, bare) {
				t.Errorf("/%s: %s=%q sets nothing", route.Name, field.Name, form[field.Name])
			}
			sent := asked
			for _, name := range asked.Names {
				sent.Keys = append(sent.Keys, name.likeliest())
			}
			if heard, err := Parse(Kind(kind), sent.Form(), MaxRows); err != nil || !reflect.DeepEqual(heard, asked) {
				t.Errorf("/%s: %s is sent as %v, which gives %+v, %v", route.Name, field.Name, sent.Form(), heard, err)
			}
		}
	}
}
