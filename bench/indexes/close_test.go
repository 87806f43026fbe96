package indexes

import (
	"runtime"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/bench/cost"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
)

// BenchmarkClose follows 20 ledgers of the public network, each committed by itself, and compares the CPU time with
// each index to that with none. Run it with -benchtime 1x.
func BenchmarkClose(b *testing.B) {
	graft := vectors.Graft(b)
	metas := chaintest.Metas(vectors.Records(b, graft.File))
	choices := map[string][]store.Index{"none": nil, "all": allIndexes}
	for _, name := range allIndexes {
		choices[string(name)] = []store.Index{name}
	}
	times := map[string][]float64{}
	for turn := range 7 {
		for name, indexes := range choices {
			s, err := store.Import(b.Context(), b.TempDir(), chaintest.Checkpoint(graft), nil)
			check(b, err)
			addIndexes(b, s, indexes...)
			compact(b, s)
			runtime.GC()
			took, err := cost.Of(func() error {
				_, err := s.Follow(b.Context(), metas, store.FollowOptions{Committed: func(uint32, time.Duration) {}})
				return err
			})
			check(b, err)
			if times[name] = append(times[name], took.CPU.Seconds()); turn == 0 && name == "all" {
				logSizes(b, s, compact(b, s))
			}
			check(b, s.Close())
		}
	}
	b.ReportMetric(median(times["none"])*1e3/float64(len(metas)), "none-ms/ledger")
	for name, samples := range times {
		b.ReportMetric(median(samples)/median(times["none"]), name+"/none")
	}
}
