package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"time"
)

// Pause returns the back-off after so many failures in a row. Its jitter keeps parallel downloads apart.
func (t Timings) Pause(failures int) time.Duration {
	pause := t.Backoff
	for ; failures > 1 && pause < t.MaxBackoff; failures-- {
		pause *= 2
	}
	pause = min(pause, t.MaxBackoff)
	return pause - rand.N(pause/4+1)
}

// Sleep waits for d, or returns the context's error as soon as it has one.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// retrier counts the failures of one operation on one file.
type retrier struct {
	tree       *Tree
	verb, name string
	failures   int
}

func (t *Tree) retrier(verb, name string) *retrier {
	return &retrier{tree: t, verb: verb, name: name}
}

// do calls attempt until it succeeds or is not worth calling again.
func (r *retrier) do(ctx context.Context, attempt func() error) error {
	if !fs.ValidPath(r.name) {
		return fmt.Errorf("%s %q in %s: not a name inside the tree: %w", r.verb, r.name, r.tree, fs.ErrInvalid)
	}
	for ctx.Err() == nil {
		err := attempt()
		if err == nil {
			return nil
		}
		if err := r.failed(ctx, err); err != nil {
			return err
		}
	}
	return r.wrap(ctx.Err())
}

// failed backs off and returns nil if another attempt is due, and otherwise the error to report.
func (r *retrier) failed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return r.wrap(ctx.Err())
	}
	transient, ok := errors.AsType[transientError](err)
	if !ok {
		return r.wrap(err)
	}
	timings := r.tree.timings
	if r.failures++; r.failures >= timings.Attempts {
		return r.wrap(fmt.Errorf("%w after %d attempts: %w", ErrUnavailable, r.failures, transient.error))
	}
	pause := min(max(timings.Pause(r.failures), transient.retryAfter), timings.MaxBackoff)
	r.tree.logger.Warn("retrying", "error", r.wrap(transient.error), "attempt", r.failures, "pause", pause.Round(time.Millisecond))
	if err := Sleep(ctx, pause); err != nil {
		return r.wrap(err)
	}
	return nil
}

func (r *retrier) wrap(err error) error {
	return fmt.Errorf("%s %s: %w", r.verb, describe(r.tree.location, r.name), err)
}
