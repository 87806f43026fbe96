package server

import (
	"encoding/binary"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/activity"
	"github.com/ledgerstore/ledgerstore/internal/edge/explorer"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// hostile has markup, a control code and a mark that turns text round.
const hostile = "<img src=x>\"'\x1b\u202e"

var (
	pageAccount  = new(sample.AccountID(1)).Address()
	pageContract = query.ContractAddress(sample.ID(7))
	pageAsset    = sample.Asset(1).StringCanonical()
)

func hostileWasm() []byte {
	module := []byte("\x00asm\x01\x00\x00\x00")
	for _, section := range [][2]string{
		{"contractmetav0", string(sample.XDR(xdr.ScMetaEntry{V0: &xdr.ScMetaV0{Key: hostile, Val: hostile}}))},
		{"contractspecv0", string(sample.XDR(xdr.ScSpecEntry{FunctionV0: &xdr.ScSpecFunctionV0{Name: "transfer", Doc: hostile}}))},
	} {
		content := string([]byte{byte(len(section[0]))}) + section[0] + section[1]
		module = append(binary.AppendUvarint(append(module, 0), uint64(len(content))), content...)
	}
	return module
}

// newPageRig has an account, a token, an asset and a market at ledger 2, with hostile text wherever it fits. Ledger 3
// raises the account's balance from 5 to 6 lumens.
func newPageRig(t *testing.T) *rig {
	owner, code := sample.AccountID(1), storetest.Code(hostileWasm())
	account, instance := sample.Account(1, 5e7), sample.Instance(7, code.Data.ContractCode.Hash)
	account.Data.Account.HomeDomain = hostile
	text := xdr.ScVal{Type: xdr.ScValTypeScvString, Str: new(xdr.ScString(hostile))}
	instance.Data.ContractData.Val.Instance.Storage = &xdr.ScMap{{Key: xdr.ScVal{Type: xdr.ScValTypeScvSymbol, Sym: new(xdr.ScSymbol("symbol"))}, Val: text}}
	stored := []xdr.LedgerEntry{code, instance, sample.Balance(7, xdr.ScAddress{AccountId: &owner}, 3), sample.Data(7, hostile, sample.Persistent, hostile)}
	for i := range 60 {
		stored = append(stored, sample.Data(7, fmt.Sprint("key", i), sample.Persistent, "value"))
	}
	for _, entry := range stored {
		stored = append(stored, sample.TTL(entry, 1000))
	}
	lumens := xdr.MustNewNativeAsset()
	r := &rig{t: t, node: storetest.Genesis(t, 25,
		sample.Setting(xdr.ConfigSettingEntry{
			ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractBandwidthV0, ContractBandwidth: &xdr.ConfigSettingContractBandwidthV0{TxMaxSizeBytes: 100_000},
		}),
		sample.Setting(xdr.ConfigSettingEntry{
			ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractHistoricalDataV0, ContractHistoricalData: new(xdr.ConfigSettingContractHistoricalDataV0),
		}),
		sample.Setting(xdr.ConfigSettingEntry{ConfigSettingId: xdr.ConfigSettingIdConfigSettingContractComputeV0, ContractCompute: new(xdr.ConfigSettingContractComputeV0)}),
	)}
	r.node.Keep(store.Retention{All: true})
	r.node.Write(append(stored, account, sample.TrustLine(1, sample.Asset(1), 9),
		sample.Offer(1, 1, sample.Asset(1), lumens, 4e7, xdr.Price{N: 3, D: 1}), sample.Offer(1, 2, lumens, sample.Asset(1), 4e7, xdr.Price{N: 1, D: 2}),
		xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeData, Data: &xdr.DataEntry{AccountId: owner, DataName: hostile, DataValue: []byte(hostile)}}})...)
	account.Data.Account.Balance = 6e7
	r.node.Write(account)
	r.Handler, r.url = startWith(t, r.node.Store, nil)
	return r
}

func (r *rig) page(search string, more ...string) (int, string) {
	return r.send(http.MethodGet, "/?q="+url.QueryEscape(search)+strings.Join(more, ""), "")
}

var link = regexp.MustCompile(`href="([^"#]+)[^"]*"(?:[^>]*>(Back to the present))?`)

func TestEveryLinkWorksStaysInThePastAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	r := newPageRig(t)
	queue, escaped := []string{"./?at=2", "./?at=2&q=" + pageContract, "./?at=2&q=" + pageAccount}, 0
	for i := 0; i < len(queue); i++ {
		status, body := r.send(http.MethodGet, "/"+strings.TrimPrefix(queue[i], "./"), "")
		isPage := strings.HasPrefix(queue[i], "./?")
		if status != http.StatusOK || !strings.HasPrefix(queue[i], "explorer.") && !strings.Contains(queue[i], "at=2") && !strings.Contains(queue[i], "ledger=2") {
			t.Fatalf("%s gives %d %.300s", queue[i], status, body[max(strings.Index(body, "<h1>"), 0):])
		}
		if !isPage {
			continue
		}
		if strings.Contains(body, "<img src=x") || strings.ContainsAny(body, "\x1b\u202e") || !strings.Contains(body, "This page is from the past") {
			t.Fatalf("%s is\n%s", queue[i], body)
		}
		escaped += strings.Count(body, "&lt;img src=x&gt;")
		for _, match := range link.FindAllStringSubmatch(body, -1) {
			if next := html.UnescapeString(match[1]); match[2] == "" && !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
	}
	if t.Logf("%d links", len(queue)); escaped < 8 || len(queue) < 200 {
		t.Errorf("%d links show the hostile text %d times", len(queue), escaped)
	}
}

func TestTheSearchBoxTakesEveryKindOfName(t *testing.T) {
	t.Parallel()
	r := newPageRig(t)
	for search, want := range map[string][]string{
		"":                                 {"ledgers 1 to 3", "The store is stale", "Unconfirmed", "explorer.js"},
		" " + strings.ToLower(pageAccount): {"6.0000000", "ledgerstore holdings " + pageAccount, "index add balances claimants", "pays the reserve of no other"},
		pageContract:                       {"transfer", "Next page", "64 entries in 1 transaction", "ledgerstore keep-alive --for 30d"},
		pageContract + " key7":             {"live until ledger 1000", "<textarea", "created"},
		pageContract + " nothing":          {"has no entry with the key", "No change to this entry after ledger 1"},
		pageAccount + " " + pageAsset:      {"trustline", "0.0000009"},
		pageAsset:                          {"100.00%", "ledgerstore holders " + pageAsset},
		pageAsset + "/xlm":                 {`<path class="bids" d="M`, "2.0000000", "3.0000000"},
		"XLM A002:" + pageAsset[5:]:        {"No offer sells XLM for A002 at ledger 3"},
		storetest.Code(hostileWasm()).Data.ContractCode.Hash.HexString(): {"Contracts that run it", pageContract},
		b64(sample.Key(sample.Account(1, 0))):                            {"balance 5.0000000 -&gt; 6.0000000"},
		query.ContractAddress(sample.ID(8)):                              {"has no instance and no storage"},
	} {
		status, body := r.page(search)
		for _, phrase := range want {
			if status != http.StatusOK || !strings.Contains(body, phrase) {
				t.Errorf("%q gives %d without %q", search, status, phrase)
			}
		}
	}
	seed := "SCZANGBA5YHTNYVVV4C3U252E2B6P6F5T3U6MM63WBSBZATAQI3EBTQ4"
	for _, search := range []string{pageAccount[:55], "USD:GABC", hostile, "XLM XLM", seed} {
		if status, body := r.page(search); status != http.StatusBadRequest || !strings.Contains(body, "For example") || strings.Contains(body, "<img src=x") || strings.Contains(body, seed) {
			t.Errorf("%q gives %d %s", search, status, body)
		}
	}
	for at, want := range map[string]int{"9": http.StatusGone, "yesterday": http.StatusBadRequest, "2030-01-01": http.StatusGone, "1970-01-01": http.StatusOK} {
		status, body := r.page(pageAccount, "&at=", at)
		if status != want || (status == http.StatusOK) != strings.Contains(body, "from the past") || status != http.StatusOK && strings.Contains(body, "at="+at) {
			t.Errorf("at %s the answer is %d %s", at, status, body)
		}
	}
	for more, want := range map[string]string{
		"&at=2": pageContract + " --ledger 2", "&view=holders&of=" + pageContract: "in its smallest unit", "&view=holders&of=XLM": "Keep it alive",
	} {
		if _, body := r.page(pageContract, more); !strings.Contains(body, want) {
			t.Errorf("%s gives no %q", more, want)
		}
	}
}

func TestThePastOfAMergedAccountAndOfAnEntryBeforeAGapCanBeReached(t *testing.T) {
	t.Parallel()
	r := newPageRig(t)
	ledger := r.node.Next()
	_, err := ledger.Update(func(tx *txn.Tx) error { return tx.Delete(sample.Key(sample.Account(1, 0))) })
	storetest.Check(t, err)
	r.node.Finish(ledger)
	if _, body := r.page(pageAccount); !strings.Contains(body, "has no account") || !strings.Contains(body, "deleted") {
		t.Errorf("a merged account gives %s", body)
	}

	chain := chaintest.Generate(t, chaintest.Plan{Ledgers: 130})
	r = &rig{t: t, node: chain.Import(t)}
	r.node.Keep(store.Retention{All: true})
	r.Handler, r.url = startWith(t, r.node.Store, nil)
	to := chain.Checkpoint()
	to.Ledger = 127
	storetest.Check(t, r.node.Jump(t.Context(), to, store.JumpOptions{}))
	if _, body := r.page("state_archival"); !strings.Contains(body, "the history lacks ledgers 2 to 126") || !strings.Contains(body, `href="./?at=1&amp;`) {
		t.Errorf("an entry behind a gap gives %s", body)
	}
}

func TestAServerUsesNewHistoryAndIndexesBeforeTheNextLedger(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, node: storetest.Genesis(t, 25, sample.TrustLine(1, sample.Asset(1), 1))}
	r.Handler, r.url = startWith(t, r.node.Store, nil)
	reader, release := r.ledgers.acquire(nil, false)
	storetest.Check(t, r.node.SetRetention(store.Retention{All: true}, false))
	if status, body := r.send(http.MethodGet, "/changes", ""); status != http.StatusOK {
		t.Errorf("the changes give %d %s", status, body)
	}
	_, err := reader.Lookup(sample.Key(sample.Account(1, 0)))
	storetest.Check(t, err)
	release()
	if _, err := reader.Lookup(sample.Key(sample.Account(1, 0))); !errors.Is(err, store.ErrClosed) {
		t.Errorf("a replaced snapshot stays open without readers: %v", err)
	}

	storetest.Check(t, r.node.AddIndex(t.Context(), store.IndexSponsors))
	ledger, release := r.ledgers.acquire(nil, false)
	defer release()
	unindexed := func(xdr.LedgerEntryView) error { return errors.New("the search does not use the index") }
	for _, err := range ledger.ScanRawItems(store.Filter{Sponsor: new(sample.AccountID(2)), Passed: unindexed}) {
		storetest.Check(t, err)
	}
}

func TestASearchThatRunsOutOfTimeShowsWhatItHas(t *testing.T) {
	node := storetest.Genesis(t, 25)
	var entries []xdr.LedgerEntry
	for n := range 600 {
		entries = append(entries, sample.TrustLine(n, sample.Asset(1), 1), sample.Offer(n, int64(n), sample.Asset(1), sample.Asset(2), 1, xdr.Price{N: 1, D: 1}))
	}
	node.Write(entries...)
	snapshot, err := node.Snapshot()
	storetest.Check(t, err)
	defer snapshot.Close()
	for search, index := range map[string]string{pageAsset: "assets", pageAsset + " " + sample.Asset(2).StringCanonical(): "offers"} {
		page := explorer.New(url.Values{"q": {search}}, explorer.State{})
		storetest.Check(t, page.Fill(t.Context(), query.Local{Snapshot: snapshot, Store: node.Store, OnePage: true}, -time.Second))
		text, err := page.HTML()
		if storetest.Check(t, err); !strings.Contains(string(text), "The time ran out") || !strings.Contains(string(text), "index add "+index) || strings.Contains(string(text), "<p>No ") {
			t.Errorf("%s gives\n%s", search, text)
		}
	}
}

func TestEveryPageSaysHowTheStoreIsDoing(t *testing.T) {
	monitor, err := NewMonitor(nil)
	storetest.Check(t, err)
	get := func(wantStatus int, phrase string) {
		t.Helper()
		for _, path := range []string{"/", "/?q=XLM"} {
			got := httptest.NewRecorder()
			monitor.ServeHTTP(got, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
			if got.Code != wantStatus || !strings.Contains(got.Body.String(), phrase) || !strings.HasPrefix(got.Header().Get("Content-Security-Policy"), "default-src 'none'") {
				t.Errorf("%s gives %d %v %s", path, got.Code, got.Header(), got.Body)
			}
		}
	}
	monitor.metrics.Busy.Store(new("importing"))
	get(http.StatusServiceUnavailable, "The store is not ready: importing.")
	h, err := monitor.Attach(storetest.Genesis(t, 25).Store)
	storetest.Check(t, err)
	defer h.Close()
	monitor.metrics.Busy.Store(nil)
	monitor.metrics.Stopped.Store(&activity.Stop{Reason: "the source has ended"})
	get(http.StatusOK, "Following has stopped: the source has ended.")
}
