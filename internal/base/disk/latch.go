package disk

import (
	"context"
	"errors"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// A Latch records a filesystem's first failed write, and freezes the filesystem from then on.
//
// Pebble cannot recover from a failed log write: it exits or panics with a lock held. So the first failure is
// latched, Pebble is told that all is well, and every later change is dropped. The disk then holds what a power cut
// at that moment would have left, and the store, which checks the latch, reports the failure.
type Latch struct {
	tripped context.Context // its cause is the failure
	trip    context.CancelCauseFunc
}

// NewLatch returns a latch that holds no failure.
func NewLatch() *Latch {
	tripped, trip := context.WithCancelCause(context.Background())
	return &Latch{tripped, trip}
}

// Tripped is closed once the latch holds a failure.
func (l *Latch) Tripped() <-chan struct{} { return l.tripped.Done() }

// Err returns the first failure, which is ErrFailed or ErrCorrupt, or nil.
func (l *Latch) Err() error { return context.Cause(l.tripped) }

// Trip records cause unless a failure is already held, and returns the held failure.
func (l *Latch) Trip(cause error) error {
	if !errors.Is(cause, fault.ErrCorrupt) && !errors.Is(cause, fault.ErrFailed) {
		cause = fault.New(fault.ErrFailed, "storage failed: %w; free space or mend the disk, then open the store again", cause)
	}
	l.trip(cause)
	return l.Err()
}
