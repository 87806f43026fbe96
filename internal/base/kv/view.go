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
	idle    [cursorUses][]*Cursor
	cursors map[*Cursor]struct{}
}

// A cursorUse is a kind of read for which a view keeps iterators.
type cursorUse int

const (
	forGet cursorUse = iota
	forCeiling
	cursorUses
)

// NewView returns a view of the present state with one reference.
func (db *DB) NewView() *View {
	v := &View{db: db, snapshot: db.Pebble.NewSnapshot(), cursors: map[*Cursor]struct{}{}}
	v.refs.Store(1)
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.flushed.Swap(false) {
		for older := range db.views {
			older.dropIdle()
		}
	}
	db.views[v] = struct{}{}
	return v
}

// dropIdle closes the kept iterators, each of which pins the memtables of the time when it was made.
func (v *View) dropIdle() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for use, idle := range v.idle {
		for _, c := range idle {
			delete(v.cursors, c)
			_ = c.iter.Close()
		}
		v.idle[use] = nil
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
	for c := range v.cursors {
		_ = c.iter.Close()
	}
	_ = v.snapshot.Close()
}

// Get appends the value of a key to dst, or returns nil if the key is absent.
//
// It seeks with a kept iterator: pebble.Get would build one each time, and skips the bloom filters of the last level,
// where imports land.
func (v *View) Get(dst []byte, space Space, key []byte) ([]byte, error) {
	c, err := v.keptCursor(forGet)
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

// keep takes a cursor back for the next read, or closes it if its read has failed.
func (v *View) keep(c *Cursor, use cursorUse, err error) error {
	if err = v.db.Explain(err); err != nil {
		c.Close()
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.idle[use] = append(v.idle[use], c)
	return nil
}

func (v *View) seek(c *Cursor) (value []byte, found bool, err error) {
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

func (v *View) keptCursor(use cursorUse) (*Cursor, error) {
	v.mu.Lock()
	if last := len(v.idle[use]) - 1; last >= 0 {
		c := v.idle[use][last]
		v.idle[use] = v.idle[use][:last]
		v.mu.Unlock()
		return c, nil
	}
	v.mu.Unlock()
	return v.newCursor(&pebble.IterOptions{UseL6Filters: true})
}

// Scan returns a cursor over the keys that start with prefix, from the first that is not below from, if that is given.
func (v *View) Scan(prefix, from []byte) (*Cursor, error) {
	lower, upper := prefix, PrefixEnd(prefix)
	if bytes.Compare(from, upper) >= 0 {
		lower = upper
	} else if bytes.Compare(from, lower) > 0 {
		lower = from
	}
	return v.newCursor(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
}

// Each calls visit with each key that starts with prefix, and its value. Both are valid only during the call.
func (v *View) Each(prefix []byte, visit func(key, value []byte) error) error {
	if v.ahead != nil {
		return v.ahead.eachOver(prefix, v.eachStored, visit)
	}
	return v.eachStored(prefix, visit)
}

func (v *View) eachStored(prefix []byte, visit func(key, value []byte) error) error {
	c, err := v.Scan(prefix, nil)
	if err != nil {
		return err
	}
	defer c.Close()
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

func (v *View) newCursor(o *pebble.IterOptions) (*Cursor, error) {
	iter, err := v.snapshot.NewIter(o)
	if err != nil {
		return nil, v.db.Explain(err)
	}
	c := &Cursor{view: v, iter: iter}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cursors[c] = struct{}{}
	return c, nil
}

// A Cursor walks a range of a View, to which its user holds a reference.
type Cursor struct {
	view    *View
	iter    *pebble.Iterator
	started bool
	seekKey []byte
}

// Next returns the next key and value, valid until the next call. The key is nil at the end or after an error.
func (c *Cursor) Next() (key, value []byte, err error) {
	var found bool
	if c.started {
		found = c.iter.Next()
	} else {
		found, c.started = c.iter.First(), true
	}
	if !found {
		return nil, nil, c.view.db.Explain(c.iter.Error())
	}
	if value, err = c.iter.ValueAndErr(); err != nil {
		return nil, nil, c.view.db.Explain(err)
	}
	return c.iter.Key(), value, nil
}

// Close releases the cursor. Like Unref, it needs no Enter.
func (c *Cursor) Close() {
	v := c.view
	if !v.db.users.TryRLock() {
		return
	}
	defer v.db.users.RUnlock()
	v.mu.Lock()
	delete(v.cursors, c)
	v.mu.Unlock()
	_ = c.iter.Close()
}
