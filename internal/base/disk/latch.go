package disk

import (
	"errors"
	"sync/atomic"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// A Latch records a filesystem's first failed write, and freezes the filesystem from then on.
//
// Pebble cannot recover from a failed log write: it exits or panics with a lock held. So the first failure is
// latched, Pebble is told that all is well, and every later change is dropped. The disk then holds what a power cut
// at that moment would have left, and the store, which checks the latch, reports the failure.
type Latch struct {
	failure atomic.Pointer[error]
	tripped chan struct{}
}

// NewLatch returns a latch that holds no failure.
func NewLatch() *Latch { return &Latch{tripped: make(chan struct{})} }

// Tripped is closed once the latch holds a failure.
func (l *Latch) Tripped() <-chan struct{} { return l.tripped }

// Err returns the first failure, which is ErrFailed or ErrCorrupt, or nil.
func (l *Latch) Err() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Trip records cause unless a failure is already held, and returns the held failure.
func (l *Latch) Trip(cause error) error {
	if !errors.Is(cause, fault.ErrCorrupt) && !errors.Is(cause, fault.ErrFailed) {
		cause = fault.New(fault.ErrFailed, "storage failed: %w; free space or mend the disk, then open the store again", cause)
	}
	if l.failure.CompareAndSwap(nil, &cause) {
		close(l.tripped)
	}
	return l.Err()
}
