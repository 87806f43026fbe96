package kv

import (
	"encoding/binary"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

func openWith(t *testing.T, memory int64) *DB {
	db, err := Open(Config{FS: vfs.NewMem(), Latch: disk.NewLatch(), Dir: "db", Scratch: "scratch", Memory: memory, Logger: slog.New(slog.DiscardHandler), Create: true})
	must(t, err)
	t.Cleanup(func() {
		db.Drain()
		must(t, db.Close())
	})
	return db
}

func numbered(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

// The table is written under a large budget, and its plain filter would be larger than a shard of this cache.
func TestNoFilterIsTooLargeToCache(t *testing.T) {
	t.Parallel()
	const keys = 900_000
	db := openWith(t, 8<<20)
	db.config.Memory = 2 << 30
	must(t, db.Replace(t.Context(), Load{Space: Live, Produce: func(add func(key, value []byte) error) (err error) {
		for n := 0; n < keys && err == nil; n++ {
			err = add(numbered(2*n), []byte{1})
		}
		return err
	}}))
	lookUp := func() (blocksRead int64) {
		before := db.Pebble.Metrics().BlockCache.Misses
		for n := range 100 {
			view := db.NewView()
			value, err := view.Get(nil, Live, numbered(n))
			if must(t, err); (value != nil) != (n%2 == 0) {
				t.Fatalf("key %d has the value %x", n, value)
			}
			view.Unref()
		}
		return db.Pebble.Metrics().BlockCache.Misses - before
	}
	lookUp()
	// Pebble reads a few blocks in the background, for its statistics.
	if read := lookUp(); read > 10 {
		t.Errorf("repeating 100 look-ups read %d blocks", read)
	}
}

func TestPausedCursorsPinNoMemtablesAndGoOn(t *testing.T) {
	t.Parallel()
	const readers, keys = 6, 3
	db := openWith(t, 16<<20)
	var cursors []*cursor
	wantNext := func(reader, n int) {
		key, value, err := cursors[reader].Next()
		if must(t, err); (key == nil) != (n == keys) || key != nil && (int(key[4]) != n || int(value[3]) != reader) {
			t.Fatalf("step %d of reader %d gave %x with %x", n, reader, key, value)
		}
	}
	for reader := range readers {
		for n := range keys {
			must(t, db.Pebble.Set(Live.Key(numbered(n)), numbered(reader), pebble.NoSync))
		}
		c := db.NewView().newCursor()
		c.start(Live.Key(nil), PrefixEnd(Live.Key(nil)))
		cursors = append(cursors, c)
		wantNext(reader, 0)
		must(t, db.Flush())
	}
	db.NewView()
	// Pebble keeps one for reuse, and the last flush may not have let go of its own yet.
	if pinned := db.Pebble.Metrics().MemTable.ZombieCount; pinned > 2 {
		t.Errorf("%d paused readers pin %d memtables", readers, pinned)
	}
	for reader := range readers {
		for n := 1; n <= keys; n++ {
			wantNext(reader, n)
		}
	}
}
