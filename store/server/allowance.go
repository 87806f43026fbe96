package server

import (
	"context"
	"errors"
	"sync/atomic"
)

var errTooLarge = errors.New("the answer is too large; ask for fewer keys")

// An allowance is the memory that one request's answer takes, from its first entry until the client has read it.
type allowance struct {
	limits *limits
	unsent *atomic.Int64 // what all allowances hold

	spent  int
	held   int64
	denied error // once set, the whole request is refused
}

// spend counts a part of the answer, and fails once the answer has run out of bytes, memory or time.
func (a *allowance) spend(ctx context.Context, size int) error {
	if a.spent += size; a.spent > a.limits.answer {
		return errTooLarge
	}
	if err := a.hold(a.spent); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// hold reserves size bytes in all. It never waits, since two growing answers could wait for each other.
// Only the other answers count against the limit, so that the largest answer can be had under the smallest budget.
func (a *allowance) hold(size int) error {
	if more := int64(size) - a.held; more > 0 && int64(size) > a.limits.small && a.denied == nil {
		a.held += more
		if others := a.unsent.Add(more) - a.held; others >= a.limits.unsent {
			a.denied = errBusy
		}
	}
	return a.denied
}

func (a *allowance) release() {
	a.unsent.Add(-a.held)
	a.held = 0
}
