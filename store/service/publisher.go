package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
)

// A publisher writes a store's checkpoints to an archive, on a goroutine that no ledger waits for.
// The store keeps only its last checkpoint, so a target that falls behind gets that one next, and misses those between.
type publisher struct {
	*Service
	passed  chan struct{} // holds a signal if a checkpoint has passed since the last attempt began
	awaited uint32        // the first checkpoint that is neither published nor counted as skipped
}

func newPublisher(v *Service) *publisher {
	return &publisher{Service: v, passed: make(chan struct{}, 1), awaited: archive.Checkpoint(v.store.Sequence())}
}

func (p *publisher) committed(ledger uint32, _ time.Duration) {
	if ledger == archive.Checkpoint(ledger) {
		select {
		case p.passed <- struct{}{}:
		default:
		}
	}
}

// keepUp publishes until the service is finishing and the last checkpoint has had an attempt, whose error it returns.
// Until then only a fault of the store ends it. It starts with the store's checkpoint, which a crash may have cut off.
func (p *publisher) keepUp(ctx context.Context) error {
	loop := retry.Loop{Notify: func(cause error, pause time.Duration) {
		p.activity.PublishErrors.Inc()
		p.log.Warn("cannot publish; trying again", "error", cause, "pause", pause.Round(time.Millisecond))
	}}
	for {
		switch err := p.publish(ctx); {
		case isUnsound(err):
			return err
		case err != nil:
			if loop.Failed(p.finishing, err) != nil {
				return p.publish(ctx)
			}
		default:
			loop.Reset()
			select {
			case <-p.passed:
			case <-p.finishing.Done():
				if len(p.passed) == 0 {
					return nil
				}
			}
		}
	}
}

func (p *publisher) publish(ctx context.Context) error {
	select {
	case <-p.passed: // this attempt covers it
	default:
	}
	began := time.Now()
	checkpoint, err := p.store.Publish(ctx, p.options.PublishTo)
	if errors.Is(err, fault.ErrNoCheckpoint) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("publishing the last checkpoint: %w", err)
	}
	skipped := max(int(checkpoint)-int(p.awaited), 0) / archive.CheckpointSize
	if skipped > 0 {
		p.log.Warn("checkpoints passed faster than they could be published", "skipped", skipped, "first", p.awaited)
	}
	p.awaited = checkpoint + archive.CheckpointSize
	p.activity.SkippedCheckpoints.Add(float64(skipped))
	p.activity.Published.WithLabelValues().Set(float64(checkpoint))
	p.log.Info("published", "checkpoint", checkpoint, "took", time.Since(began).Round(time.Millisecond))
	return nil
}
