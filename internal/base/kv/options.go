package kv

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// pebbleFormat is pinned, so that a newer Pebble never changes a store's files by itself.
const pebbleFormat = pebble.FormatTableFormatV6

// retryPause slows Pebble's retries of failed background work, which otherwise spin.
const retryPause = 25 * time.Millisecond

// Tuning returns the options that decide Pebble's speed, for a store with that memory budget. The benchmark gives its
// baselines the same ones.
func Tuning(memory int64) *pebble.Options {
	o := &pebble.Options{
		FormatMajorVersion: pebbleFormat,
		MaxOpenFiles:       disk.TableFiles(),
		// Memtables are charged to the cache, so this is all of Pebble's share.
		CacheSize:    budget.Pebble.Of(memory),
		MemTableSize: uint64(budget.Memtable.Of(memory)),
		// Each flush touches the whole key range, so compacting several at once rewrites far less.
		L0CompactionThreshold: 8,
		// A stall would outlast a failed disk; a node is better served by slower reads than by a blocked commit.
		L0StopWritesThreshold: 1000,
		// About what one compaction out of level 0 brings, so that it seldom rewrites much more than it adds.
		LBaseMaxBytes: budget.Pebble.Of(memory) / 2,
	}
	for i := range o.Levels {
		o.TargetFileSizes[i] = tableSize
		o.Levels[i].FilterPolicy = boundedBloom{filterBits}
		o.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.SnappyCompression }
	}
	return o
}

func (db *DB) pebbleOptions() *pebble.Options {
	config := db.config
	o := Tuning(config.Memory)
	if !config.ReadOnly {
		o.CacheSize -= budget.Writing.Of(config.Memory)
	}
	o.FS = config.Latch.Silent(pebbleFS{config.FS, db})
	o.ErrorIfNotExists, o.ReadOnly, o.DisableConsistencyCheck = !config.Create, config.ReadOnly, config.Salvage
	o.Logger = pebbleLogger{config.Latch, config.Logger.With("from", "pebble")}
	o.EventListener = &pebble.EventListener{
		// The default ends the process. The reader gets the error anyway.
		DataCorruption: func(pebble.DataCorruptionInfo) {},
		FlushEnd:       func(pebble.FlushInfo) { db.flushes.Add(1) },
		BackgroundError: func(err error) {
			if errors.Is(err, pebble.ErrCancelledCompaction) {
				return
			}
			_ = config.Latch.Trip(db.classify(config.Dir, err))
			time.Sleep(retryPause)
		},
	}
	o.EnsureDefaults()
	return o
}

// A pebbleLogger passes Pebble's log on. What Pebble counts as information is routine, so it is logged as debugging.
type pebbleLogger struct {
	latch *disk.Latch
	log   *slog.Logger
}

func (l pebbleLogger) Infof(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

// Fatalf may return because the tripped latch keeps whatever Pebble does next off the disk and away from callers.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	_ = l.latch.Trip(fmt.Errorf(format, args...))
}
