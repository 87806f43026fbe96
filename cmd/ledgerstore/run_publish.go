package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/edge/control"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
)

// openTarget refuses a location that could never be written. It sends no request.
func (a *app) openTarget(ctx context.Context, location string) (control.Archive, error) {
	if scheme, _, _ := strings.Cut(strings.ToLower(location), "://"); transfer.IsURL(location) && (scheme == "http" || scheme == "https") {
		return nil, usagef("--publish-to cannot write over HTTP; give a path, or a file, s3 or gs URL")
	}
	if err := a.checkArchiveOutside("--publish-to", location); err != nil {
		return nil, err
	}
	target, err := a.openTree(ctx, location, nil)
	if err != nil {
		return nil, fmt.Errorf("--publish-to: %w", err)
	}
	return target, nil
}

// A publisher writes a store's checkpoints to an archive, on a goroutine that no ledger waits for.
// The store keeps only its last checkpoint, so a target that falls behind gets that one next, and misses those between.
type publisher struct {
	store   *store.Store
	target  store.WritableArchive
	monitor *server.Monitor
	log     *slog.Logger

	passed  chan struct{} // holds a signal if a checkpoint has passed since the last attempt began
	awaited uint32        // the first checkpoint that is neither published nor counted as skipped
}

func newPublisher(s *store.Store, target store.WritableArchive, monitor *server.Monitor, log *slog.Logger) *publisher {
	return &publisher{
		store: s, target: target, monitor: monitor, log: log,
		passed: make(chan struct{}, 1), awaited: archive.Checkpoint(s.Sequence()),
	}
}

func (p *publisher) committed(ledger uint32, _ time.Duration) {
	if ledger == archive.Checkpoint(ledger) {
		select {
		case p.passed <- struct{}{}:
		default:
		}
	}
}

// keepUp publishes until followed is closed and the last checkpoint has had an attempt, whose error it returns. Until
// then only a fault of the store ends it. It starts with the checkpoint that the store has, which a crash may have cut off.
func (p *publisher) keepUp(ctx context.Context, followed <-chan struct{}) error {
	following, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-followed:
			stop()
		case <-following.Done():
		}
	}()
	loop := retry.Loop{Notify: func(cause error, pause time.Duration) {
		p.monitor.PublishFailed()
		p.log.Warn("cannot publish; trying again", "error", cause, "pause", pause.Round(time.Millisecond))
	}}
	for {
		err := p.publish(ctx)
		switch {
		case errors.Is(err, store.ErrCorrupt), errors.Is(err, store.ErrFailed):
			return err
		case err != nil:
			_ = loop.Failed(following, err) // it fails only once following has ended
		default:
			loop.Reset()
			select {
			case <-p.passed:
				continue
			case <-following.Done():
			}
		}
		switch {
		case following.Err() == nil:
		case ctx.Err() != nil, err == nil && len(p.passed) == 0:
			return ctx.Err()
		default:
			return p.publish(ctx)
		}
	}
}

func (p *publisher) publish(ctx context.Context) error {
	select {
	case <-p.passed: // this attempt covers it
	default:
	}
	began := time.Now()
	checkpoint, err := p.store.Publish(store.WithProgress(ctx, func(store.Progress) {}), p.target)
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
	p.monitor.Published(checkpoint, skipped)
	p.log.Info("published", "checkpoint", checkpoint, "took", time.Since(began).Round(time.Millisecond))
	return nil
}
