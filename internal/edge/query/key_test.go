package query_test

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/text/encoding/unicode"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

const (
	account     = "GAACPBHVYFWHGPTUZUMFIHIZBSPBV5H4K7ZEEVJ4EE2UZ6CBJN3A7Z5X"
	accountKey  = "AAAAAAAAAAAAJ4T1wWxzPnTNGFQdGQyeGvT8V/JCVTwhNUz4QUt2Dw=="
	contract    = "CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB"
	instanceKey = "AAAABgAAAAHyWpAh7+ezIYQjepRMTS67YulQyGdAzvkb3AaoD/55fgAAABQAAAAB"
)

func TestKeyListsAsPeopleSaveThem(t *testing.T) {
	plain := account + "\n" + contract + "\n" + accountKey + "\n"
	crlf := strings.ReplaceAll(plain, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, bom).NewEncoder().String(crlf)
		storetest.Check(t, err)
		return text
	}
	for name, text := range map[string]string{
		"plain": plain, "CRLF": crlf, "CR": strings.ReplaceAll(plain, "\n", "\r"), "no last newline": strings.TrimSpace(plain),
		"BOM":              "\ufeff" + plain,
		"joined files":     strings.ReplaceAll(plain, "\n", "\n\ufeff"),
		"blanks":           "\n \n" + strings.ReplaceAll(plain, "\n", " \t\u00a0\n\n  "),
		"comments":         "# keys\r" + strings.ReplaceAll(plain, "\n", " # mine\n"),
		"one line":         strings.ReplaceAll(plain, "\n", " "),
		"JSON":             `["` + account + `", "` + contract + `",` + "\n\"" + accountKey + `"]`,
		"lower case":       strings.ToLower(account+"\n"+contract+"\n") + accountKey,
		"URL-safe":         strings.NewReplacer("/", "_", "=", "").Replace(plain),
		"UTF-16":           utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16, no BOM":   utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE, no BOM": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		names, err := query.ReadNames(iotest.OneByteReader(strings.NewReader(text)), nil)
		keys, _ := query.Resolve(t.Context(), nil, names) // these names need no ledger
		var got []string
		for _, key := range keys {
			got = append(got, base64.StdEncoding.EncodeToString(key))
		}
		if err != nil || !slices.Equal(got, []string{accountKey, instanceKey, accountKey}) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestBadKeysNameTheLineAndTheFix(t *testing.T) {
	secret := strkey.MustEncode(strkey.VersionByteSeed, make([]byte, 32))
	muxed, err := xdr.MuxedAccountFromAccountId(account, 7)
	storetest.Check(t, err)
	for text, want := range map[string]string{
		"key":                            "give a base64 LedgerKey",
		"\x1b[2J":                        `"\x1b" is not a key`,
		account[:55]:                     "give the whole address",
		contract[:55] + "A":              "a character is wrong",
		instanceKey[:60]:                 "not one whole LedgerKey",
		instanceKey + "AAAA":             "not one whole LedgerKey",
		muxed.Address():                  "use its account, " + account,
		secret:                           "looks like a secret key",
		"SECRET=" + secret:               "looks like a secret key",
		account + " Alice":               `a data entry's "name" in quotes`,
		account + " USD:" + account[:55]: "the issuer",
		contract + ` ["Balance"`:         "it goes wrong at its end",
		contract + " " + secret:          "looks like a secret key",
		contract + " " + strings.Repeat("[", 5000) + "x": "at most 80 levels",
		"B" + account[1:]:          "is not a claimable balance",
		"{":                        "as jq -c does",
		`{"account":{"id":"x"}}`:   "account: give an object with the fields account_id",
		strings.Repeat("A", 1<<17): "at most 65536 bytes",
		strings.Repeat("A", 2<<20): "give one key a line",
	} {
		_, err := query.ReadNames(strings.NewReader(account+"\r\n\r\n"+text+"\r\n"), nil)
		if !errors.Is(err, query.ErrInvalid) {
			t.Fatalf("%.60q: %v", text, err)
		}
		if got := err.Error(); !strings.HasPrefix(got, "line 3") || !strings.Contains(got, want) || strings.Contains(got, secret[:20]) || len(got) > 350 {
			t.Errorf("%.60q: %.400s", text, got)
		}
	}
}

func TestAFailedReadIsNotAnEmptyList(t *testing.T) {
	if _, err := query.ReadNames(iotest.TimeoutReader(iotest.OneByteReader(strings.NewReader(account))), nil); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestParseTypes(t *testing.T) {
	got, err := query.ParseTypes("Contract-Data, TTL,trust_line,claimableBalance")
	want := []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeTtl, xdr.LedgerEntryTypeTrustline, xdr.LedgerEntryTypeClaimableBalance}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := query.ParseTypes(""); !errors.Is(err, query.ErrInvalid) {
		t.Errorf("no type gave %v", err)
	}
}

func TestPunctuationAloneIsNoName(t *testing.T) {
	for _, text := range []string{"", `""`, "[]", `["",`} {
		if _, err := query.ParseKey(text); !errors.Is(err, query.ErrInvalid) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
