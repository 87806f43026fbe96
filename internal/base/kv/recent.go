package kv

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// Recent reads the newest entries of both lists faster than a View does. It knows only the newest state, which includes
// writes that are not committed yet, so it is the writer's alone: a snapshot that used it would lose its isolation.
//
// Most keys that a ledger needs were written a moment ago, and those come from a cache. Most others are in no memtable,
// as a filter shows, and those are sought in the tables alone. It is safe for concurrent use.
type Recent struct {
	db *DB

	mu    sync.Mutex
	cache entryCache
	// notes counts the calls of Note. A read that overlaps one may be out of date, and is not cached.
	notes uint64
	// Between them, the filters have every key whose last write may not be in a table. older has none after olderSerial.
	newer, older keyFilter
	olderSerial  uint64
	flushes      uint64 // that Committed has looked at

	// tables are idle iterators over the tables, made since the last Committed, of which there have been commits.
	tables  []*probe
	commits uint64
}

// NewRecent returns an empty Recent for a database that has just been opened, and so has empty memtables.
// The sizes are in bytes.
func (db *DB) NewRecent(cacheSize, filterSize int64) *Recent {
	return &Recent{db: db, cache: newEntryCache(cacheSize), newer: newKeyFilter(filterSize / 2), older: newKeyFilter(filterSize / 2)}
}

// Resize empties the cache and gives it and the filters new sizes. Until two flushes have passed, every key may be in a
// memtable.
func (r *Recent) Resize(cacheSize, filterSize int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cache, r.newer, r.older = newEntryCache(cacheSize), newKeyFilter(filterSize/2), newKeyFilter(filterSize/2)
	for i := range r.newer {
		r.newer[i] = math.MaxUint64
	}
}

// Forget empties the cache, after a Bulk has changed entries behind its back and been flushed.
func (r *Recent) Forget() {
	r.Rest()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes++
	clear(r.cache.sets)
}

func hashKey(space Space, key []byte) uint64 { return maphash.Bytes(hashSeed, key) + uint64(space) }

// Get returns a copy of an entry, or nil, and keeps it for the next time. view must show the newest state.
func (r *Recent) Get(view *View, space Space, key []byte) ([]byte, error) {
	return r.read(view, space, key, true)
}

// GetOnce is Get for an entry that is unlikely to be read again before it is written.
func (r *Recent) GetOnce(view *View, space Space, key []byte) ([]byte, error) {
	return r.read(view, space, key, false)
}

// Prefetch brings an entry from the tables into the cache. It may run while ledgers commit. If it fails, so will the
// read that needs the entry.
func (r *Recent) Prefetch(space Space, key []byte) { _, _ = r.read(nil, space, key, true) }

func (r *Recent) read(view *View, space Space, key []byte, keep bool) (entry []byte, err error) {
	hash := hashKey(space, key)
	r.mu.Lock()
	if entry, found := r.cache.get(hash, space, key); found {
		defer r.mu.Unlock()
		if entry == nil || view == nil {
			return nil, nil
		}
		return append([]byte{}, entry...), nil
	}
	notes, inMemtable := r.notes, r.newer.has(hash) || r.older.has(hash)
	r.mu.Unlock()

	switch {
	case !inMemtable:
		entry, err = r.readTables(space, key)
	case view == nil:
		return nil, nil
	default:
		entry, err = view.Get(nil, space, key)
	}
	if keep && err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.notes == notes {
			r.cache.put(hash, space, key, entry)
		}
	}
	return entry, err
}

func (r *Recent) readTables(space Space, key []byte) (entry []byte, err error) {
	err = r.withTables(func(p *probe) error {
		if p.seekKey = append(append(p.seekKey[:0], byte(space)), key...); !p.iter.SeekPrefixGE(p.seekKey) {
			return p.iter.Error()
		}
		value, err := p.iter.ValueAndErr()
		entry = append([]byte{}, value...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return entry, nil
}

// withTables lends an iterator that sees every flush which Committed has seen, and no memtable.
func (r *Recent) withTables(use func(*probe) error) (err error) {
	r.mu.Lock()
	p, commits := new(probe), r.commits
	if last := len(r.tables) - 1; last >= 0 {
		p, r.tables = r.tables[last], r.tables[:last]
	}
	r.mu.Unlock()
	if p.iter == nil {
		if p.iter, err = r.db.Pebble.NewIter(&pebble.IterOptions{UseL6Filters: true, OnlyReadGuaranteedDurable: true}); err != nil {
			return r.db.Explain(err)
		}
	}
	err = r.db.Explain(use(p))
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && commits == r.commits {
		r.tables = append(r.tables, p)
	} else {
		_ = p.iter.Close() // it only repeats err
	}
	return err
}

// Note takes in the writes that have been added since Size returned from. They must be part of the next recorded batch.
func (r *Recent) Note(w *Writes, from int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes++
	for _, x := range w.list[w.countBefore(from):] {
		if space, key := Space(w.arena[x.key]), w.keyOf(x)[1:]; space == Live || space == Archived {
			hash := hashKey(space, key)
			r.newer.add(hash)
			r.cache.put(hash, space, key, w.valueOf(x))
		}
	}
}

// Committed is called when all that has been noted is in Pebble. It lets go of old tables, and once the older filter's
// keys have been flushed, it empties that filter for the next ones.
func (r *Recent) Committed() {
	flushes := r.db.flushes.Load()
	if r.Rest(); flushes == r.flushes {
		return
	}
	// The newest mark in the tables says how far they reach. If it cannot be read, the filters only stay fuller.
	var flushedSerial uint64
	if r.withTables(func(p *probe) error {
		if p.iter.SeekLT(PrefixEnd(Mark.Key(nil))) && len(p.iter.Key()) == 9 && Space(p.iter.Key()[0]) == Mark {
			flushedSerial = binary.BigEndian.Uint64(p.iter.Key()[1:])
		}
		return p.iter.Error()
	}) != nil {
		return
	}
	r.Rest() // a prefetch may have made an iterator just before that flush
	serial := r.db.Serial()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.flushes = flushes; flushedSerial >= r.olderSerial {
		clear(r.older)
		r.newer, r.older, r.olderSerial = r.older, r.newer, serial
	}
}

// Rest closes the iterators, which keep tables and memtables alive. It must come before the database closes.
func (r *Recent) Rest() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.tables {
		_ = p.iter.Close()
	}
	r.tables = r.tables[:0]
	r.commits++
}

// A keyFilter is a Bloom filter in which each key has three bits of one word.
type keyFilter []uint64

func newKeyFilter(size int64) keyFilter { return make(keyFilter, max(size/8, 1)) }

func (f keyFilter) place(hash uint64) (word *uint64, bits uint64) {
	return &f[(hash>>32)*uint64(len(f))>>32], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

func (f keyFilter) add(hash uint64) {
	word, bits := f.place(hash)
	*word |= bits
}

func (f keyFilter) has(hash uint64) bool {
	word, bits := f.place(hash)
	return *word&bits == bits
}
