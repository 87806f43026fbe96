package store

import (
	"context"
	"sync"
)

// Progress is how far one step of long work has got, in bytes.
type Progress struct {
	// Step is a few words for people, such as "fetching buckets".
	Step string
	// Total is zero if it is unknown, and may grow.
	Done, Total int64
}

// A reporter passes progress on, one call at a time.
type reporter struct {
	mu     sync.Mutex
	report func(Progress)
}

func (r *reporter) send(p Progress) {
	if r.report != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.report(p)
	}
}

type reporterKey struct{}

// WithProgress returns a context whose calls report their progress to report, in place of [Options].Progress. That keeps
// apart the progress of calls that run at once. As there, report must return quickly and not call the store.
func WithProgress(ctx context.Context, report func(Progress)) context.Context {
	return context.WithValue(ctx, reporterKey{}, &reporter{report: report})
}

// A meter adds up one step's progress from any goroutine.
type meter struct {
	to  *reporter
	mu  sync.Mutex
	now Progress
}

func (s *site) startStep(ctx context.Context, step string, total int64) *meter {
	to, isOwn := ctx.Value(reporterKey{}).(*reporter)
	if !isOwn {
		to = s.reporter
	}
	m := &meter{to: to, now: Progress{Step: step, Total: total}}
	m.advance(0)
	return m
}

func (m *meter) advance(done int64) { m.add(done, 0) }

func (m *meter) add(done, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.Done += done
	m.now.Total += total
	m.to.send(m.now)
}
