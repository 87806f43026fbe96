package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/secret"
)

// Timings are those of package remote, which describes them.
type Timings struct {
	Stall, Backoff, MaxBackoff time.Duration
	Attempts                   int
}

// WithDefaults returns t with its zero fields filled in.
func (t Timings) WithDefaults() Timings {
	return Timings{
		Stall:      cmp.Or(t.Stall, 30*time.Second),
		Backoff:    cmp.Or(t.Backoff, 250*time.Millisecond),
		MaxBackoff: cmp.Or(t.MaxBackoff, 30*time.Second),
		Attempts:   cmp.Or(t.Attempts, 8),
	}
}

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

// A Retrier counts the failures of one operation on one file.
type Retrier struct {
	client     *Client
	verb, name string
	failures   int
}

// Retrier starts an operation, which its errors call by verb and name.
func (c *Client) Retrier(verb, name string) *Retrier {
	return &Retrier{client: c, verb: verb, name: name}
}

// Progressed forgets the failures so far.
func (r *Retrier) Progressed() { r.failures = 0 }

// Do calls attempt until it succeeds or is not worth calling again.
func (r *Retrier) Do(ctx context.Context, attempt func() error) error {
	if !fs.ValidPath(r.name) {
		return fmt.Errorf("%s %q in %s: not a name inside the tree: %w", r.verb, r.name, r.client, fs.ErrInvalid)
	}
	for ctx.Err() == nil {
		err := attempt()
		if err == nil {
			return nil
		}
		if err := r.Failed(ctx, err); err != nil {
			return err
		}
	}
	return r.wrap(ctx.Err())
}

// Failed backs off and returns nil if another attempt is due, and otherwise the error to report.
func (r *Retrier) Failed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return r.wrap(ctx.Err())
	}
	transient, ok := errors.AsType[transientError](err)
	if !ok {
		return r.wrap(err)
	}
	timings := r.client.Timings
	if r.failures++; r.failures >= timings.Attempts {
		return r.wrap(fmt.Errorf("%w after %d attempts: %w", ErrUnavailable, r.failures, transient.error))
	}
	pause := min(max(timings.Pause(r.failures), transient.retryAfter), timings.MaxBackoff)
	r.client.Retried(r.wrap(transient.error))
	r.client.Logger.Warn("retrying", "error", r.wrap(transient.error), "attempt", r.failures, "pause", pause.Round(time.Millisecond))
	if err := Sleep(ctx, pause); err != nil {
		return r.wrap(err)
	}
	return nil
}

func (r *Retrier) wrap(err error) error {
	// The clouds' own clients quote the URLs of their requests.
	return fault.New(err, "%s %s: %s", r.verb, describe(r.client.Root, r.name), secret.HideURLs(err.Error()))
}
