package service

import (
	"context"
	"fmt"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/core/publish"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
)

// A publisher writes a store's checkpoints to an archive once they are confirmed, on a goroutine that no ledger waits for.
// The store keeps only the last of those, so a target that falls behind gets that one next, and misses those between.
type publisher struct {
	*Service
	changed chan struct{} // holds a signal if the store has changed since the last attempt began
	awaited uint32        // the first checkpoint that is neither published nor counted as skipped
	first   bool          // nothing has been published yet
}

func newPublisher(v *Service) *publisher {
	return &publisher{Service: v, changed: make(chan struct{}, 1), awaited: archive.Checkpoint(v.store.Sequence()), first: true}
}

func (p *publisher) wake() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// keepUp publishes until the service is finishing and the last checkpoint has had an attempt, whose error it returns.
// Until then only a fault of the store ends it. It starts with the store's checkpoint, which a crash may have cut off.
func (p *publisher) keepUp(ctx context.Context) error {
	loop := retry.Loop{Notify: func(cause error, pause time.Duration) {
		p.activity.PublishErrors.Inc()
		p.log.Warn("cannot publish; trying again", "error", cause, "pause", pause.Round(time.Millisecond))
	}}
	for p.finishing.Err() == nil {
		switch err := p.publish(ctx); {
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
	return p.publish(ctx)
}

// safeLedger returns the newest ledger whose checkpoint may be published.
func (p *publisher) safeLedger(v *version.Version) uint32 {
	switch {
	case v.Trust.Suspicion != nil:
		return v.Trust.Confirmed
	case p.finishing.Err() != nil:
		return v.Trust.Signed(v.Ledger()) // no voucher will come any more
	case p.follows && (*writer.Writer)(p.store).Confirms(v.Protocol()):
		return v.Trust.Confirmed
	default:
		return v.Trust.Settled(v.Ledger())
	}
}

// publish writes the newest checkpoint that is safe, unless it has done so already.
func (p *publisher) publish(ctx context.Context) error {
	w, began := (*writer.Writer)(p.store), time.Now()
	var checkpoint uint32
	err := w.Reading(ctx, func(ctx context.Context, v *version.Version) (err error) {
		safe := v.Checkpoint.UpTo(p.safeLedger(v))
		if safe != v.Checkpoint && p.finishing.Err() != nil {
			p.log.Warn("the last checkpoint is not published, since no listed validator has signed it", "checkpoint", v.Checkpoint.Manifest.Ledger())
		}
		if safe != nil && (p.first || safe.Manifest.Ledger() >= p.awaited) {
			checkpoint, err = publish.Checkpoint(ctx, w.Storage(), v, safe.Manifest.Ledger(), p.options.PublishTo)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("publishing the last checkpoint: %w", err)
	} else if checkpoint == 0 {
		return nil
	}
	skipped := max(int(checkpoint)-int(p.awaited), 0) / archive.CheckpointSize
	if skipped > 0 {
		p.log.Warn("checkpoints passed faster than they could be published", "skipped", skipped, "first", p.awaited)
	}
	p.first = false
	p.awaited = checkpoint + archive.CheckpointSize
	p.activity.SkippedCheckpoints.Add(float64(skipped))
	p.activity.Published.WithLabelValues().Set(float64(checkpoint))
	p.log.Info("published", "checkpoint", checkpoint, "took", time.Since(began).Round(time.Millisecond))
	return nil
}
