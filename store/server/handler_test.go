package server

import (
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/promises"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// TestRoutesAndMetricsOnlyGrow asks a running server what it offers.
func TestRoutesAndMetricsOnlyGrow(t *testing.T) {
	r := newRig(t)
	var features []string
	post := func(path, body string) string {
		_, answer := r.send(http.MethodPost, path, body)
		return answer
	}
	for pattern := range r.routes() {
		if features = append(features, "route "+pattern); !strings.HasPrefix(pattern, "/") {
			continue
		}
		if _, names, own := strings.Cut(post(pattern, "unknown=1"), "it takes "); own {
			for _, name := range regexp.MustCompile(`\w+`).FindAllString(names, -1) {
				features = append(features, "route "+pattern+" takes "+name)
			}
			continue
		}
		// stellar-core's routes ignore what they do not know, so a parameter shows by changing the answer.
		for _, name := range []string{"key", "ledgerSeq"} {
			if post(pattern, name+"=x") != post(pattern, "") {
				features = append(features, "route "+pattern+" takes "+name)
			}
		}
	}
	for _, method := range []string{"getHealth", "getLatestLedger", "getLedgerEntries", "getNetwork", "getVersionInfo"} {
		if !strings.Contains(post("/", call(method, "{}")), "-32601") {
			features = append(features, "method "+method)
		}
	}
	for field := range reflect.TypeFor[query.Failure]().Fields() {
		features = append(features, "json of an error: "+field.Tag.Get("json"))
	}
	for field := range reflect.TypeFor[health]().Fields() {
		features = append(features, "json of health: "+strings.TrimSuffix(field.Tag.Get("json"), ",omitempty"))
	}
	r.monitor.metrics.ImportDone.WithLabelValues("loading").Set(0)
	r.monitor.metrics.ImportTotal.WithLabelValues("loading").Set(1)
	r.monitor.metrics.SourceTip.WithLabelValues().Set(1)
	r.monitor.metrics.Published.WithLabelValues().Set(63)
	_, page := r.send(http.MethodGet, "/metrics", "")
	for _, metric := range regexp.MustCompile(`(?m)^# TYPE (ledgerstore_\w+ \w+)\n\w+(\{.*\})?`).FindAllStringSubmatch(page, -1) {
		features = append(features, "metric "+metric[1])
		for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(metric[2], -1) {
			features = append(features, "metric "+metric[1]+" by "+label[1])
		}
	}
	promises.Check(t, "testdata/interface.txt", features)
}

func TestLedgersMayHaveGaps(t *testing.T) {
	r := newRig(t)
	r.stopWatching()
	r.node.IdleUntil(30)
	r.committed(30, 0)
	r.committed(30, 0)
	r.node.Write()
	r.committed(31, 0)
	r.want("/", call("getHealth", "null"), 200, `*"latestLedger":31,*"oldestLedger":30,*`)
	for ledger, status := range map[int]int{20: 200, 29: 410, 30: 200, 31: 200} {
		r.want("/info", fmt.Sprint("ledger=", ledger), status, "*")
	}
	r.Close()
	r.node.Write()
	if r.committed(32, 0); len(r.ledgers.held) != 3 {
		t.Errorf("%d ledgers were held", len(r.ledgers.held))
	}
}

func TestNoAnswerRepeatsASecretSeed(t *testing.T) {
	r, seed := newRig(t), strkey.MustEncode(strkey.VersionByteSeed, []byte("a made-up seed, for this test.  "))
	for path, bodies := range map[string][]string{
		"/": {
			call("SEED", "{}"), call("getLedgerEntries", `{"keys":["SEED"]}`), call("getLedgerEntries", `{"xdrFormat":"SEED"}`),
			`{"jsonrpc":"2.0","id":1,"method":"getHealth","SEED":1}`,
		},
		"/getledgerentry": {"key=SEED"}, "/get": {"key=SEED", "SEED"}, "/scan": {"account=SEED", "type=SEED", "cursor=SEED"},
	} {
		for _, body := range bodies {
			if _, answer := r.send(http.MethodPost, path, strings.ReplaceAll(body, "SEED", seed)); strings.Contains(answer, seed[10:30]) {
				t.Errorf("%s %s: %s", path, body, answer)
			}
		}
	}
}

func TestDamageIsLoggedOnceAndFailsHealth(t *testing.T) {
	entries := accounts(maxRPCKeys)
	node := chaintest.Crafted{Ledger: 127, Protocol: 19, Curr: map[int][]xdr.LedgerEntry{0: entries}}.Import(t)
	damageLargestTable(t, node.FS)
	node.Reopen()
	for path, body := range map[string]string{
		"/": entriesCall("", entries...), "/getledgerentry": keyForm(entries...), "/getledgerentryraw": keyForm(entries...), "/scan": "",
	} {
		var log strings.Builder
		r := &rig{t: t}
		r.Handler, r.url = startWith(t, node.Store, &Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		r.send(http.MethodPost, path, "key=AAAA") // a client's own fault is no damage
		r.want("/", call("getHealth", "{}"), 200, `*"healthy"*`)
		r.send(http.MethodPost, path, body)
		r.send(http.MethodPost, path, body)
		r.want("/", call("getHealth", "{}"), 200, refusal(-32603)+"damaged*")
		r.wantProbes(503, 503, `"reason":"the store is damaged"`)
		if strings.Count(log.String(), "level=ERROR") != 1 {
			t.Errorf("%s logged %q", path, &log)
		}
	}
}

func damageLargestTable(t *testing.T, disk vfs.FS) {
	dir := disk.PathJoin(storetest.Dir, "pebble")
	names, err := disk.List(dir)
	storetest.Check(t, err)
	var largest string
	var size int64
	for _, name := range names {
		if info, err := disk.Stat(disk.PathJoin(dir, name)); err == nil && strings.HasSuffix(name, ".sst") && info.Size() > size {
			largest, size = name, info.Size()
		}
	}
	file, err := disk.OpenReadWrite(disk.PathJoin(dir, largest), vfs.WriteCategoryUnspecified)
	storetest.Check(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte("damage"), 100)
	storetest.Check(t, err)
}
