package kv

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// A cursor walks a range of a View, to which its user holds a reference.
//
// An iterator pins memtables, which Pebble charges to its cache. So a cursor lends only copies, gives up its iterator
// after each flush, and makes another at its next step. A reader that pauses then holds no memory.
type cursor struct {
	view       *View
	from, end  []byte // what is left of the range
	key, value []byte

	mu      sync.Mutex
	iter    *pebble.Iterator // nil while the cursor rests
	started bool             // whether iter is at key
	steps   int              // of the iterators that are closed
	stale   atomic.Bool      // whether a flush came during a step
}

func (v *View) newCursor() *cursor {
	c := &cursor{view: v, value: []byte{}}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cursors[c] = struct{}{}
	return c
}

// start moves the cursor to before the range [from, end).
func (c *cursor) start(from, end []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.from, c.end, c.started = append(c.from[:0], from...), append(c.end[:0], end...), false
	if c.iter != nil {
		c.iter.SetBounds(from, end)
	}
}

// Next returns the next key and value, valid until the next call. The key is nil at the end or after an error.
func (c *cursor) Next() (key, value []byte, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, err := c.step()
	if c.stale.Load() {
		c.release()
	}
	if !found || err != nil {
		return nil, nil, c.view.db.Explain(err)
	}
	return c.key, c.value, nil
}

func (c *cursor) step() (found bool, err error) {
	if c.iter == nil {
		if c.iter, err = c.view.snapshot.NewIter(&pebble.IterOptions{LowerBound: c.from, UpperBound: c.end}); err != nil {
			return false, err
		}
	}
	if c.started {
		found = c.iter.Next()
	} else {
		found, c.started = c.iter.First(), true
	}
	if !found {
		return false, c.iter.Error()
	}
	value, err := c.iter.ValueAndErr()
	c.from, c.value = JustAfter(c.from, c.iter.Key()), append(c.value[:0], value...)
	c.key = c.from[: len(c.from)-1 : len(c.from)-1]
	return true, err
}

// rest releases the iterator, at once or at the end of the step that is under way.
func (c *cursor) rest() {
	if c.stale.Store(true); c.mu.TryLock() {
		defer c.mu.Unlock()
		c.release()
	}
}

func (c *cursor) release() {
	if c.stale.Store(false); c.iter != nil {
		c.steps = c.stepsSoFar()
		_ = c.iter.Close()
		c.iter, c.started = nil, false
	}
}

func (c *cursor) stepsSoFar() int {
	if c.iter == nil {
		return c.steps
	}
	return c.steps + c.iter.Stats().ForwardStepCount[pebble.InternalIterCall]
}

// Close releases the cursor. Like Unref, it needs no Enter.
func (c *cursor) Close() {
	v := c.view
	if !v.db.users.TryRLock() {
		return
	}
	defer v.db.users.RUnlock()
	v.mu.Lock()
	delete(v.cursors, c)
	v.mu.Unlock()
	c.release()
}
