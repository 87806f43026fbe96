package main

import (
	"fmt"
	"io"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/strkey"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestQueriesOfThePastEqualThoseOfAStoreThatStoppedThere(t *testing.T) {
	stream := chaintest.Generate(t, chaintest.Plan{Start: 63, Ledgers: 30, Transactions: 40}).Write(t)
	try := func(dir string, args ...string) (string, error) {
		var out strings.Builder
		err := runHere(t, &out, append(args, "--dir", dir))
		return out.String(), err
	}
	run := func(dir string, args ...string) string {
		t.Helper()
		out, err := try(dir, args...)
		storetest.Check(t, err)
		return out
	}
	stopped, whole := filepath.Join(t.TempDir(), "stopped"), filepath.Join(t.TempDir(), "whole")
	for dir, flags := range map[string][]string{stopped: {"--until", "70"}, whole: {"--keep-history", "7d", "--until", "80"}} {
		run(dir, "import", "--archive", stream.Archive, "--ledger", "63")
		run(dir, append([]string{"follow", "--from", stream.File}, flags...)...)
	}
	run(whole, "follow", "--from", stream.File)
	url := serveHere(t, whole)

	contract := strkey.MustEncode(strkey.VersionByteContract, sample.Data(1, "", sample.Persistent, "").Data.ContractData.Contract.ContractId[:])
	account := sample.Account(1, 0).Data.Account.AccountId.Address()
	closed := fmt.Sprint(1_600_000_000 + 5*70 + 4)
	for _, query := range [][]string{
		{"get", account}, {"scan", "--json"}, {"scan", "--asset", sample.Asset(1).StringCanonical()}, {"expiring", "--within", "50"}, {"stats"},
		{"export", "--format", "jsonl", "--out", "-"}, {"export", "--format", "soroban-snapshot", "--out", "-", contract, account},
	} {
		want := run(stopped, query...)
		for _, when := range [][]string{{"--ledger", "70"}, {"--at", closed}, {"--ledger", "70", "--server", url}, {"--at", closed, "--server", url}} {
			if got := run(whole, append(query, when...)...); got != want {
				t.Errorf("%v %v gives\n%.600s\nwant\n%.600s", query, when, got, want)
			}
		}
	}

	all := run(whole, "changes", "--json")
	if rows := strings.Count(all, "\n"); rows <= 1000 || all != run(whole, "changes", "--json", "--server", url) {
		t.Errorf("the %d changes should fill several pages, and be the same from a server", rows)
	}
	table := run(whole, "changes", "--since", "69", "--until", "70")
	for _, want := range []string{"\n70 ", "2020-09-13T12:32:30Z", " updated ", "balance ", " -> ", "live until ", "after ledger 69, up to ledger 70\n"} {
		if !strings.Contains(table, want) {
			t.Errorf("the table lacks %q:\n%s", want, table)
		}
	}
	if info := run(whole, "info", "--json"); !strings.Contains(info, `"oldestLedger":63,"historyBytes":`) || strings.Contains(info, `"historyBytes":0`) {
		t.Errorf("info gives %s", info)
	}
	if _, err := try(whole, "scan", "--ledger", "62"); err == nil || !strings.Contains(err.Error(), "ledgers 63 to 93") {
		t.Errorf("a ledger that is not kept gives %v", err)
	}
}

func runHere(t *testing.T, stdout io.Writer, args []string) error {
	return newApp(strings.NewReader(""), stdout, io.Discard).run(t.Context(), args)
}

// serveHere serves a store that other readers may open too, and returns its URL.
func serveHere(t *testing.T, dir string) string {
	s, err := store.Open(dir, &store.Options{ReadOnly: true})
	storetest.Check(t, err)
	handler, err := server.New(s, nil)
	storetest.Check(t, err)
	web := httptest.NewServer(handler)
	t.Cleanup(func() {
		web.Close()
		handler.Close()
		storetest.Check(t, s.Close())
	})
	return web.URL
}

func TestHistoryIsDroppedOnlyOnPurpose(t *testing.T) {
	stream, dir := chaintest.Generate(t, chaintest.Plan{Ledgers: 32, Keys: 60}).Write(t), filepath.Join(t.TempDir(), "store")
	run := func(args ...string) error { return runHere(t, io.Discard, append(args, "--dir", dir)) }
	wantHistory := func(want string) {
		t.Helper()
		var info strings.Builder
		if storetest.Check(t, runHere(t, &info, []string{"info", "--dir", dir})); !regexp.MustCompile(want).MatchString(info.String()) {
			t.Errorf("info does not match %q:\n%s", want, &info)
		}
	}
	storetest.Check(t, run("import", "--archive", stream.Archive, "--ledger", "1"))
	storetest.Check(t, run("follow", "--from", stream.File, "--keep-history", "all", "--until", "30"))
	for refusal, flags := range map[string][]string{
		"6min or 6mo": {"--from", stream.File, "--keep-history", "6M"},
		"drop 19 of":  {"--from", stream.File, "--keep-history", "10"},
		"missing.xdr": {"--from", filepath.Join(t.TempDir(), "missing.xdr"), "--keep-history", "10", "--trim-history"},
	} {
		if err := run(append([]string{"follow"}, flags...)...); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("%v gives %v", flags, err)
		}
		wantHistory(`from ledger 1,.*history all`)
	}
	storetest.Check(t, run("follow", "--from", stream.File, "--keep-history", "10", "--trim-history"))
	wantHistory(`from ledger 23,.*history 10`)
}
