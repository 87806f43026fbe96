package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/core/publish"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
)

// A publisher writes a store's checkpoints to an archive, in order and once they are confirmed, on a goroutine that no
// ledger waits for. The store keeps them queued meanwhile.
type publisher struct {
	*Service
	writer  *writer.Writer
	changed chan struct{} // holds a signal if the store has changed since the last attempt began

	mu      sync.Mutex
	queue   version.Queue // From is the first checkpoint that is neither published nor counted as skipped
	writing uint32        // the checkpoint that is on its way, or zero
}

func newPublisher(v *Service) *publisher {
	p := &publisher{Service: v, writer: (*writer.Writer)(v.store), changed: make(chan struct{}, 1), queue: version.Queue{Size: v.options.PublishQueue}}
	last := p.writer.Acquire()
	defer last.Unref()
	oldest := append(last.KeptCheckpoints(), archive.Checkpoint(last.Ledger()+1))[0]
	p.queue.From.Store(min(cmp.Or(last.Unpublished.From, oldest), oldest))
	p.writer.Storage().Queue.Store(&p.queue)
	return p
}

// wake hears of each commit.
func (p *publisher) wake() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.review()
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// review reports the checkpoints that have left the queue unpublished, and those that are in it. The caller holds mu.
func (p *publisher) review() {
	last := p.writer.Acquire()
	defer last.Unref()
	from := p.queue.From.Load()
	queued := slices.DeleteFunc(last.KeptCheckpoints(), func(ledger uint32) bool {
		return ledger < from || p.waitsForValidators(last) && last.Trust.IsCutOff(ledger)
	})
	p.activity.QueuedCheckpoints.Set(float64(len(queued)))
	if len(queued) == 0 || queued[0] == from {
		return
	}
	if p.queue.From.Store(queued[0]); from == p.writing {
		from += archive.CheckpointSize // it may yet arrive
	}
	p.skip(from, queued[0])
}

func (p *publisher) skip(first, end uint32) {
	if skipped := (end - first) / archive.CheckpointSize; skipped > 0 {
		p.activity.SkippedCheckpoints.Add(float64(skipped))
		p.log.Error("checkpoints will never be published, because their queue is full, or the store jumped over them or before they were confirmed", "skipped", skipped, "first", first)
	}
}

// keepUp publishes until the service is finishing and the queue has had a last attempt, whose error it returns.
// Until then only a fault of the store ends it. It starts with the oldest checkpoint that the store has kept.
func (p *publisher) keepUp(ctx context.Context) error {
	defer p.queue.Ended.Store(true)
	loop := retry.Loop{Notify: func(cause error, pause time.Duration) {
		p.activity.PublishErrors.Inc()
		p.log.Warn("cannot publish; trying again", "error", cause, "pause", pause.Round(time.Millisecond))
	}}
	for p.finishing.Err() == nil {
		switch err := p.publishQueue(ctx); {
		case isUnsound(err):
			return err
		case err != nil:
			_ = loop.Failed(p.finishing, err) // it gives up only when the service is finishing
		default:
			loop.Reset()
			select {
			case <-p.changed:
			case <-p.finishing.Done():
			}
		}
	}
	return p.publishQueue(ctx)
}

func (p *publisher) waitsForValidators(v *version.Version) bool {
	return p.follows && p.writer.Confirms(v.Protocol())
}

// safeLedger returns the newest ledger whose checkpoint may be published.
func (p *publisher) safeLedger(v *version.Version) uint32 {
	switch {
	case v.Trust.Suspicion != nil:
		return v.Trust.Confirmed
	case p.finishing.Err() != nil:
		return v.Trust.Signed(v.Ledger()) // no voucher will come any more
	case p.waitsForValidators(v):
		return v.Trust.Confirmed
	default:
		return v.Trust.Settled(v.Ledger())
	}
}

// publishQueue writes the queued checkpoints that are safe, and stops at the first error.
func (p *publisher) publishQueue(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		err = p.writer.Reading(ctx, func(ctx context.Context, v *version.Version) error {
			checkpoint := p.begin(v)
			if more = checkpoint != 0; !more {
				return nil
			}
			began := time.Now()
			_, err := publish.Checkpoint(ctx, p.writer.Storage(), v, checkpoint, p.options.PublishTo)
			if p.end(checkpoint, err == nil); err != nil {
				return fmt.Errorf("publishing checkpoint %d: %w", checkpoint, err)
			}
			p.activity.Published.WithLabelValues().Set(float64(checkpoint))
			p.log.Info("published", "checkpoint", checkpoint, "took", time.Since(began).Round(time.Millisecond))
			return nil
		})
	}
	return err
}

// begin returns the checkpoint to write next, or zero.
func (p *publisher) begin(v *version.Version) uint32 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.review()
	switch next := p.queue.From.Load(); {
	case !slices.Contains(v.KeptCheckpoints(), next):
	case next <= p.safeLedger(v):
		p.writing = next
	case p.finishing.Err() != nil:
		p.log.Warn("a checkpoint is not published, since no listed validator has signed it", "checkpoint", next)
	}
	return p.writing
}

func (p *publisher) end(checkpoint uint32, published bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	next, dropped := checkpoint+archive.CheckpointSize, p.queue.From.Load() > checkpoint
	switch {
	case published && !dropped:
		p.queue.From.Store(next)
	case dropped && !published:
		p.skip(checkpoint, next)
	}
	p.writing = 0
	p.review()
}
