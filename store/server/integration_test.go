//go:build integration

package server

import (
	"fmt"
	"net/http"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/creachadair/jrpc2"
	"github.com/stellar/go-stellar-sdk/clients/rpcclient"
	"github.com/stellar/go-stellar-sdk/clients/stellarcore"
	rpc "github.com/stellar/go-stellar-sdk/protocols/rpc"
	core "github.com/stellar/go-stellar-sdk/protocols/stellarcore"
	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestGoRPCClient(t *testing.T) {
	client, ctx := rpcclient.NewClient(newRig(t).url, nil), t.Context()
	defer client.Close()
	got, err := client.GetLedgerEntries(ctx, rpc.GetLedgerEntriesRequest{Keys: qt.Keys(qt.LiveTo30, qt.Absent, qt.Archived)})
	want := rpc.GetLedgerEntriesResponse{LatestLedger: qt.Ledger, Entries: []rpc.LedgerEntryResult{
		{KeyXDR: qt.Keys(qt.LiveTo30)[0], DataXDR: b64(qt.LiveTo30.Data), ExtensionXDR: "AAAAAA==", LastModifiedLedger: 20, LiveUntilLedgerSeq: new(uint32(30))},
		{KeyXDR: qt.Keys(qt.Archived)[0], DataXDR: b64(qt.Archived.Data), ExtensionXDR: "AAAAAA==", LastModifiedLedger: 1, LiveUntilLedgerSeq: new(uint32(0))},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("getLedgerEntries: %+v, %v", got, err)
	}
	if health, err := client.GetHealth(ctx); err != nil || health.Status != "healthy" || health.LatestLedger != qt.Ledger {
		t.Errorf("getHealth: %+v, %v", health, err)
	}
	if network, err := client.GetNetwork(ctx); err != nil || network.Passphrase != "test network" || network.ProtocolVersion != 25 {
		t.Errorf("getNetwork: %+v, %v", network, err)
	}
	if latest, err := client.GetLatestLedger(ctx); err != nil || latest.Sequence != qt.Ledger || len(latest.Hash) != 64 || latest.LedgerMetadata != "" {
		t.Errorf("getLatestLedger: %+v, %v", latest, err)
	}
	if version, err := client.GetVersionInfo(ctx); err != nil || version.ProtocolVersion != 25 {
		t.Errorf("getVersionInfo: %+v, %v", version, err)
	}
	if _, err := client.GetFeeStats(ctx); jrpc2.ErrorCode(err) != jrpc2.MethodNotFound {
		t.Errorf("getFeeStats: %v", err)
	}
}

func TestGoCoreClient(t *testing.T) {
	r := newRig(t)
	r.commit(sample.Account(1, 7))
	client, keys := stellarcore.Client{URL: r.url, HTTP: http.DefaultClient}, sample.Keys(qt.LastLedger, qt.Absent, qt.Account)
	last := b64(qt.Stored(qt.LastLedger, 20))
	for asked, want := range map[uint32]core.GetLedgerEntryResponse{
		20: {Ledger: 20, Entries: []core.LedgerEntryResponse{
			{State: core.LedgerEntryStateLive, Entry: last, LiveUntilLedgerSeq: 20}, {State: core.LedgerEntryStateNotFound},
			{State: core.LedgerEntryStateLive, Entry: b64(qt.Stored(qt.Account, 1))},
		}},
		0: {Ledger: 21, Entries: []core.LedgerEntryResponse{
			{State: core.LedgerEntryStateArchived, Entry: last}, {State: core.LedgerEntryStateNotFound},
			{State: core.LedgerEntryStateLive, Entry: b64(qt.Stored(sample.Account(1, 7), 21))},
		}},
	} {
		if got, err := client.GetLedgerEntries(t.Context(), asked, keys...); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("ledger %d: %+v, %v", asked, got, err)
		}
	}
	if _, err := client.GetLedgerEntries(t.Context(), 19, keys...); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("ledger 19: %v", err)
	}
}

func TestJavaScriptClient(t *testing.T) {
	contract := sample.ID(qt.Contract)
	args := []string{"testdata/client.cjs", newRig(t).url, qt.Account.Data.Account.AccountId.Address(), strkey.MustEncode(strkey.VersionByteContract, contract[:])}
	cmd := exec.CommandContext(t.Context(), "node", append(args, qt.Keys(qt.LiveTo30, qt.Absent, qt.Archived)...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	storetest.Check(t, err)
	const want = `health healthy 20
network test network 25
account 0
wasm 3000
data g 30
ledger 20
entry 20 30
entry 1 0
refused -32601
version 25
latest without meta TypeError
`
	if string(out) != want {
		t.Errorf("got\n%swant\n%s", out, want)
	}
}

func TestJavaScriptDapp(t *testing.T) {
	r := newRigWith(t, &Options{Upstream: &Upstream{URL: newProvider(t).URL}})
	holder, issuer := sample.AccountID(1), sample.AccountID(2)
	asset := xdr.MustNewCreditAsset("USD", issuer.Address()).ToTrustLineAsset()
	r.commit(xdr.LedgerEntry{Data: xdr.LedgerEntryData{
		Type: xdr.LedgerEntryTypeTrustline, TrustLine: &xdr.TrustLineEntry{AccountId: holder, Asset: asset, Balance: 1234, Limit: 9999, Flags: 1},
	}})
	_, newest := r.ledgers.span()
	header := newest.Header()
	r.OfferMeta(sample.XDR(xdr.LedgerCloseMeta{V0: &xdr.LedgerCloseMetaV0{LedgerHeader: header}}))

	cmd := exec.CommandContext(t.Context(), "node", "testdata/dapp.cjs", r.url, holder.Address(), issuer.Address())
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	storetest.Check(t, err)
	want := fmt.Sprintf("latest 21 %s\nheader 21\nmeta 21\nbalance 1234 true 21\nforwarded 777\n", header.Hash.HexString())
	if string(out) != want {
		t.Errorf("got\n%swant\n%s", out, want)
	}
}
