// Package retry is the one loop that tries work again after a failure, with pauses that grow.
package retry

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// A Loop paces the attempts at one piece of work. The zero value retries every error until the context ends.
// It is not safe for concurrent use.
type Loop struct {
	Backoff    time.Duration // the first pause, doubled after each failure; 250 ms if zero
	MaxBackoff time.Duration // the longest pause; 30 s if zero
	Attempts   int           // the most failures in a row; no limit if zero
	// Retryable, if set, picks the errors that are worth another attempt.
	Retryable func(error) bool
	// Notify, if set, hears each failure that another attempt will follow, before the pause.
	Notify func(cause error, pause time.Duration)

	failures int
}

// A delayed error asks for a pause of at least some length, as HTTP's Retry-After does. MaxBackoff still holds.
type delayed interface {
	error
	RetryAfter() time.Duration
}

// Do calls attempt until it succeeds, or Failed returns an error.
func (l *Loop) Do(ctx context.Context, attempt func() error) error {
	for ctx.Err() == nil {
		err := attempt()
		if err == nil {
			return nil
		}
		if err := l.Failed(ctx, err); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Failed is one turn of Do, for work that makes its own attempts. It pauses and returns nil if another attempt is due.
// Otherwise it returns the context's error, or else cause.
func (l *Loop) Failed(ctx context.Context, cause error) error {
	if ctx.Err() != nil || l.Retryable != nil && !l.Retryable(cause) {
		return cmp.Or(ctx.Err(), cause)
	}
	if l.failures++; l.Attempts != 0 && l.failures >= l.Attempts {
		return cause
	}
	pause := l.pause(cause)
	if l.Notify != nil {
		l.Notify(cause, pause)
	}
	return Sleep(ctx, pause)
}

// Failures returns how many attempts have failed since the last Reset.
func (l *Loop) Failures() int { return l.failures }

// Reset forgets the failures so far, because the work has made progress.
func (l *Loop) Reset() { l.failures = 0 }

func (l *Loop) pause(cause error) time.Duration {
	pause, longest := cmp.Or(l.Backoff, 250*time.Millisecond), cmp.Or(l.MaxBackoff, 30*time.Second)
	for i := 1; i < l.failures && pause < longest; i++ {
		pause *= 2
	}
	pause = min(pause, longest)
	pause -= rand.N(pause/4 + 1) // keeps parallel downloads apart
	if asked, ok := errors.AsType[delayed](cause); ok {
		pause = min(max(pause, asked.RetryAfter()), longest)
	}
	return pause
}

// Sleep waits for d, or returns the context's error as soon as it has one.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
