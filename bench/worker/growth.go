package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/bench/cost"
	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/store"
)

// summarize keeps the median, the 99th percentile, the worst and the mean of close times.
func (j *job) summarize(name string, closes []time.Duration) {
	sorted := slices.Sorted(slices.Values(closes))
	var sum time.Duration
	for _, took := range closes {
		sum += took
	}
	n := len(sorted)
	for figure, took := range map[string]time.Duration{"median": sorted[n/2], "p99": sorted[(99*n-1)/100], "worst": sorted[n-1], "mean": sum / time.Duration(n)} {
		j.Costs[name+" "+figure] = cost.Cost{Wall: took}
	}
}

// smallLedgers compares the first and the last twentieth of a long run, and notes the disk use along it.
func (j *job) smallLedgers() error {
	return withStore(j.out, j.following(), func(s *store.Store) (err error) {
		var closes []time.Duration
		var disk []string
		part := max(1, j.ledgers/20)
		followErr := j.followInto(s, store.FollowOptions{Committed: func(_ uint32, took time.Duration) {
			if closes = append(closes, took); len(closes) == part || len(closes)%(5*part) == 0 {
				stats, statsErr := s.Stats()
				disk = append(disk, fmt.Sprintf("%d + %d MB after %d", stats.BucketBytes/1e6, stats.PebbleBytes/1e6, len(closes)))
				err = cmp.Or(err, statsErr)
			}
		}})
		if followErr != nil {
			return followErr
		}
		j.summarize("first", closes[:part])
		j.summarize("last", closes[len(closes)-part:])
		j.Note = "disk use, buckets + Pebble: " + strings.Join(disk, ", ")
		return err
	})
}

// everything builds every index, and then times each ledger's close.
func (j *job) everything() error {
	return withStore(j.out, j.following(), func(s *store.Store) error {
		for _, name := range index.Names() {
			if err := j.timed("indexes", func() error { return s.AddIndex(j.ctx, store.Index(name)) }); err != nil {
				return err
			}
		}
		var closes []time.Duration
		err := j.followInto(s, store.FollowOptions{Committed: func(_ uint32, took time.Duration) { closes = append(closes, took) }})
		if err == nil {
			j.summarize("close", closes)
		}
		return err
	})
}

// deepMerge times the ledgers that close while level 10's merge runs in a fresh import, the store "busy", and then the
// same ledgers in the store "quiet", whose merges have finished.
func (j *job) deepMerge() error {
	file, err := os.Open(filepath.Join(j.out, "archive", archive.NewestStatePath))
	if err != nil {
		return err
	}
	defer file.Close()
	state, err := archive.ReadState(file)
	if err != nil {
		return err
	}
	watch := &watchedFS{FS: vfs.Default, name: fmt.Sprintf("%x", state.Lists[0][10].Curr[:])}
	options := j.following()
	options.FS = watch
	var busy, quiet []time.Duration
	err = withStore(filepath.Join(j.out, "busy"), options, func(s *store.Store) error {
		return j.followInto(s, store.FollowOptions{Committed: func(ledger uint32, took time.Duration) {
			if watch.open.Load() > 0 && int(ledger) == workload.Checkpoint+1+len(busy) {
				busy = append(busy, took)
			}
		}})
	})
	if j.Note = fmt.Sprintf("level 10 was merging throughout the %d ledgers that are compared", len(busy)); err != nil || len(busy) == 0 {
		return err
	}
	err = withStore(filepath.Join(j.out, "quiet"), j.following(), func(s *store.Store) error {
		return j.followInto(s, store.FollowOptions{
			Until: uint32(workload.Checkpoint + len(busy)), Committed: func(_ uint32, took time.Duration) { quiet = append(quiet, took) },
		})
	})
	if err == nil {
		j.summarize("busy", busy)
		j.summarize("quiet", quiet)
	}
	return err
}

// A watchedFS counts the open readers of one bucket. Between two ledgers only a merge can be one.
type watchedFS struct {
	vfs.FS
	name string
	open atomic.Int32
}

func (w *watchedFS) Unwrap() vfs.FS { return w.FS }

func (w *watchedFS) Open(name string, o ...vfs.OpenOption) (vfs.File, error) {
	file, err := w.FS.Open(name, o...)
	if err != nil || !strings.Contains(name, w.name) {
		return file, err
	}
	w.open.Add(1)
	return watchedFile{file, w}, nil
}

type watchedFile struct {
	vfs.File
	fs *watchedFS
}

func (f watchedFile) Close() error {
	f.fs.open.Add(-1)
	return f.File.Close()
}
