package kv

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

func openInMemory(t *testing.T) *DB {
	db, err := Open(Config{
		FS: vfs.NewMem(), Latch: disk.NewLatch(), Dir: "/pebble", Scratch: "/scratch", Memory: 16 << 20, Create: true,
		Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAViewWithWritesAgreesWithAMap(t *testing.T) {
	db, rng := openInMemory(t), rand.New(rand.NewPCG(1, 4))
	var writes Writes
	model, view := map[string]string{}, db.NewViewWith(&writes)
	for step := range 2000 {
		key, value := fmt.Sprint("a long prefix ", rng.IntN(40)), fmt.Sprint(step)
		switch size := writes.Size(); rng.IntN(20) {
		case 0:
			must(t, db.InBatch(&writes, db.Record))
			view = db.NewViewWith(&writes)
		case 1:
			writes.Set(Live, []byte(key), []byte("undone"))
			_, err := view.Get(nil, Live, []byte(key))
			must(t, err)
			writes.Truncate(size)
		case 2, 3, 4, 5, 6:
			writes.Delete(Live, []byte(key))
			delete(model, key)
		default:
			writes.Set(Live, []byte(key), []byte(value))
			model[key] = value
		}
		got, err := view.Get(nil, Live, []byte(key))
		must(t, err)
		var keys []string
		must(t, view.Each(Live.Key(nil), func(key, value []byte) error {
			if keys = append(keys, string(key[1:])); model[string(key[1:])] != string(value) {
				return fmt.Errorf("step %d: %s is %s", step, key, value)
			}
			return nil
		}))
		if string(got) != model[key] || !slices.Equal(keys, slices.Sorted(maps.Keys(model))) {
			t.Fatalf("step %d: %s is %q among %q, want %v", step, key, got, keys, model)
		}
	}
}

func TestAnOldViewKeepsNoMemtableAlive(t *testing.T) {
	db := openInMemory(t)
	var writes Writes
	for range 8 {
		writes.Set(Live, []byte("key"), make([]byte, 1000))
		must(t, db.InBatch(&writes, db.Record))
		_, err := db.NewView().Get(nil, Live, []byte("key"))
		must(t, err)
		must(t, db.Flush())
	}
	db.NewView()
	// Pebble keeps one to use again.
	if pinned := db.Pebble.Metrics().MemTable.ZombieCount; pinned > 2 {
		t.Errorf("%d flushed memtables are still in memory", pinned)
	}
}
