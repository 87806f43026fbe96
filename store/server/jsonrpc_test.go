package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func call(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":"a","method":%q,"params":%s}`, method, params)
}

func entriesCall(format string, entries ...xdr.LedgerEntry) string {
	return call("getLedgerEntries", fmt.Sprintf(`{"xdrFormat":%q,"keys":["%s"]}`, format, strings.Join(qt.Keys(entries...), `","`)))
}

func result(value string) string { return `{"jsonrpc":"2.0","id":"a","result":` + value + "}\n" }

func refusal(code int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":*,"error":{"code":%d,*`, code)
}

func TestGetLedgerEntries(t *testing.T) {
	r := newRig(t)
	entry := func(e xdr.LedgerEntry, ledgers string) string {
		return fmt.Sprintf(`{"key":%q,"xdr":%q,"lastModifiedLedgerSeq":%s,"extXdr":"AAAAAA=="}`, qt.Keys(e)[0], b64(e.Data), ledgers)
	}
	r.want("/", entriesCall("", qt.LiveTo30, qt.Absent, qt.Archived, qt.ExpiredTemp, qt.Expired, qt.Account), 200, result(`{"entries":[`+strings.Join([]string{
		entry(qt.LiveTo30, `20,"liveUntilLedgerSeq":30`), entry(qt.Archived, `1,"liveUntilLedgerSeq":0`),
		entry(qt.Expired, `20,"liveUntilLedgerSeq":0`), entry(qt.Account, "1"),
	}, ",")+`],"latestLedger":20}`))
	r.want("/", entriesCall("base64", qt.Absent), 200, result(`{"entries":[],"latestLedger":20}`))
	r.want("/", entriesCall("json", qt.LiveTo30), 200, result(
		`{"entries":[{"keyJson":{"contract_data":*},"dataJson":{"contract_data":*"val":{"string":"g"}}},"lastModifiedLedgerSeq":20,"liveUntilLedgerSeq":30,"extJson":"v0"}],"latestLedger":20}`))
	r.want("/", entriesCall("", accounts(200)...), 200, result("*"))
}

func TestRPCRefusals(t *testing.T) {
	r := newRig(t)
	for body, code := range map[string]int{
		entriesCall("", accounts(201)...):           -32602,
		entriesCall("", sample.TTL(qt.Expired, 0)):  -32602,
		entriesCall("yaml", qt.Account):             -32602,
		call("getLedgerEntries", `{"keys":["no"]}`): -32602,
		call("getLedgerEntries", `{"keys":7}`):      -32602,
		call("getLedgerEntries", `{"keys":[]}`):     -32603,
		entriesCall("", qt.Account, qt.Account):     -32603,
		call("sendTransaction", "{}"):               -32601,
		`{"id":1,"method":"getHealth"}`:             -32600,
		"[]":                                        -32600,
		"[" + strings.Repeat("1,", 100) + "1]":      -32600,
		"{":                                         -32700,
		"":                                          -32700,
	} {
		r.want("/", body, 200, refusal(code))
	}
}

func TestHealthNetworkAndBatches(t *testing.T) {
	r := newRig(t)
	r.commit()
	r.want("/", call("getHealth", "null"), 200, result(`{"status":"healthy","latestLedger":21,*"oldestLedger":20,*"ledgerRetentionWindow":6}`))
	network, notification := result(`{"passphrase":"test network","protocolVersion":25}`), `{"jsonrpc":"2.0","method":"getHealth"}`
	r.want("/", call("getNetwork", "{}"), 200, network)
	r.want("/", " ["+notification+","+call("getNetwork", "{}")+"]", 200, "["+strings.TrimSpace(network)+"]\n")
	r.want("/", notification, 204, "")

	storetest.Check(t, r.node.Close())
	r.want("/", call("getHealth", "null"), 200, refusal(-32603))
	r.want("/", entriesCall("", qt.Account), 200, refusal(-32603))
	r.want("/getledgerentry", keyForm(qt.Account), 404, "exception: *closed*")
	r.want("/get", keyForm(qt.Account), 500, `{"error":"*closed*"}*`)
}
