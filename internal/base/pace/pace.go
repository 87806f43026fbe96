// Package pace makes large merges leave half of the cores to a closing ledger.
//
// Go has no priorities, and each merge can keep three cores busy. So while a ledger closes, their goroutines take turns,
// a chunk at a time. At other times they run freely, and so does a merge that the ledger is waiting for.
package pace

import (
	"context"
	"math"
	"runtime"
	"sync/atomic"
)

// A Pacer is shared by the merges of one store.
type Pacer struct {
	turns   chan struct{}
	deepest atomic.Int32 // the deepest level that runs freely
	// Favour closes and replaces recheck to wake the lanes that wait for a turn, since some may no longer need one.
	recheck atomic.Pointer[chan struct{}]
}

// New returns a Pacer under which every merge runs freely.
func New() *Pacer {
	p := &Pacer{turns: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
	p.deepest.Store(math.MaxInt32)
	p.recheck.Store(new(make(chan struct{})))
	return p
}

// Favour lets merges into the given level and shallower ones run freely, and makes deeper ones take turns, until restore
// is called. Calls may nest, and must come from one goroutine at a time.
func (p *Pacer) Favour(level int) (restore func()) {
	before := p.deepest.Swap(int32(level))
	close(*p.recheck.Swap(new(make(chan struct{}))))
	return func() { p.deepest.Store(before) }
}

// A Lane is one goroutine of one merge. The zero value never waits.
type Lane struct {
	pacer   *Pacer
	level   int32
	hasTurn bool
}

type laneKey struct{}

// AtLevel returns the context for a merge into a level.
func (p *Pacer) AtLevel(ctx context.Context, level int) context.Context {
	return context.WithValue(ctx, laneKey{}, Lane{pacer: p, level: int32(level)})
}

type earlierKey struct{}

// After returns the context for a merge that starts only once wait has returned.
func After(ctx context.Context, wait func(context.Context)) context.Context {
	return context.WithValue(ctx, earlierKey{}, wait)
}

// AwaitStart waits for what After has put before the merge that runs under ctx, if anything.
func AwaitStart(ctx context.Context) {
	if wait, has := ctx.Value(earlierKey{}).(func(context.Context)); has {
		wait(ctx)
	}
}

// NewLane returns a lane for the merge that runs under ctx. It never waits unless ctx comes from AtLevel.
func NewLane(ctx context.Context) Lane {
	lane, _ := ctx.Value(laneKey{}).(Lane)
	return lane
}

// Enter waits for a turn, if the lane needs one now. Leave must follow before the goroutine waits for another.
func (l *Lane) Enter() {
	for l.pacer != nil && !l.hasTurn {
		recheck := *l.pacer.recheck.Load()
		if l.level <= l.pacer.deepest.Load() {
			return
		}
		select {
		case l.pacer.turns <- struct{}{}:
			l.hasTurn = true
		case <-recheck:
		}
	}
}

// Leave ends the lane's turn, if it has one.
func (l *Lane) Leave() {
	if l.hasTurn {
		<-l.pacer.turns
		l.hasTurn = false
	}
}
