package pace

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestDeepMergesTakeTurnsOnlyWhileALedgerIsFavoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New()
		// entered starts one lane more than there are turns, and counts those that get to run.
		entered := func(priority Priority) int {
			running, stop := make(chan struct{}, cap(p.turns)+1), make(chan struct{})
			for range cap(running) {
				go func() {
					lane := priority.Lane()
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
		want := func(when string, priority Priority, n int) {
			if got := entered(priority); got != n {
				t.Errorf("%s: %d lanes ran, want %d", when, got, n)
			}
		}
		paced, free := cap(p.turns), cap(p.turns)+1
		shallow, deep := p.AtLevel(4), p.AtLevel(10)

		want("idle", deep, free)
		closed := p.Favour(0)
		want("closing", shallow, paced)
		want("closing, outside the store", Priority{}, free)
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
			stalled := p.AtLevel(10).Lane()
			stalled.Enter()
			defer stalled.Leave()
		}
		var entered atomic.Bool
		go func() {
			due := p.AtLevel(4).Lane()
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
