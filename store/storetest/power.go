package storetest

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
)

// Cuts say where [CutPower] cuts the power. The zero value is at every write.
type Cuts struct {
	// Seed picks the sample, and for each cut how much of the unsynced data survives: none, about half or all.
	Seed uint64
	// Sample, unless zero, is the number of writes to try.
	Sample int
	// Only, unless empty, is the one write to try. A failure gives its name.
	Only string
}

// cutsPerRun bounds the copies of the disk that are in memory at once.
const cutsPerRun = 64

// CutPower tests that a node survives a power cut. node opens or creates its store on the machine, works up to a fixed
// last ledger, and closes the store. It is called many times, one call at a time, and must do the same work each time.
//
// The first run is undisturbed. Then, for each write to the disk, the lake or the archive, node is started again on what
// a power cut just before that write would leave. It must return nil and end with a sound store that has the first run's
// last hash and records. The lake, the archive and the disk outside [Dir] must have the first run's files too.
// The test stops at the first cut that fails, with the Cuts that replay it alone.
func CutPower(t testing.TB, cuts Cuts, node func(*Machine) error) {
	t.Helper()
	var writes []string
	want, err := run(t, node, blankMachine(), func(_ *Machine, write string) { writes = append(writes, write) })
	if err != nil {
		t.Fatalf("the node fails without a power cut: %v", err)
	}
	tried := 0
	for chosen := range slices.Chunk(cuts.choose(writes), cutsPerRun) {
		// The node does not notice these cuts. Each takes a copy of what would be left.
		left := map[string][]durableState{}
		again, err := run(t, node, blankMachine(), func(m *Machine, write string) {
			if slices.Contains(chosen, write) {
				luck := rand.New(rand.NewPCG(cuts.Seed, uint64(crc32.ChecksumIEEE([]byte(write)))))
				percent, copies := 50*luck.IntN(3), 1
				if percent == 50 && cuts.Only != "" {
					copies = cutsPerRun // no seed fixes which half Pebble's filesystem keeps, so a replay tries many
				}
				for range copies {
					left[write] = append(left[write], m.cut(percent, luck.Uint64()))
				}
			}
		})
		if err = cmp.Or(err, again.match(want)); err != nil {
			t.Fatalf("the node does something else when it runs again without a power cut: %v", err)
		}
		for _, write := range chosen {
			// Work in the background does not make quite the same writes in every run.
			tried += min(len(left[write]), 1)
			for _, after := range left[write] {
				restart(t, node, after, want, Cuts{Seed: cuts.Seed, Only: write})
			}
		}
	}
	if tried == 0 {
		t.Fatalf("%#v picks none of the node's %d writes", cuts, len(writes))
	}
	t.Logf("the node survived a power cut at %d of its %d writes", tried, len(writes))
}

// choose keeps the order of the writes, so the earliest failure is the one reported.
func (c Cuts) choose(writes []string) (chosen []string) {
	if c.Only != "" {
		return []string{c.Only}
	}
	ranks := rand.New(rand.NewPCG(c.Seed, 0)).Perm(len(writes))
	for i, write := range writes {
		if c.Sample <= 0 || ranks[i] < c.Sample {
			chosen = append(chosen, write)
		}
	}
	return chosen
}

func restart(t testing.TB, node func(*Machine) error, after durableState, want outcome, cut Cuts) {
	t.Helper()
	failure := "the node ended the test" // stands only if it calls t.Fatal
	defer func() {
		if t.Helper(); failure != "" {
			t.Fatalf("after a power cut at %q with seed %d: %s\nTo replay it alone, pass storetest.Cuts{Seed: %d, Only: %q}",
				cut.Only, cut.Seed, failure, cut.Seed, cut.Only)
		}
	}()
	got, err := run(t, node, after, func(*Machine, string) {})
	if failure, err = "", cmp.Or(err, got.match(want)); err != nil {
		failure = err.Error()
	}
}

// run starts the node on what is left, and returns how it ends. beforeWrite is not called after that.
func run(t testing.TB, node func(*Machine) error, left durableState, beforeWrite func(*Machine, string)) (_ outcome, err error) {
	t.Helper()
	m, stopTelling := left.boot(t, beforeWrite)
	defer stopTelling()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the node panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	if err := node(m); err != nil {
		return outcome{}, fmt.Errorf("the node failed: %w", err)
	}
	return m.outcome(t.Context())
}
