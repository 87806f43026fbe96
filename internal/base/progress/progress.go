// Package progress is how all long work says how far it has got. The listener travels in the work's context, which
// keeps apart the reports of calls that run at once.
package progress

import (
	"context"
	"sync"
)

// A Report is a store.Progress, which describes the fields and converts to it.
type Report struct {
	Step        string
	Done, Total int64
	Unit        string
	Ledger      uint32
}

type listener struct {
	mu   sync.Mutex
	hear func(Report)
}

type listenerKey struct{}

// With returns a context whose work reports to hear, one call at a time.
func With(ctx context.Context, hear func(Report)) context.Context {
	return context.WithValue(ctx, listenerKey{}, &listener{hear: hear})
}

// Send reports to the context's listener, if it has one.
func Send(ctx context.Context, r Report) {
	if l, found := ctx.Value(listenerKey{}).(*listener); found {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hear(r)
	}
}

// A Meter adds up the bytes of one step, from any goroutine.
type Meter struct {
	ctx context.Context
	mu  sync.Mutex
	now Report
}

// Start reports that a step has begun. total is zero if it is unknown.
func Start(ctx context.Context, step string, total int64) *Meter {
	m := &Meter{ctx: ctx, now: Report{Step: step, Total: total}}
	m.Advance(0)
	return m
}

// Advance counts more bytes as done.
func (m *Meter) Advance(done int64) { m.update(func(r *Report) { r.Done += done }) }

// Write counts the bytes as done, for a meter that is given a copy of a stream.
func (m *Meter) Write(data []byte) (int, error) {
	m.Advance(int64(len(data)))
	return len(data), nil
}

// Expect adds to the total.
func (m *Meter) Expect(more int64) { m.update(func(r *Report) { r.Total += more }) }

// Reach moves on to an estimate of what is done, but never back or past the total.
func (m *Meter) Reach(done int64) {
	m.update(func(r *Report) { r.Done = max(r.Done, min(done, r.Total)) })
}

func (m *Meter) update(change func(*Report)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.now)
	Send(m.ctx, m.now)
}
