package server

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A subscription is a feed whose headers have come.
type subscription struct {
	*http.Response
	lines *bufio.Reader
}

func subscribe(t testing.TB, url, lastID string) subscription {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	storetest.Check(t, err)
	request.Header.Set("Accept", "text/event-stream")
	request.Header.Set("Last-Event-ID", lastID)
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // the test's context ends it
	storetest.Check(t, err)
	return subscription{response, bufio.NewReader(response.Body)}
}

// next returns the lines of the next event.
func (s subscription) next() (event string) {
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil || line == "\n" && event != "" {
			return event + line
		} else if line != "\n" && line[0] != ':' {
			event += line
		}
	}
}

func TestAFeedWithoutHistoryGivesWhatTheHistoryDoes(t *testing.T) {
	t.Parallel()
	chain := chaintest.Generate(t, chaintest.Plan{Ledgers: 130})
	keeper, plain := chain.Import(t).With(store.Options{KeepHistory: &store.Retention{All: true}}), chain.Import(t)
	_, plainURL := start(t, plain.Store)
	filters := []string{"", "type=contract_code,ttl", "contract=" + query.ContractAddress(sample.ID(1)), "asset=native"}
	var live []subscription
	for _, filter := range filters {
		live = append(live, subscribe(t, plainURL+"/changes?until=131&"+filter, "1"))
	}
	for _, node := range []*storetest.Node{keeper, plain} {
		_, err := node.Follow(t.Context(), chain.Metas, store.FollowOptions{}) // in groups
		storetest.Check(t, err)
	}
	_, keeperURL := start(t, keeper.Store)
	for i, filter := range filters {
		past, rows := subscribe(t, keeperURL+"/changes?since=100&until=131&"+filter, "1"), 0
		for ledger := 2; ledger <= 131; ledger++ {
			got, want := live[i].next(), past.next()
			if rows += strings.Count(got, `"change":`); got != want || !strings.HasPrefix(got, fmt.Sprintf("id: %d\ndata: {\"ledger\":%[1]d,\"rows\":[", ledger)) {
				t.Fatalf("%q at ledger %d:\n got %.900s\nwant %.900s", filter, ledger, got, want)
			}
		}
		if end := live[i].next(); !strings.HasPrefix(end, "event: end") || rows == 0 && i < 2 {
			t.Errorf("%q has %d rows, and ends with %q", filter, rows, end)
		}
	}
}

func TestAFeedResumesOrSaysWhyItCannot(t *testing.T) {
	r := newRig(t)
	for lastID, want := range map[string]int{"19": http.StatusGone, "21": http.StatusBadRequest, "x": http.StatusBadRequest, "20": http.StatusOK} {
		if s := subscribe(t, r.url+"/changes", lastID); s.StatusCode != want {
			t.Errorf("after %s: %d %s", lastID, s.StatusCode, s.next())
		}
	}
	if s := subscribe(t, r.url+"/changes?net=true", ""); s.StatusCode != http.StatusBadRequest {
		t.Errorf("a net feed gives %d", s.StatusCode)
	}
	r.commit(sample.Account(8, 1))
	r.commit()
	if event := subscribe(t, r.url+"/changes?type=account", "21").next(); event != "id: 22\ndata: {\"ledger\":22,\"rows\":[]}\n\n" {
		t.Errorf("resuming gives %q", event)
	}
}

func TestAFeedHasAResumePointAndEndsOnTheLastLedger(t *testing.T) {
	r := newRig(t)
	open, timed := subscribe(t, r.url+"/changes", ""), subscribe(t, r.url+"/changes?until=1970-01-02", "20")
	if first := open.next(); first != "id: 20\n\n" {
		t.Errorf("a feed without since starts with %q", first)
	}
	for _, closeTime := range []xdr.TimePoint{86_399, 86_400, 86_401} {
		sealed, err := r.node.Seal(t.Context(), r.node.Next(), 25)
		storetest.Check(t, err)
		header := sealed.Header()
		header.ScpValue.CloseTime = closeTime
		storetest.Check(t, sealed.Commit(header))
	}
	r.Close()
	for feed, last := range map[subscription]string{open: "id: 23", timed: "event: end"} {
		if events := []string{feed.next(), feed.next(), feed.next()}; !strings.HasPrefix(events[1], "id: 22") || !strings.HasPrefix(events[2], last) {
			t.Errorf("the events are %q", events)
		}
	}
}

func TestASlowSubscriberDelaysNoLedgerAndIsCutOff(t *testing.T) {
	t.Parallel()
	node := storetest.Genesis(t, 25)
	_, url := start(t, node.Store)
	slow := subscribe(t, url+"/changes", "1")
	big := sample.Data(1, "big", sample.Persistent, strings.Repeat("x", 60_000))
	for range 200 { // far more than the tail and the connection hold
		node.Write(big, sample.TTL(big, 999))
	}
	for ledger := 2; ; ledger++ {
		event := slow.next()
		if strings.HasPrefix(event, "event: error") && strings.Contains(event, fmt.Sprint("cannot go on with ledger ", ledger)) {
			return
		} else if !strings.HasPrefix(event, fmt.Sprintf("id: %d\n", ledger)) || ledger == 201 {
			t.Fatalf("ledger %d is %.200q", ledger, event)
		}
	}
}

func TestAClientFollowsSinceATime(t *testing.T) {
	chain := chaintest.Generate(t, chaintest.Plan{Ledgers: 130})
	node := chain.Import(t).With(store.Options{KeepHistory: &store.Retention{All: true}})
	_, err := node.Follow(t.Context(), chain.Between(2, 9), store.FollowOptions{})
	storetest.Check(t, err)
	_, url := start(t, node.Store)
	server, err := client.New(url)
	storetest.Check(t, err)
	defer server.Close()
	closed := func(ledger uint32) string {
		return time.Unix(int64(chain.Header(ledger).Header.ScpValue.CloseTime), 0).UTC().Format(time.DateTime)
	}
	q, err := query.Parse(query.ChangesKind, map[string][]string{"since": {closed(4)}, "until": {closed(7)}}, 1)
	storetest.Check(t, err)
	var ledgers []uint32
	var followed []query.ChangeRow
	_, err = server.Follow(t.Context(), q, func(event query.Event) error {
		ledgers, followed = append(ledgers, event.Ledger), append(followed, event.Rows...)
		return nil
	})
	storetest.Check(t, err)
	server.Choose(q.Moment)
	page, err := query.First[*query.ChangePage](t.Context(), server, q)
	if storetest.Check(t, err); fmt.Sprint(ledgers) != "[5 6 7]" || !reflect.DeepEqual(page.Rows, followed) {
		t.Errorf("the feed gives %d rows of %v, and the list %d", len(followed), ledgers, len(page.Rows))
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := server.Follow(ctx, query.Query{Kind: query.ChangesKind, Since: 8}, func(query.Event) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gives %v", err)
	}
	cancel()
}

func TestRealAnswersFitTheOpenAPI(t *testing.T) {
	r := newRig(t)
	r.Close()
	r.node.Keep(store.Retention{All: true})
	owner := xdr.ScAddress{AccountId: new(sample.AccountID(1))}
	r.node.Write(sample.Balance(5, owner, 3), sample.Offer(1, 1, sample.Asset(1), sample.Asset(2), 1, xdr.Price{N: 1, D: 1}))
	r.Handler, r.url = start(t, r.node.Store)
	var api openAPI
	_, text := r.send(http.MethodGet, "/openapi.json", "")
	storetest.Check(t, json.Unmarshal([]byte(text), &api))
	contract := query.ContractAddress(sample.ID(5))
	values := map[string]string{
		"key": contract, "within": "7d", "selling": sample.Asset(1).StringCanonical(), "buying": sample.Asset(2).StringCanonical(),
		"asset": "native", "address": owner.AccountId.Address(), "contract": contract,
	}
	for pattern := range r.routes() {
		if _, described := api.Paths[pattern]; !described && pattern[0] == '/' && !strings.HasPrefix(pattern, "/getledgerentry") {
			t.Errorf("%s is not described", pattern)
		}
	}
	for path, item := range api.Paths {
		form := ""
		for _, p := range item.Get.Parameters {
			if p.Required {
				form += p.Name + "=" + values[p.Name] + "&"
			}
		}
		for name, extra := range map[string]string{"200": "", "default": "mistyped=1"} {
			described, found := item.Get.Responses[name]
			if !found {
				continue
			}
			schema := described.Content["application/json"].Schema
			status, body := r.send(http.MethodGet, path+"?"+form+extra, "")
			var answer map[string]any
			resolved, err := schema.Resolve(nil)
			storetest.Check(t, errors.Join(err, json.Unmarshal([]byte(body), &answer)))
			if err := resolved.Validate(answer); err != nil || (status == http.StatusOK) != (name == "200") || strings.Contains(body, `"rows":[]`) {
				t.Errorf("%s gives %d %.300s: %v", path, status, body, err)
			}
			for field := range answer {
				if schema.Properties[field] == nil {
					t.Errorf("%s has the undescribed field %s", path, field)
				}
			}
		}
		if _, hasCSV := item.Get.Responses["200"].Content["text/csv"]; hasCSV {
			if status, body := r.send(http.MethodGet, path+"?"+form+"format=csv", ""); status != http.StatusOK || strings.Count(body, "\n") < 2 {
				t.Errorf("%s as CSV gives %d %.300s", path, status, body)
			}
		}
	}
}
