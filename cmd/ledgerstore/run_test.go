//go:build unix

package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/store/service"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A runProcess is a running command that listens.
type runProcess struct {
	*process
	url string
}

func (o *operator) startRun(args ...string) runProcess {
	o.t.Helper()
	p := o.start(append([]string{"run", "--listen", "0"}, args...)...)
	p.await("an address", func() bool { return address.MatchString(listeningLine(p)) })
	return runProcess{p, address.FindString(listeningLine(p))}
}

func listeningLine(p *process) string {
	_, rest, _ := strings.Cut(p.stderr.String(), "listening")
	return rest
}

// ask posts a body, or gets the path if there is none.
func (s runProcess) ask(path, body string) (status int, answer string, err error) {
	var response *http.Response
	if body == "" {
		response, err = http.Get(s.url + path)
	} else {
		response, err = http.Post(s.url+path, "application/json", strings.NewReader(body))
	}
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// awaitPage waits until a path gives the status, with each of the phrases.
func (s runProcess) awaitPage(path string, status int, phrases ...string) (page string) {
	s.t.Helper()
	s.await(fmt.Sprint(path, " to give ", status, phrases), func() bool {
		var got int
		got, page, _ = s.ask(path, "")
		return got == status && !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(page, phrase) })
	})
	return page
}

func (s runProcess) awaitLedger(ledger uint32) {
	s.t.Helper()
	s.awaitPage("/healthz", http.StatusOK, `"ledger":`+decimal(ledger))
}

// metrics returns the value of each series, by its name and labels.
func (s runProcess) metrics() (map[string]float64, error) {
	_, page, err := s.ask("/metrics", "")
	values := map[string]float64{}
	for line := range strings.Lines(page) {
		if i := strings.LastIndexByte(line, ' '); line[0] != '#' && i > 0 {
			values[line[:i]], _ = strconv.ParseFloat(strings.TrimSpace(line[i:]), 64)
		}
	}
	return values, err
}

func (s runProcess) awaitMetric(name string, least float64) {
	s.t.Helper()
	s.await(fmt.Sprint(name, " to reach ", least), func() bool {
		values, _ := s.metrics()
		return values[name] >= least
	})
}

func (s runProcess) end() {
	s.t.Helper()
	s.stop(syscall.SIGTERM)
	s.wantExit(0)
}

const getLatestLedger = `{"jsonrpc":"2.0","id":1,"method":"getLatestLedger"}`

func streamFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "ledgers.xdr")
	storetest.Check(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestRunGoesFromNothingToServingAndAgainAfterAKill(t *testing.T) {
	t.Parallel()
	stream, metas := generatedNetwork(t)
	var stuck atomic.Bool
	stuck.Store(true)
	files := serveArchive(t, stream.Archive, func(_ http.ResponseWriter, r *http.Request, _ int) bool {
		if !isBucket(r) || !stuck.Load() {
			return false
		}
		<-r.Context().Done()
		return true
	})
	rpc := testenv.StartRPC(t, chaintest.Passphrase, metas(64, 70))
	o, line := newOperator(t), []string{"--archive", files.URL, "--ledger", "63", "--from", rpc.URL}

	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		s := o.startRun(line...)
		s.awaitPage("/readyz", http.StatusServiceUnavailable, `"reason":"importing"`)
		s.awaitPage("/healthz", http.StatusOK)
		s.awaitPage("/info", http.StatusServiceUnavailable, "no state yet")
		s.awaitPage("/metrics", http.StatusOK, `ledgerstore_import_done_bytes{step="fetching buckets"}`, "ledgerstore_ready 0")
		if s.stop(signal); signal == syscall.SIGTERM {
			s.wantExit(0)
		}
	}

	stuck.Store(false)
	s := o.startRun(line...)
	s.awaitLedger(70)
	s.awaitPage("/readyz", http.StatusServiceUnavailable, "the limit is 2m0s")
	s.awaitMetric("ledgerstore_source_tip", 70)
	if _, answer, _ := s.ask("/", getLatestLedger); !strings.Contains(answer, base64.StdEncoding.EncodeToString(metas(70, 70)[0])) {
		t.Errorf("getLatestLedger lacks the meta: %.300s", answer)
	}
	s.stop(syscall.SIGKILL)

	// With a store, it needs no archive, and serves while its source is down.
	files.Close()
	rpc.Down.Store(true)
	rpc.Append(t, metas(71, 75))
	s = o.startRun(append(line, "--max-lag", "1h")...)
	s.awaitLedger(70)
	s.awaitPage("/readyz", http.StatusServiceUnavailable, "the limit is 1h0m0s")
	s.awaitMetric("ledgerstore_source_errors_total", 1)
	rpc.Down.Store(false)
	s.awaitLedger(75)
	s.end()
	s.wantOutput("applied 5 ledgers")
	o.wantAt(stream.Archive, 75)

	o.start("run", "--network", "testnet", "--archive", stream.Archive, "--from", stream.File).wantExit(exitUsage, "is of the network")
}

func TestRunOutlastsItsSource(t *testing.T) {
	t.Parallel()
	stream, metas := generatedNetwork(t)
	good := metas(64, 66).Framed()
	file := func(rest ...byte) string { return streamFile(t, slices.Concat(good, rest)) }
	newer := bytes.Clone(metas(67, 67)[0])
	newer[3] = 9 // the version of the meta
	for _, c := range []struct {
		reason, from string
		ledger       uint32
	}{
		{"the source has ended", file(), 66},
		{"the source has failed", filepath.Join(t.TempDir(), "absent"), 63},
		{"the source has failed", file(metas(67, 67).Framed()[:100]...), 66},
		{"the source has moved past the store", testenv.StartRPC(t, chaintest.Passphrase, metas(200, 210)).URL, 63},
		{"the source is of another network", testenv.StartRPC(t, "another", metas(64, 66)).URL, 63},
		{"the source lacks the next ledger", file(metas(68, 69).Framed()...), 66},
		{"the source gave a ledger that cannot be read", file(chaintest.Metas{metas(67, 67)[0][:800]}.Framed()...), 66},
		{"this release cannot follow the next ledger", file(chaintest.Metas{newer}.Framed()...), 66},
	} {
		t.Run(c.reason, func(t *testing.T) {
			s := importing(t, stream).startRun("--from", c.from, "--max-lag", "none")
			s.awaitLog(c.reason)
			want := fmt.Sprintf(`{"healthy":true,"ready":false,"ledger":%d,"reason":"following has stopped: %s","followingStopped":%[2]q}`+"\n", c.ledger, c.reason)
			if c.reason == "the source has ended" {
				want = fmt.Sprintf(`{"healthy":true,"ready":true,"ledger":%d,"followingStopped":%q}`+"\n", c.ledger, c.reason)
			}
			if page := s.awaitPage("/healthz", http.StatusOK); page != want {
				s.fatalf("got %swant %s", page, want)
			}
			s.awaitMetric("ledgerstore_following_stopped", 1)
			s.awaitPage("/info", http.StatusOK, decimal(c.ledger))
			s.end()
		})
	}
	// Without --listen there is nothing to stay up for.
	importing(t, stream).start("run", "--from", file(metas(68, 69).Framed()...)).wantExit(exitFailed, "gap before ledger 68")
}

func TestOnlyALiveSourceHasADefaultMaxLag(t *testing.T) {
	file := streamFile(t, nil)
	for _, c := range []struct {
		from  string
		until uint32
		want  time.Duration
	}{
		{file, 0, 0}, {"file://" + file, 0, 0}, {"-", 5, 0},
		{"-", 0, defaultMaxLag}, {t.TempDir(), 0, defaultMaxLag}, {os.DevNull, 0, defaultMaxLag},
		{"http://127.0.0.1:1", 0, defaultMaxLag},
	} {
		_, o, err := newApp(nil, io.Discard, io.Discard).parseFollowing(followFlags{feed: service.Feed{Until: c.until}, origins: originFlags{locations: []string{c.from}, starts: []int{0}, header: &headerFlag{}}})
		if storetest.Check(t, err); o.Server.MaxLag != c.want {
			t.Errorf("--from %s has the limit %v", c.from, o.Server.MaxLag)
		}
	}
}

func TestRunHoldsAStoreToTheTrustedHash(t *testing.T) {
	t.Parallel()
	stream, _ := generatedNetwork(t)
	o, line := importing(t, stream), []string{"run", "--from", stream.File, "--until", "64", "--ledger", "63", "--trusted-hash"}
	o.start(append(line, strings.Repeat("ab", 32))...).wantExit(exitDamage, "not the trusted")
	for range 2 { // the second time, the store has left that ledger
		o.start(append(line, archivedHeader(t, stream.Archive, 63).Hash.HexString())...).wantExit(0)
	}
}

func TestAWrongLedgerEndsRun(t *testing.T) {
	t.Parallel()
	stream, metas := generatedNetwork(t)
	var wrong xdr.LedgerCloseMeta
	storetest.Check(t, wrong.UnmarshalBinary(metas(66, 66)[0]))
	wrong.V2.TxProcessing = wrong.V2.TxProcessing[:1]
	o := importing(t, stream)
	o.startRun("--from", streamFile(t, append(metas(64, 65), sample.XDR(wrong)).Framed())).wantExit(exitDamage, "ledger 66")
	o.wantAt(stream.Archive, 65)
}

func TestRunRepairsDamageOnceAnHour(t *testing.T) {
	t.Parallel()
	checkpoint := futurenetCheckpoint(t)
	fresh := importing(t, checkpoint)
	fresh.run("compact")
	damage := func(o *operator, pattern string) {
		largest, content := "", []byte(nil)
		for _, path := range o.files(pattern) {
			if data, _ := os.ReadFile(path); len(data) > len(content) {
				largest, content = path, data
			}
		}
		content[len(content)/2] ^= 1
		storetest.Check(t, os.WriteFile(largest, content, 0o600))
	}
	o := newOperator(t)
	o.restore(fresh)
	damage(o, "pebble/*.sst")
	s := o.startRun("--from", streamFile(t, nil), "--archive", checkpoint.Archive)
	s.awaitPage("/readyz", http.StatusOK)
	o.start("export", "--server", s.url, "--out", os.DevNull).wait(hangLimit)
	s.awaitMetric("ledgerstore_repairs_total", 1)
	for _, repairs := range []float64{2, 0} {
		s.awaitPage("/readyz", http.StatusOK)
		o.run("compact")
		damage(o, "buckets/bucket-*.xdr")
		o.start("verify").wantExit(exitDamage)
		s.awaitMetric("ledgerstore_repairs_total", repairs)
	}
	s.wantExit(exitDamage, "the disk may be failing")
}

func TestEachSourceGetsItsOwnHeaders(t *testing.T) {
	t.Parallel()
	stream, metas := generatedNetwork(t)
	var sources []string
	for i, key := range []string{"first", "second"} {
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Values("X-Key"); !slices.Equal(got, []string{key}) {
				t.Errorf("the %s source got the keys %q", key, got)
			}
			if r.URL.Path == "/" && r.Method == http.MethodGet {
				_, _ = w.Write(metas(64+3*uint32(i), 66+3*uint32(i)).Framed())
			} else {
				http.NotFound(w, r)
			}
		}))
		defer web.Close()
		sources = append(sources, web.URL)
	}
	o := importing(t, stream)
	o.start("follow", "--header", "X-Key: first", "--from", sources[0], "--from", sources[1]).wantExit(exitUsage, "after the --from")
	o.start("follow", "--from", sources[0], "--header", "X-Key: first", "--from", sources[1], "--header", "X-Key: second").wantExit(0).wantOutput("at ledger 69")
	o = importing(t, stream, "LEDGERSTORE_FROM="+strings.Join(sources, ","), "LEDGERSTORE_FROM_HEADER=X-Key: first", "LEDGERSTORE_FROM_HEADER_2=X-Key: second")
	o.start("follow").wantExit(0).wantOutput("at ledger 69")

	o.start("jump", "--archive", stream.Archive, "--ledger", "127").wantExit(0).wantOutput("jumped from ledger 69 to ledger 127")
	o.start("jump", "--archive", stream.Archive, "--ledger", "127").wantExit(exitFailed, "not later")
	o.wantAt(stream.Archive, 127)
}

func TestRunPublishesEachCheckpoint(t *testing.T) {
	t.Parallel()
	stream, metas := generatedNetwork(t)
	o, target := importing(t, stream), filepath.Join(t.TempDir(), "archive")
	s := o.startRun("--from", "-", "--publish-to", target)
	send := func(first, last uint32) {
		_, err := s.stdin.Write(metas(first, last).Framed())
		storetest.Check(t, err)
		s.awaitLedger(last)
	}
	wantPublished := func(checkpoint uint32) {
		replica := newOperator(t)
		replica.run("import", "--archive", target)
		replica.wantAt(stream.Archive, checkpoint)
	}
	s.awaitMetric("ledgerstore_published_checkpoint", 63)
	send(64, 130)
	s.awaitMetric("ledgerstore_published_checkpoint", 127)
	wantPublished(127)

	// While a file is in the archive's place, ledgers go on and checkpoints wait.
	storetest.Check(t, os.Rename(target, target+".aside"))
	storetest.Check(t, os.WriteFile(target, nil, 0o600))
	send(131, 330)
	s.awaitMetric("ledgerstore_publish_errors_total", 1)
	storetest.Check(t, os.Remove(target))
	s.awaitPage("/metrics", http.StatusOK, "ledgerstore_published_checkpoint 319\n", "ledgerstore_disk_free_bytes ", "ledgerstore_publish_skipped_total 0\n", "ledgerstore_publish_queued_checkpoints 0\n")
	s.awaitLog("checkpoint=191")
	wantPublished(319)
	s.end()

	// A run with an end waits for its last checkpoint, and fails if that does.
	o.run("run", "--from", stream.File, "--until", "383", "--publish-to", target)
	wantPublished(383)
	o.start("run", "--from", stream.File, "--until", "390", "--publish-to", stream.File).wantExit(exitFailed, "publishing checkpoint")
}

func TestATargetThatHangsDelaysNoLedger(t *testing.T) {
	t.Parallel()
	stream, _ := generatedNetwork(t)
	target := t.TempDir()
	state := filepath.Join(target, archive.NewestStatePath)
	storetest.Check(t, os.MkdirAll(filepath.Dir(state), 0o700))
	storetest.Check(t, syscall.Mkfifo(state, 0o600)) // reading it waits for a writer
	s := importing(t, stream).startRun("--from", stream.File, "--publish-to", target)
	s.awaitLedger(stream.Last)
	if log := s.stderr.String(); strings.Contains(log, "publish") {
		t.Errorf("the target did not hang:\n%s", log)
	}
	s.stop(syscall.SIGTERM)
}

func TestRunTakesItsFlagsFromTheEnvironment(t *testing.T) {
	t.Parallel()
	stream, _ := generatedNetwork(t)
	o := newOperator(t, "LEDGERSTORE_ARCHIVE="+stream.Archive, "LEDGERSTORE_LEDGER=63\r", "LEDGERSTORE_FROM="+stream.File,
		"LEDGERSTORE_UNTIL=70", "LEDGERSTORE_LOG_FORMAT=json", "LEDGERSTORE_LISTEN=", "LEDGERSTORE_UPSTREAM_HEADER=X-Unused: 1")
	done := o.start("run", "--until", "65").wantExit(0, `"msg":"fetching buckets"`)
	done.wantOutput(`"ledger":65`)
	failed := o.start("run", "--from", filepath.Join(t.TempDir(), "mistyped")).wantExit(exitFailed, `"level":"ERROR"`)
	for line := range strings.Lines(done.stderr.String() + done.stdout.String() + failed.stderr.String()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
	o.start("run").wantExit(0).wantOutput(`"ledger":70`)

	for variable, message := range map[string]string{
		"LEDGERSTORE_MEMORY=1":                      "$LEDGERSTORE_MEMORY: give a size",
		"LEDGERSTORE_MAX_LAG=30s":                   "--max-lag needs --listen",
		"LEDGERSTORE_LEDGERS_PER_BATCH=1":           "batches-per-partition",
		"LEDGERSTORE_PUBLISH_TO=http://127.0.0.1:1": "cannot write over HTTP",
		"LEDGERSTORE_LOG_FORMAT=xml":                "give text or json",
		"LEDGERSTORE_UNTIL=":                        "give --archive or --network",
	} {
		newOperator(t, variable).start("run", "--from", stream.File).wantExit(exitUsage, message)
	}
}

func TestAVariableMayHoldSeveralValues(t *testing.T) {
	t.Setenv("LEDGERSTORE_UPSTREAM_ORIGIN", "https://a.example, https://b.example")
	t.Setenv("LEDGERSTORE_HEADER", "Accept: a, b\r\nX-Key: c")
	run, _, err := newRoot().Find([]string{"run"})
	storetest.Check(t, err)
	for name, want := range map[string][]string{"upstream-origin": {"https://a.example", "https://b.example"}, "header": {"Accept: a, b", "X-Key: c"}} {
		flag := run.Flags().Lookup(name)
		storetest.Check(t, setFromEnvironment(flag, variableOf(run, name)))
		if got := flag.Value.(pflag.SliceValue).GetSlice(); !slices.Equal(got, want) {
			t.Errorf("--%s is %q", name, got)
		}
	}
}

func TestRunHasTheFlagsOfImportAndFollow(t *testing.T) {
	root := newRoot()
	run, _, _ := root.Find([]string{"run"})
	for _, name := range []string{"import", "follow"} {
		cmd, _, _ := root.Find([]string{name})
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if run.Flags().Lookup(flag.Name) == nil {
				t.Errorf("run lacks %s --%s", name, flag.Name)
			}
		})
	}
}
