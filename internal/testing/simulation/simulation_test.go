package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

var seeds = flag.Int("seeds", 0, "how many seeds to run, in place of the usual number")

// A simulation is one seed's run. The subject is the store under test. The peer is a plain store that is always at the
// end of the chain: it follows the ledgers that the subject closes, and closes those that the subject follows.
type simulation struct {
	*testing.T
	*rand.Rand
	log []string

	subject, peer *store.Store
	disk          *disk
	archive       storetest.Archive

	// These vary by seed.
	memory        int64
	compresses    bool
	writesRecords bool
	heard         uint32 // the last ledger that a feed has given, or zero
	unpublished   uint32 // the first checkpoint that must be queued, or zero
	tinyCaches    bool

	chain []*ledger // by number

	// The model of the subject.
	at      uint32
	draft   *draft             // nil unless a ledger is open or sealed
	records map[uint32]records // by ledger
	indexes map[store.Index]bool
	past    past
	trust   confirmation
	readers []reader

	// flushed is a ledger that is known to be in Pebble's tables, and historySince the last at which there was no history.
	flushed, historySince uint32
}

// A reader is an open snapshot.
type reader struct {
	*store.Snapshot
	of *ledger
}

func TestSimulation(t *testing.T) {
	count, steps := 8, 200
	switch {
	case *seeds > 0:
		count = *seeds
	case vectors.All():
		count = 200
	case testing.Short():
		count = 2
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := &simulation{T: t, Rand: rand.New(rand.NewPCG(seed, 0))}
			defer s.finish(seed)
			s.start()
			for range steps {
				s.takeStep()
				s.compareStore(s.subject)
				for _, r := range s.readers {
					s.compareSnapshot(r.Snapshot, r.of)
				}
			}
		})
	}
}

func (s *simulation) start() {
	s.memory, s.compresses, s.writesRecords = pick(s, 16, 16, int64(64))<<20, s.oneIn(2), s.oneIn(2)
	// Protocol 23 is left out, because its eviction can archive an outdated value (CAP-76).
	network := store.Network{Passphrase: chaintest.Passphrase, Protocol: pick(s, 24, 25, uint32(27)), Entries: []xdr.LedgerEntry{
		sample.Archival(func(a *xdr.StateArchivalSettings) {
			a.MaxEntriesToArchive, a.MinPersistentTtl, a.MinTemporaryTtl = 4, 1, 1
		}),
	}}
	var err error
	s.peer, err = store.Genesis(s.Context(), storetest.Dir, network, storetest.Options(vfs.NewMem()))
	s.check(err)

	s.indexes = map[store.Index]bool{}
	for _, index := range allIndexes {
		if s.oneIn(2) {
			s.indexes[index], network.Indexes = true, append(network.Indexes, index)
		}
	}
	s.at, s.past, s.records = 1, past{keep: s.retention(), oldest: 1}, map[uint32]records{1: {}}
	s.chain = []*ledger{nil, {sequence: 1, state: state{}, closedAt: time.Unix(0, 0)}}
	s.disk = newDisk(vfs.NewCrashableMem())
	options := s.options()
	options.KeepHistory = new(s.past.keep)
	if s.trust = (confirmation{on: !s.oneIn(4), own: 1, heardFrom: 1}); s.trust.on {
		options.Validators = signers.Validators()
	}
	s.subject, err = store.Genesis(s.Context(), storetest.Dir, network, options)
	s.check(err)
	s.tinyCaches = s.oneIn(2)
	s.sizeCaches()
	s.note("memory %d MiB, protocol %d, indexes %v, history %v", s.memory>>20, network.Protocol, network.Indexes, s.past.keep)
}

func (s *simulation) finish(seed uint64) {
	if failure := recover(); failure != nil {
		s.Errorf("panic: %v\n%s", failure, debug.Stack())
	} else if !s.Failed() {
		s.check(s.subject.Close())
		s.check(s.peer.Close())
	}
	if s.Failed() {
		s.Logf("seed %d took these steps:\n%s", seed, strings.Join(s.log, "\n"))
	}
}

func (s *simulation) options() *store.Options { return &store.Options{FS: s.disk, Memory: s.memory} }

// sizeCaches leaves some seeds room for about ten entries, and a filter that is often wrong.
func (s *simulation) sizeCaches() {
	if s.tinyCaches {
		(*writer.Writer)(s.subject).Recent().Resize(2<<10, 64)
	}
}

// note adds a detail to the steps that a failure prints.
func (s *simulation) note(format string, args ...any) {
	s.log = append(s.log, "    "+fmt.Sprintf(format, args...))
}

func (s *simulation) check(err error) {
	s.Helper()
	storetest.Check(s.T, err)
}

func (s *simulation) oneIn(n int) bool { return s.IntN(n) == 0 }

func pick[T any](s *simulation, choices ...T) T { return choices[s.IntN(len(choices))] }
