// Worker does one job for the benchmark in a process of its own, and prints what it found as JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/pprof"

	"github.com/ledgerstore/ledgerstore/bench/cost"
	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/store"
)

// A job has its settings, and exports its findings.
type job struct {
	ctx                        context.Context
	state                      workload.State
	ledgers, transactions      int
	memory                     int64
	in, out                    string
	history, prefetch, changes bool
	unconfirmed                bool
	groups                     string // the file in which follow lists the last ledger of each durable group

	Costs map[string]cost.Cost `json:"costs"`
	// Work is equal for two jobs that did the same work.
	Work string `json:"work,omitempty"`
	// Hash is the SHA-256 of a merge's output.
	Hash string `json:"hash,omitempty"`
	Note string `json:"note,omitempty"`
}

var jobs = map[string]func(*job) error{
	"make-archive": (*job).makeArchive,
	"make-buckets": (*job).makeBuckets,
	"make-traffic": (*job).makeTraffic,
	"make-bare":    (*job).makeBare,

	"merge":  (*job).merge,
	"import": (*job).importArchive,
	"export": (*job).exportJSON,
	"verify": (*job).verify,
	"settle": (*job).settle,

	"make-later-archive": (*job).makeLaterArchive,
	"jump":               (*job).jump,
	"import-later":       (*job).importLater,

	"follow":         (*job).followWaiting,
	"follow-durable": (*job).followDurably,

	"merge-limit":         (*job).mergeLimit,
	"merge-sdk":           (*job).mergeWithSDK,
	"import-sdk":          (*job).readArchive,
	"follow-bare":         (*job).followBare,
	"follow-bare-grouped": (*job).followBareInGroups,

	"transactions":      onStore((*job).payments),
	"transactions-bare": onBare((*job).payments),
	"extend":            onStore((*job).extensions),
	"extend-bare":       onBare((*job).extensions),
	"reads":             onStore((*job).reads),
	"reads-bare":        onBare((*job).reads),
	"reads-raw":         (*job).rawReads,
	"reads-raw-bare":    (*job).bareRawReads,

	"small-ledgers": (*job).smallLedgers,
	"deep-merge":    (*job).deepMerge,
	"everything":    (*job).everything,

	"make-past":    (*job).makePast,
	"past-reads":   (*job).pastReads,
	"history-disk": (*job).historyDisk,

	"hash-merged":  (*job).hashMerged,
	"count-xdr":    (*job).countXDR,
	"count-jsonl":  (*job).countJSON,
	"digest-store": (*job).digestStore,
	"digest-bare":  (*job).digestBare,
}

func main() {
	j := &job{ctx: context.Background(), Costs: map[string]cost.Cost{}}
	flag.Uint64Var(&j.state.Seed, "seed", 1, "the workload's seed")
	flag.IntVar(&j.state.Entries, "entries", 0, "entries in the state")
	flag.IntVar(&j.ledgers, "ledgers", 0, "ledgers of traffic")
	flag.IntVar(&j.transactions, "transactions", 0, "transactions in a ledger")
	flag.Int64Var(&j.memory, "memory", 512<<20, "the store's memory budget in bytes")
	flag.StringVar(&j.in, "in", "", "the input, which is only read")
	flag.StringVar(&j.out, "out", "", "the directory to work in")
	flag.StringVar(&j.groups, "groups", "", "a file for the groups in which ledgers became durable")
	flag.BoolVar(&j.history, "history", false, "keep all history")
	flag.BoolVar(&j.unconfirmed, "unconfirmed", false, "follow without validators")
	flag.BoolVar(&j.prefetch, "prefetch", false, "prefetch each ledger's keys")
	flag.BoolVar(&j.changes, "changes", false, "decode each transaction's changes")
	name, profile := flag.String("job", "", "the job"), flag.String("cpuprofile", "", "a file for a CPU profile")
	flag.Parse()
	if err := j.run(*name, *profile); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", *name, err)
		os.Exit(1)
	}
}

func (j *job) run(name, profile string) error {
	if jobs[name] == nil {
		return errors.New("there is no such job; use `go run ./bench`")
	}
	if profile != "" {
		file, err := os.Create(profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if err := j.timed("job", func() error { return jobs[name](j) }); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(j)
}

// timed adds what work costs to the named cost.
func (j *job) timed(name string, work func() error) error {
	spent, err := cost.Of(work)
	j.Costs[name] = j.Costs[name].Plus(spent)
	return err
}

// options also limits the heap as the ledgerstore command does.
func (j *job) options() *store.Options {
	debug.SetMemoryLimit(j.memory / 8 * 7)
	o := &store.Options{Memory: j.memory}
	if j.history {
		o.KeepHistory = &store.Retention{All: true}
	}
	return o
}

func withStore(dir string, o *store.Options, work func(*store.Store) error) error {
	s, err := store.Open(dir, o)
	if err != nil {
		return err
	}
	return errors.Join(work(s), s.Close())
}

func (j *job) withSnapshot(dir string, work func(*store.Snapshot) error) error {
	o := j.options()
	o.ReadOnly = true
	return withStore(dir, o, func(s *store.Store) error {
		snapshot, err := s.Snapshot()
		if err != nil {
			return err
		}
		defer snapshot.Close()
		return work(snapshot)
	})
}
