package retry

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

type slowDown time.Duration

func (slowDown) Error() string               { return "slow down" }
func (s slowDown) RetryAfter() time.Duration { return time.Duration(s) }

func TestPausesGrowUntilTheAttemptsRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pauses []time.Duration
		loop := Loop{Backoff: time.Second, MaxBackoff: 5 * time.Second, Attempts: 6}
		loop.Notify = func(_ error, pause time.Duration) { pauses = append(pauses, pause) }
		if err := loop.Do(t.Context(), func() error { return io.EOF }); !errors.Is(err, io.EOF) || len(pauses) != 5 {
			t.Fatalf("got %v after the pauses %v", err, pauses)
		}
		loop.Reset()
		for _, cause := range []error{io.EOF, slowDown(3 * time.Second), slowDown(time.Hour)} {
			if err := loop.Failed(t.Context(), cause); err != nil {
				t.Fatal(err)
			}
		}
		for i, seconds := range []time.Duration{1, 2, 4, 5, 5, 1, 3, 5} {
			if most := seconds * time.Second; pauses[i] > most || pauses[i] < most*3/4 {
				t.Errorf("pause %d is %v, want up to a quarter less than %v", i, pauses[i], most)
			}
		}
	})
}

func TestWhatEndsALoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop := Loop{Retryable: func(err error) bool { return errors.Is(err, io.EOF) }}
		if err := loop.Do(t.Context(), func() error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) || loop.Failures() != 0 {
			t.Errorf("an error that is not retryable gave %v after %d retries", err, loop.Failures())
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := loop.Do(ctx, func() error { return io.EOF }); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a loop with no limit gave %v", err)
		}
	})
}
