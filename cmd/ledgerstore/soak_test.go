//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// The pace of the soak, which leaves most of a core idle.
const (
	soakLedgerEvery = 200 * time.Millisecond
	soakQueryEvery  = 50 * time.Millisecond
	soakSampleEvery = 500 * time.Millisecond
	soakRest        = 2 * time.Second // between two chores
	soakCompacting  = 2 * time.Second // one compact of so small a store would overlap few ledgers
	soakKeys        = 20_000
	soakTxs         = 10
)

// A soak runs a primary, which publishes and is killed, and a replica, which starts from what the primary publishes.
// A restart would hide a leak, so the kills come in the first third, and one process must last the rest.
type soak struct {
	t          *testing.T
	length     time.Duration
	began      time.Time
	chain      *chaintest.Chain
	sources    [2]*testenv.RPC
	archive    string // of the generated network
	target     string // where the primary publishes
	validators string
	primary    soaked
	replica    soaked
	killings   *rand.Rand

	kills, outages, queries atomic.Int64
	// While the primary mends its one damaged file, it answers no queries.
	damaged, mending    atomic.Bool
	chores              map[string]int
	resting, compacting closeTimes
}

// A soaked is a store under the soak, and the process that holds it.
type soaked struct {
	*operator
	name    string
	current atomic.Pointer[life]
	served  uint32 // the newest ledger that a query has seen
	samples []usage
}

// A life is one process of a soaked store.
type life struct {
	runProcess
	killed atomic.Bool
}

// TestSoak is `make soak`.
func TestSoak(t *testing.T) {
	if os.Getenv("SOAK_TIME") == "" {
		t.Skip("`make soak` runs it")
	}
	length, err := time.ParseDuration(os.Getenv("SOAK_TIME"))
	if err != nil || length < time.Minute {
		t.Fatal("give SOAK_TIME a time of at least a minute, such as 1m or 30m")
	}
	s := &soak{t: t, length: length, target: t.TempDir(), killings: rand.New(rand.NewPCG(1, 1)), chores: map[string]int{}}
	s.primary.operator, s.primary.name = newOperator(t), "primary"
	s.replica.operator, s.replica.name = newOperator(t), "replica"
	s.chain = chaintest.Generate(t, chaintest.Plan{Start: chaintest.DeepStart, Ledgers: uint32(length / soakLedgerEvery), Keys: soakKeys, Transactions: soakTxs, Signed: true})
	s.archive = s.chain.Write(t).Archive
	for i := range s.sources {
		s.sources[i] = testenv.StartRPC(t, chaintest.Passphrase, s.chain.Metas[:1])
	}
	s.validators = streamFile(t, signers.Config(signers.Listed))
	s.began = time.Now()

	s.underLoad(func() {
		for turn := 0; time.Since(s.began) < length && !t.Failed(); turn++ {
			if s.keepRunning(); time.Since(s.began) > length/2 && !s.damaged.Swap(true) {
				s.damage()
			}
			[]func(){s.compact, s.verify, s.backup}[turn%3]()
			s.keepRunning()
			s.measure(&s.resting, func(l *life) {
				select {
				case <-l.ended:
				case <-time.After(soakRest):
				}
			})
		}
	})
	if !t.Failed() {
		s.finish()
		s.report()
	}
}

// underLoad runs the network, the queries and the sampling for the length of work.
func (s *soak) underLoad(work func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer cancel()
	eachStore := func(pause time.Duration, visit func(*soaked, *life) error) {
		load.Go(func() {
			for retry.Sleep(ctx, pause) == nil {
				for _, held := range []*soaked{&s.primary, &s.replica} {
					if l := held.current.Load(); l != nil {
						mending := s.mending.Load()
						if err := visit(held, l); err != nil && !l.killed.Load() && !mending && !s.mending.Load() {
							s.t.Errorf("the %s: %v\n%s", held.name, err, &l.stderr)
							return
						}
					}
				}
			}
		})
	}
	eachStore(soakQueryEvery, s.query)
	eachStore(soakSampleEvery, s.sample)
	load.Go(func() { s.closeLedgers(ctx) })
	load.Go(func() { s.flap(ctx) })
	work()
}

// closeLedgers gives the sources each ledger at its time, or all the rest once ctx ends. They never serve the last few
// ledgers before one checkpoint, so the primary must jump to it, and the replica to the primary's copy.
func (s *soak) closeLedgers(ctx context.Context) {
	for i := 1; i < len(s.chain.Metas); i++ {
		_ = retry.Sleep(ctx, time.Until(s.began.Add(time.Duration(i)*soakLedgerEvery)))
		for _, source := range s.sources {
			if i == s.gapEnd() {
				source.Replace(s.t, s.chain.Metas[i:i+1])
			} else if i > s.gapEnd() || i < s.gapEnd()-5 {
				source.Append(s.t, s.chain.Metas[i:i+1])
			}
		}
	}
}

// gapEnd is the number of ledgers up to the checkpoint at the end of the gap.
func (s *soak) gapEnd() int {
	return (len(s.chain.Metas)/3/archive.CheckpointSize + 1) * archive.CheckpointSize
}

// damage flips a bit in the deepest bucket that the primary imported, and waits until it has mended that.
func (s *soak) damage() {
	state, err := archive.Fetch(s.t.Context(), chaintest.FS{Files: os.DirFS(s.archive)}, archive.StatePath(s.chain.Start), archive.ReadState)
	storetest.Check(s.t, err)
	path := s.primary.files(fmt.Sprintf("buckets/bucket-%x.*", state.Lists[0][10].Curr[:]))[0]
	content, err := os.ReadFile(path)
	storetest.Check(s.t, err)
	content[len(content)/2] ^= 1
	s.mending.Store(true)
	defer s.mending.Store(false)
	storetest.Check(s.t, os.WriteFile(path, content, 0o600))
	s.primary.start("verify").wait(hangLimit) // unless a ledger has met the damage first
	l := s.primary.current.Load()
	l.awaitMetric("ledgerstore_repairs_total", 1)
	l.awaitPage("/readyz", http.StatusOK)
}

func (s *soak) flap(ctx context.Context) {
	random := rand.New(rand.NewPCG(1, 2))
	for retry.Sleep(ctx, between(random, 5*time.Second, 20*time.Second)) == nil {
		s.outages.Add(1)
		source := s.sources[random.IntN(3)/2]
		source.Down.Store(true)
		_ = retry.Sleep(ctx, between(random, time.Second/2, 12*time.Second))
		source.Down.Store(false)
	}
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

// keepRunning starts the primary if it is down, always with the same line, and the replica once it has an archive.
func (s *soak) keepRunning() {
	for l := s.primary.current.Load(); l == nil || l.killed.Load(); l = s.primary.current.Load() {
		if l != nil {
			l.wantExit(-1)
		}
		s.start(&s.primary, time.Since(s.began) < s.length/3, "--archive", s.archive, "--ledger", decimal(s.chain.Start), "--publish-to", s.target)
	}
	if _, err := os.Stat(filepath.Join(s.target, archive.StatePath(s.chain.Start+archive.CheckpointSize))); err == nil && s.replica.current.Load() == nil {
		s.start(&s.replica, false, "--archive", s.target)
	}
}

// start returns once the process is ready, or has been killed on its way there.
func (s *soak) start(held *soaked, doomed bool, args ...string) {
	l := &life{runProcess: held.startRun(append(args, "--from", s.sources[0].URL, "--from", s.sources[1].URL, "--validators", s.validators, "--max-lag", "none", "--memory", "64MiB")...)}
	if doomed {
		lifetime := between(s.killings, 0, min(s.length/10, 15*time.Second))
		if s.killings.IntN(4) == 0 {
			lifetime /= 50 // while it imports, opens or catches up
		}
		time.AfterFunc(lifetime, func() {
			l.killed.Store(true)
			s.kills.Add(1)
			_ = l.cmd.Process.Kill() // keepRunning checks how it ended
		})
	}
	l.await("readiness", func() bool {
		status, _, _ := l.ask("/readyz", "")
		return status == http.StatusOK || l.killed.Load()
	})
	held.current.Store(l)
}

// chore runs a command on the primary's store, and reports whether it succeeded. Only a kill excuses a failure.
func (s *soak) chore(args ...string) bool {
	l, p := s.primary.current.Load(), s.primary.start(args...)
	status := p.wait(hangLimit)
	if status != 0 && (status != exitFailed || !l.killed.Load()) {
		p.fatalf("exit status %d, beside a primary that logged:\n%s", status, &l.stderr)
	}
	if status == 0 {
		s.chores[args[0]]++
	}
	return status == 0
}

func (s *soak) compact() {
	s.measure(&s.compacting, func(l *life) {
		for began := time.Now(); time.Since(began) < soakCompacting && !l.killed.Load(); {
			s.chore("compact", "--compress")
		}
	})
}

func (s *soak) verify() { s.chore("verify") }

func (s *soak) backup() {
	copied := &operator{t: s.t, dir: s.primary.dir + "-backup", env: s.primary.env}
	if s.chore("backup", "--to", copied.dir) {
		info := copied.info()
		storetest.Check(s.t, checkInfo(info, s.chain.Header(info.Ledger)))
	}
	storetest.Check(s.t, os.RemoveAll(copied.dir))
}

// query checks that the last ledger is the network's and never goes back, even over a kill, and reads some entries.
func (s *soak) query(held *soaked, l *life) error {
	var latest struct {
		Result struct {
			ID       string
			Sequence uint32
		}
	}
	_, answer, err := l.ask("/", getLatestLedger)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(answer), &latest); err != nil || latest.Result.ID == "" {
		return fmt.Errorf("getLatestLedger gave %.300s", answer)
	}
	if got := latest.Result; got.Sequence < held.served || got.ID != s.chain.Header(got.Sequence).Hash.HexString() {
		s.t.Errorf("after ledger %d, the %s serves %+v", held.served, held.name, got)
	}
	held.served = latest.Result.Sequence

	types := []string{"account", "trustline", "offer", "contract_data", "ttl"}
	status, page, err := l.ask("/scan?limit=20&type="+types[int(s.queries.Add(2)/2)%len(types)], "")
	if err == nil && (status != http.StatusOK || !strings.Contains(page, `"cursor"`)) { // a busy server cuts a page short
		err = fmt.Errorf("/scan gave %d %.300s", status, page)
	}
	return err
}

// finish checks that both stores end on the network's hashes, and that the last checkpoint is published.
func (s *soak) finish() {
	if s.replica.current.Load() == nil {
		s.t.Fatal("the replica never had a checkpoint to start from")
	}
	checkpoint := archive.Checkpoint(s.chain.Last-3) - archive.CheckpointSize // the last that is confirmed
	s.primary.current.Load().awaitMetric("ledgerstore_published_checkpoint", float64(checkpoint))
	for _, held := range []*soaked{&s.primary, &s.replica} {
		l := held.current.Load()
		l.awaitLedger(s.chain.Last)
		l.awaitLog("jumped over")
		l.end()
		held.wantAt(s.archive, s.chain.Last)
	}
	late := newOperator(s.t)
	late.run("import", "--archive", s.target)
	late.wantAt(s.archive, checkpoint)
	if s.kills.Load() == 0 || s.outages.Load() == 0 || len(s.chores) < 3 || s.compacting.count == 0 {
		s.t.Error("the soak lacked a kill, an outage, one of the commands, or a ledger that closed during a compact")
	}
}
