package indexes

import (
	"slices"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

var (
	check      = storetest.Check
	allIndexes = []store.Index{
		store.IndexOffers, store.IndexAssets, store.IndexSigners, store.IndexSponsors, store.IndexClaimants, store.IndexExpiry, store.IndexBalances, store.IndexCode,
	}
)

// microseconds runs the jobs in turns and returns the median time of each. Medians leave out the turns that the
// system interrupted.
func microseconds(turns, callsPerTurn int, jobs ...func()) (medians []float64) {
	times := make([][]float64, len(jobs))
	for range turns {
		for i, job := range jobs {
			began := time.Now()
			for range callsPerTurn {
				job()
			}
			times[i] = append(times[i], time.Since(began).Seconds()*1e6/float64(callsPerTurn))
		}
	}
	for _, samples := range times {
		medians = append(medians, median(samples))
	}
	return medians
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

func snapshotOf(b *testing.B, s *store.Store) *store.Snapshot {
	snapshot, err := s.Snapshot()
	check(b, err)
	b.Cleanup(snapshot.Close)
	return snapshot
}

func addIndexes(b *testing.B, s *store.Store, names ...store.Index) {
	for _, name := range names {
		check(b, s.AddIndex(b.Context(), name))
	}
}

func compact(b *testing.B, s *store.Store) store.Stats {
	stats, err := s.Compact(b.Context(), store.CompactOptions{})
	check(b, err)
	return stats.After
}

// logSizes logs each index's share of a compacted store.
func logSizes(b *testing.B, s *store.Store, stats store.Stats) {
	indexes, err := s.Indexes()
	check(b, err)
	entries := stats.PebbleBytes
	for _, index := range indexes {
		entries -= index.Bytes
	}
	b.Logf("without indexes: %d bytes in Pebble and %d in buckets; indexes: %v", entries, stats.BucketBytes, indexes)
}
