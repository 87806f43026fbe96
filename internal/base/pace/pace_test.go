package pace

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestDeepMergesTakeTurnsOnlyWhileALedgerIsFavoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New()
		// entered starts one lane more than there are turns, and counts those that get to run.
		entered := func(merge context.Context) int {
			running, stop := make(chan struct{}, cap(p.turns)+1), make(chan struct{})
			for range cap(running) {
				go func() {
					lane := NewLane(merge)
					lane.Enter()
					defer lane.Leave()
					running <- struct{}{}
					<-stop
				}()
			}
			synctest.Wait()
			defer synctest.Wait()
			defer close(stop)
			return len(running)
		}
		want := func(when string, merge context.Context, n int) {
			if got := entered(merge); got != n {
				t.Errorf("%s: %d lanes ran, want %d", when, got, n)
			}
		}
		paced, free := cap(p.turns), cap(p.turns)+1
		shallow, deep := p.AtLevel(t.Context(), 4), p.AtLevel(t.Context(), 10)

		want("idle", deep, free)
		closed := p.Favour(0)
		want("closing", shallow, paced)
		want("closing, outside the store", t.Context(), free)
		resolved := p.Favour(4)
		want("waited for", shallow, free)
		want("deeper than what is waited for", deep, paced)
		resolved()
		want("closing again", shallow, paced)
		closed()
		want("idle again", deep, free)
	})
}

func TestAQueuedMergeGoesOnOnceALedgerWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New()
		p.Favour(0)
		for range cap(p.turns) {
			stalled := NewLane(p.AtLevel(t.Context(), 10))
			stalled.Enter()
			defer stalled.Leave()
		}
		var entered atomic.Bool
		go func() {
			due := NewLane(p.AtLevel(t.Context(), 4))
			due.Enter()
			entered.Store(true)
		}()
		for _, level := range []int{0, 3, 4} {
			p.Favour(level)
			if synctest.Wait(); entered.Load() != (level == 4) {
				t.Errorf("with the ledger waiting for level %d, level 4 running is %t", level, entered.Load())
			}
		}
	})
}
