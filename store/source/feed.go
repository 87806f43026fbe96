package source

import (
	"cmp"
	"context"
	"io"
	"sync"
)

// A feed is the read-ahead of one loop over a source: a queue of ledgers, bounded in bytes, between the goroutine that
// reads them and the loop.
type feed struct {
	ctx   context.Context
	limit int // the bytes that the queue may hold; a larger ledger waits until it is empty

	mu      sync.Mutex
	changed sync.Cond
	queue   [][]byte
	size    int      // the capacity of the queue's buffers
	spare   [][]byte // buffers that the loop has finished with
	ended   error    // io.EOF after a clean end
}

const maxSpare = 4

func newFeed(ctx context.Context, limit int) *feed {
	f := &feed{ctx: ctx, limit: limit}
	f.changed.L = &f.mu
	context.AfterFunc(ctx, func() { f.update(func() {}) })
	return f
}

func (f *feed) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.changed.Broadcast()
}

// put queues a copy of meta, once there is room. Its only error is the context's.
func (f *feed) put(meta []byte) error {
	var buffer []byte
	f.update(func() {
		for len(f.queue) > 0 && f.size+len(meta) > f.limit && f.ctx.Err() == nil {
			f.changed.Wait()
		}
		if last := len(f.spare) - 1; last >= 0 {
			buffer, f.spare[last], f.spare = f.spare[last], nil, f.spare[:last]
		}
	})
	if err := f.ctx.Err(); err != nil {
		return err
	}
	if cap(buffer) < len(meta) || cap(buffer) > 2*len(meta) {
		buffer = make([]byte, 0, len(meta)+len(meta)/8+wordSize) // room for the next to be a little larger
	}
	buffer = append(buffer[:0], meta...)
	f.update(func() { f.queue, f.size = append(f.queue, buffer), f.size+cap(buffer) })
	return nil
}

// take returns the next ledger, or after the last one the error that ended the feed. It never waits past the context.
func (f *feed) take() (meta []byte, err error) {
	f.update(func() {
		for len(f.queue) == 0 && f.ended == nil && f.ctx.Err() == nil {
			f.changed.Wait()
		}
		switch {
		case f.ctx.Err() != nil:
			err = f.ctx.Err()
		case len(f.queue) == 0:
			err = f.ended
		default:
			meta, f.queue[0], f.queue = f.queue[0], nil, f.queue[1:]
			f.size -= cap(meta)
		}
	})
	return meta, err
}

// recycle takes back what take returned.
func (f *feed) recycle(meta []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.spare) < maxSpare && cap(meta) <= f.limit/maxSpare {
		f.spare = append(f.spare, meta)
	}
}

// end says that no more ledgers will be put, because of err if there is one.
func (f *feed) end(err error) {
	f.update(func() { f.ended = cmp.Or(err, io.EOF) })
}
