package kv

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// A View is the database at one moment. It is counted by references and safe for concurrent use.
type View struct {
	db       *DB
	snapshot *pebble.Snapshot
	refs     atomic.Int32
	ahead    *Writes // nil unless the view is from NewViewWith

	mu      sync.Mutex
	idle    [probeUses][]*probe
	probes  map[*probe]struct{}
	cursors map[*cursor]struct{}
}

// A probe is an iterator that a view keeps for single reads.
type probe struct {
	iter    *pebble.Iterator
	seekKey []byte
}

// A probeUse is a kind of read for which a view keeps iterators.
type probeUse int

const (
	forGet probeUse = iota
	forCeiling
	probeUses
)

// NewView returns a view of the present state with one reference.
func (db *DB) NewView() *View {
	v := &View{db: db, snapshot: db.Pebble.NewSnapshot(), probes: map[*probe]struct{}{}, cursors: map[*cursor]struct{}{}}
	v.refs.Store(1)
	db.mu.Lock()
	defer db.mu.Unlock()
	if flushes := db.flushes.Load(); flushes != db.restedAt {
		db.restedAt = flushes
		for older := range db.views {
			older.dropIdle()
		}
	}
	db.views[v] = struct{}{}
	return v
}

// dropIdle closes the iterators that are not in use, each of which pins the memtables of the time when it was made.
func (v *View) dropIdle() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for use, idle := range v.idle {
		for _, c := range idle {
			delete(v.probes, c)
			_ = c.iter.Close()
		}
		v.idle[use] = nil
	}
	for c := range v.cursors {
		c.rest()
	}
}

// DB returns the database that the view reads.
func (v *View) DB() *DB { return v.db }

// Ref adds a reference, unless the last one is gone.
func (v *View) Ref() bool {
	for {
		refs := v.refs.Load()
		if refs == 0 || v.refs.CompareAndSwap(refs, refs+1) {
			return refs != 0
		}
	}
}

// Released reports whether the last reference is gone, which is for good.
func (v *View) Released() bool { return v.refs.Load() == 0 }

// Unref drops a reference. It needs no Enter: once the DB is closing, DB.Close releases the view.
func (v *View) Unref() {
	if v.refs.Add(-1) != 0 || !v.db.users.TryRLock() {
		return
	}
	defer v.db.users.RUnlock()
	v.db.mu.Lock()
	delete(v.db.views, v)
	v.db.mu.Unlock()
	v.close()
}

func (v *View) close() {
	// An iterator's Close only repeats an error that its reader has already seen.
	for c := range v.probes {
		_ = c.iter.Close()
	}
	for c := range v.cursors {
		c.release()
	}
	_ = v.snapshot.Close()
}

// Get appends the value of a key to dst, or returns nil if the key is absent.
//
// It seeks with a kept iterator: pebble.Get would build one each time, and skips the bloom filters of the last level,
// where imports land.
func (v *View) Get(dst []byte, space Space, key []byte) ([]byte, error) {
	c, err := v.keptProbe(forGet)
	if err != nil {
		return nil, err
	}
	c.seekKey = append(append(c.seekKey[:0], byte(space)), key...)
	if value, found, failure := v.seek(c); found {
		dst, err = append(dst, value...), failure
	} else {
		dst, err = nil, failure
	}
	if err := v.keep(c, forGet, err); err != nil {
		return nil, err
	}
	return dst, nil
}

// GetLive returns a copy of an entry of the live list, or nil.
func (v *View) GetLive(key []byte) ([]byte, error) { return v.Get(nil, Live, key) }

// keep takes a probe back for the next read, or closes it if its read has failed.
func (v *View) keep(c *probe, use probeUse, err error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err = v.db.Explain(err); err != nil {
		delete(v.probes, c)
		_ = c.iter.Close()
		return err
	}
	v.idle[use] = append(v.idle[use], c)
	return nil
}

func (v *View) seek(c *probe) (value []byte, found bool, err error) {
	if v.ahead != nil {
		if last, found := v.ahead.find(c.seekKey); found {
			return v.ahead.valueOf(last), !last.deletes, nil
		}
	}
	if !c.iter.SeekPrefixGE(c.seekKey) {
		return nil, false, c.iter.Error()
	}
	value, err = c.iter.ValueAndErr()
	return value, true, err
}

func (v *View) keptProbe(use probeUse) (*probe, error) {
	v.mu.Lock()
	if last := len(v.idle[use]) - 1; last >= 0 {
		c := v.idle[use][last]
		v.idle[use] = v.idle[use][:last]
		v.mu.Unlock()
		return c, nil
	}
	v.mu.Unlock()
	iter, err := v.snapshot.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return nil, v.db.Explain(err)
	}
	c := &probe{iter: iter}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.probes[c] = struct{}{}
	return c, nil
}

// Each calls visit with each key that starts with prefix, and its value. Both are valid only during the call.
func (v *View) Each(prefix []byte, visit func(key, value []byte) error) error {
	if v.ahead != nil {
		return v.ahead.eachOver(prefix, v.eachStored, visit)
	}
	return v.eachStored(prefix, visit)
}

func (v *View) eachStored(prefix []byte, visit func(key, value []byte) error) error {
	c := v.newCursor()
	defer c.Close()
	c.start(prefix, PrefixEnd(prefix))
	for {
		key, value, err := c.Next()
		if key == nil {
			return err
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
}

// Ceiling returns copies of the first key that is not below from and of its value, or nil unless that key starts with
// prefix. It passes over deleted keys without a bound, so it suits spaces that are deleted only by range.
//
// Like Get it seeks with a kept iterator, but with one of its own, so that each stays near the keys that it last read.
func (v *View) Ceiling(from, prefix []byte) (key, value []byte, err error) {
	c, err := v.keptProbe(forCeiling)
	if err != nil {
		return nil, nil, err
	}
	if !c.iter.SeekGE(from) {
		err = c.iter.Error()
	} else if found := c.iter.Key(); bytes.HasPrefix(found, prefix) {
		value, err = c.iter.ValueAndErr()
		both := append(append(make([]byte, 0, len(found)+len(value)), found...), value...)
		key, value = both[:len(found):len(found)], both[len(found):]
	}
	if err := v.keep(c, forCeiling, err); err != nil {
		return nil, nil, err
	}
	return key, value, nil
}
