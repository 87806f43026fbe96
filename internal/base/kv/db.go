// Package kv opens Pebble so that it never exits, panics on a failing disk or is used after closing.
package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// Config says how to open a DB.
type Config struct {
	FS       vfs.FS // without a latch; Open adds it
	Latch    *disk.Latch
	Dir      string
	Scratch  string // a directory for tables that are not ingested yet, which Open clears unless it is read-only
	Memory   int64  // the whole store's budget, of which Pebble takes a part
	Logger   *slog.Logger
	Create   bool
	ReadOnly bool
	Salvage  bool // open even if tables or markers are missing, or tables are cut
	SkipLogs bool // salvage only what had reached the tables
	// FirstSerial is below every serial number of a new database, so that it can take the place of an older one.
	FirstSerial uint64
}

// A DB is an open Pebble database. Every use of it, or of its views and batches, lies between Enter and Leave.
type DB struct {
	// Pebble is for making batches, which Commit applies. Errors from it go through Explain.
	Pebble *pebble.DB

	config  Config
	options *pebble.Options
	cache   *pebble.Cache
	users   sync.RWMutex // held for writing, for good, from Drain on
	drained sync.Once

	failedRead atomic.Pointer[readError] // the first
	scratches  atomic.Uint64
	flushes    atomic.Uint64 // of memtables

	recording sync.Mutex
	evidence  evidence

	mu    sync.Mutex
	views map[*View]struct{}
	// restedAt is the count of flushes at which the views last dropped their idle iterators.
	restedAt uint64
}

// ErrClosed is the error of any use after Drain.
var ErrClosed = fault.New(fault.ErrClosed, "the store is closed")

// Open opens the database. Files that Pebble cannot make sense of give ErrCorrupt, unless a read has failed.
func Open(config Config) (*DB, error) {
	db := &DB{config: config, views: map[*View]struct{}{}}
	db.options = db.pebbleOptions()
	db.cache = pebble.NewCache(db.options.CacheSize)
	defer db.cache.Unref() // Pebble takes a reference of its own
	db.options.Cache = db.cache
	var err error
	if db.Pebble, err = pebble.Open(config.Dir, db.options); err == nil {
		if err = db.prepare(); err != nil {
			_ = db.Pebble.Close()
		}
	}
	// Pebble does not pass every failed read on as it was.
	if failed := db.failedRead.Load(); err != nil && failed != nil {
		err = failed
	}
	if err != nil {
		return nil, cmp.Or(config.Latch.Err(), db.classify(config.Dir, err))
	}
	return db, nil
}

// Borrow returns a DB for reading and writing a Pebble database that someone else has opened, and will close.
// Errors call it name, and report a failure that the latch holds.
func Borrow(name string, db *pebble.DB, latch *disk.Latch) *DB {
	return &DB{Pebble: db, config: Config{Dir: name, Latch: latch}, views: map[*View]struct{}{}}
}

func (db *DB) prepare() error {
	if err := db.readEvidence(); err != nil || db.config.ReadOnly {
		return err
	}
	return cmp.Or(db.config.Latch.Reporting(db.config.FS).RemoveAll(db.config.Scratch), db.config.Latch.Err())
}

// Enter admits one user, who must then call Leave. It fails once the DB is closing or has failed. Calls may nest.
func (db *DB) Enter() error {
	if !db.users.TryRLock() {
		return ErrClosed
	}
	if err := db.config.Latch.Err(); err != nil {
		db.users.RUnlock()
		return err
	}
	return nil
}

// Leave undoes Enter.
func (db *DB) Leave() { db.users.RUnlock() }

// Drain refuses new users and waits for the present ones to leave. The caller then has the DB to itself.
func (db *DB) Drain() { db.drained.Do(db.users.Lock) }

// Close releases every view and closes Pebble. It follows Drain.
func (db *DB) Close() error {
	db.mu.Lock()
	views := db.views
	db.views = nil
	db.mu.Unlock()
	for view := range views {
		view.close()
	}
	err := db.Explain(db.Pebble.Close())
	if err == nil && db.scratches.Load() > 0 {
		err = db.config.Latch.Reporting(db.config.FS).RemoveAll(db.config.Scratch)
	}
	return err
}

// Explain gives the outcome of a Pebble call: the latched failure, which Pebble is not told of, or else err in its class.
func (db *DB) Explain(err error) error {
	if failure := db.config.Latch.Err(); failure != nil {
		return failure
	}
	if err != nil && (pebble.IsCorruptionError(err) || db.config.Salvage) {
		return db.classify(db.config.Dir, err)
	}
	return err
}

// classify counts whatever is not a failed read as damage to path: Pebble marks only some of it as such.
func (db *DB) classify(path string, err error) error {
	switch {
	case errors.Is(err, fault.ErrCorrupt):
		return err
	case errors.As(err, new(*readError)), db.failedRead.Load() != nil && !pebble.IsCorruptionError(err):
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return damaged(path, err)
}

func damaged(path string, err error) error {
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		path, err = info.Path, info.Details // the rest of its text says nothing
	}
	return fault.New(fault.ErrPebbleDamaged, "%s is damaged: %w", path, err)
}

// Damaged returns ErrCorrupt for content of the database that cannot be right.
func (db *DB) Damaged(format string, args ...any) error {
	return damaged(db.config.Dir, fmt.Errorf(format, args...))
}

// Commit applies a batch. With pebble.Sync it is durable on return, as is every earlier batch.
func (db *DB) Commit(batch *pebble.Batch, durability *pebble.WriteOptions) error {
	return db.Explain(batch.Commit(durability))
}

// Get returns a copy of the newest value of a key, or nil.
func (db *DB) Get(key []byte) ([]byte, error) {
	value, closer, err := db.Pebble.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, db.Explain(nil)
	}
	if err != nil {
		return nil, db.Explain(err)
	}
	value = append([]byte{}, value...)
	return value, db.Explain(closer.Close())
}

// SpareCache keeps most of the block cache empty until restore is called. A scan of everything would otherwise fill it
// with blocks that are read once, and that the garbage collector must then look through again and again.
func (db *DB) SpareCache() (restore func()) {
	const left = 16 << 20
	return db.cache.Reserve(int(max(db.cache.MaxSize()-left, 0)))
}

// DiskUsage estimates the bytes that the keys from start to end take in tables.
func (db *DB) DiskUsage(start, end []byte) (int64, error) {
	size, err := db.Pebble.EstimateDiskUsage(start, end)
	return int64(size), db.Explain(err)
}

// Flush writes the memtable to a table, so that the next Open has no log to replay.
func (db *DB) Flush() error {
	if err := db.Explain(nil); err != nil {
		return err
	}
	flushed, err := db.Pebble.AsyncFlush()
	if err == nil {
		// Pebble retries a failed flush for ever.
		select {
		case <-flushed:
		case <-db.config.Latch.Tripped():
		}
	}
	return db.Explain(err)
}

// Compact rewrites the whole database into its last level.
func (db *DB) Compact(ctx context.Context) error {
	if err := db.Flush(); err != nil {
		return err
	}
	err := db.Pebble.Compact(ctx, []byte{0x00}, []byte{0xff}, true)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return db.Explain(err)
}

// WaitForDeletions returns once the tables that nothing needs are gone from the disk. Pebble deletes them in the
// background, and offers only a count of those that wait.
func (db *DB) WaitForDeletions(ctx context.Context) error {
	for db.Pebble.Metrics().Table.ObsoleteCount > 0 {
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
