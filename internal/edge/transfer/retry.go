package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/base/secret"
)

// Timings are those of package remote, which describes them.
type Timings struct {
	Stall, Backoff, MaxBackoff time.Duration
	Attempts                   int
}

// A Retrier is the retry loop of one operation on one file. Its errors name both.
type Retrier struct {
	retry.Loop
	client     *Client
	verb, name string
}

// Retrier starts an operation, which its errors call by verb and name.
func (c *Client) Retrier(verb, name string) *Retrier {
	r := &Retrier{client: c, verb: verb, name: name}
	r.Loop = retry.Loop{Backoff: c.Backoff, MaxBackoff: c.MaxBackoff, Attempts: c.Attempts, Retryable: isTransient, Notify: r.report}
	return r
}

// Do calls attempt until it succeeds or is not worth calling again.
func (r *Retrier) Do(ctx context.Context, attempt func() error) error {
	if !fs.ValidPath(r.name) {
		return fmt.Errorf("%s %q in %s: not a name inside the tree: %w", r.verb, r.name, r.client, fs.ErrInvalid)
	}
	return r.explain(r.Loop.Do(ctx, attempt))
}

// Failed backs off and returns nil if another attempt is due, and otherwise the error to report.
func (r *Retrier) Failed(ctx context.Context, cause error) error {
	return r.explain(r.Loop.Failed(ctx, cause))
}

func (r *Retrier) report(cause error, pause time.Duration) {
	transient, _ := errors.AsType[transientError](cause)
	cause = r.explain(transient.error)
	r.client.Retried(cause)
	r.client.Logger.Warn("retrying", "error", cause, "attempt", r.Failures(), "pause", pause.Round(time.Millisecond))
}

func (r *Retrier) explain(err error) error {
	if err == nil {
		return nil
	}
	if transient, ok := errors.AsType[transientError](err); ok {
		err = fmt.Errorf("%w after %d attempts: %w", ErrUnavailable, r.Failures(), transient.error)
	}
	// The clouds' own clients quote the URLs of their requests.
	return fault.New(err, "%s %s: %s", r.verb, describe(r.client.Root, r.name), secret.HideURLs(err.Error()))
}
