package kv

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

func TestRecentGivesTheNewestValueWhilePrefetchesAndFlushesGoOn(t *testing.T) {
	const keys = 200
	keyOf := func(n int) []byte { return fmt.Append(nil, "key", n) }
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for seed, cacheSize := range []int64{1, 1 << 10, 1 << 20} {
		db, err := Open(Config{FS: vfs.NewMem(), Latch: disk.NewLatch(), Dir: "db", Scratch: "scratch", Memory: 16 << 20, Logger: slog.New(slog.DiscardHandler), Create: true})
		must(err)
		recent, random, model := db.NewRecent(cacheSize, 1<<10), rand.New(rand.NewPCG(uint64(seed), 0)), map[int][]byte{}
		var prefetching sync.WaitGroup
		for range 150 {
			prefetching.Go(func() {
				for n := range keys {
					recent.Prefetch(Live, keyOf(n))
				}
			})
			var writes Writes
			for range 5 {
				n := random.IntN(keys)
				if model[n] = bytes.Repeat([]byte{byte(random.Int())}, random.IntN(4)*50); len(model[n]) == 0 {
					writes.Delete(Live, keyOf(n))
				} else {
					writes.Set(Live, keyOf(n), model[n])
				}
			}
			recent.Note(&writes, 0)
			must(db.InBatch(&writes, db.Record))
			if recent.Committed(); random.IntN(5) == 0 {
				must(db.Flush())
			}
			view := db.NewView()
			for n := range keys {
				got, err := recent.Get(view, Live, keyOf(n))
				if must(err); !bytes.Equal(got, model[n]) {
					t.Fatalf("with a cache of %d bytes, key %d reads as %x, want %x", cacheSize, n, got, model[n])
				}
			}
			view.Unref()
		}
		prefetching.Wait()
		inFilters := 0
		for n := range model {
			if hash := hashKey(Live, keyOf(n)); recent.newer.has(hash) || recent.older.has(hash) {
				inFilters++
			}
		}
		if inFilters > len(model)*2/3 {
			t.Errorf("the filters still have %d of the %d keys, though most were flushed long ago", inFilters, len(model))
		}
		recent.Rest()
		must(db.Close())
	}
}
