package server

import (
	"fmt"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
)

func TestGetLedgerEntry(t *testing.T) {
	r := newRig(t)
	r.want("/getledgerentry", keyForm(qt.LastLedger, qt.Absent, qt.Expired, qt.ExpiredTemp, qt.Archived, qt.Account), 200, fmt.Sprintf(
		`{"entries":[{"entry":%q,"liveUntilLedgerSeq":20,"state":"live"},{"state":"not-found"},`+
			`{"entry":%q,"liveUntilLedgerSeq":0,"state":"archived"},{"state":"not-found"},`+
			`{"entry":%q,"liveUntilLedgerSeq":0,"state":"archived"},{"entry":%q,"state":"live"}],"ledgerSeq":20}`+"\n",
		b64(qt.Stored(qt.LastLedger, 20)), b64(qt.Stored(qt.Expired, 20)), b64(qt.Stored(qt.Archived, 1)), b64(qt.Stored(qt.Account, 1))))
	for body, refusal := range map[string]string{
		"":                                   "Must specify key in POST body: key=<LedgerKey in base64 XDR format>\n",
		keyForm(sample.TTL(qt.Expired, 0)):   "TTL keys are not allowed\n",
		keyForm(qt.Absent, qt.Absent):        "Duplicate keys\n",
		keyForm(qt.Account) + "&ledgerSeq=0": "Ledger not found\n",
		"ledgerSeq=1x":                       "exception: Failed to parse 'ledgerSeq' argument",
		"ledgerSeq=20&ledgerSeq=20":          "exception: Expected exactly one 'ledgerSeq' argument",
		"key=AAAA":                           "exception: cannot read the key at index 0: *",
		"key=%zz":                            "exception: *",
		keyForm(accounts(1001)...):           "Too many keys: the limit is 1000\n",
	} {
		r.want("/getledgerentry", body, 404, refusal)
	}
}

func TestGetLedgerEntryRaw(t *testing.T) {
	r, ttl := newRig(t), sample.TTL(qt.Expired, 19)
	r.want("/getledgerentryraw", keyForm(qt.ExpiredTemp, qt.Archived, qt.ExpiredTemp, qt.Absent, ttl), 200,
		fmt.Sprintf(`{"entries":[{"entry":%q},{"entry":%q}],"ledgerSeq":20}`+"\n", b64(qt.Stored(qt.ExpiredTemp, 20)), b64(qt.Stored(ttl, 20))))
	r.want("/getledgerentryraw", keyForm(qt.Archived), 200, `{"ledgerSeq":20}`+"\n")
	r.want("/getledgerentryraw", "", 404, "exception: Must specify ledger key in POST body: key=<LedgerKey in base64 XDR format>")
	r.want("/getledgerentryraw", "key=AAAA&ledgerSeq=21", 404, "Ledger not found\n")
}

func TestLedgerSeqReachesTheLastSixLedgers(t *testing.T) {
	r := newRig(t)
	for ledger := 21; ledger <= 27; ledger++ {
		r.commit(sample.Account(1, int64(ledger)))
	}
	for _, route := range []string{"/getledgerentry", "/getledgerentryraw"} {
		r.want(route, keyForm(qt.Account), 200, `*"ledgerSeq":27}*`)
		for ledger := uint32(21); ledger <= 28; ledger++ {
			status, want := 200, fmt.Sprintf(`*%q*"ledgerSeq":%d}*`, b64(qt.Stored(sample.Account(1, int64(ledger)), ledger)), ledger)
			if ledger == 21 || ledger == 28 {
				status, want = 404, "Ledger not found\n"
			}
			r.want(route, fmt.Sprint(keyForm(qt.Account), "&ledgerSeq=", ledger), status, want)
		}
	}
}
