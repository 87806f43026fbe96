package server

import (
	"context"
	"errors"
	"sync/atomic"
)

var errTooLarge = errors.New("the answer is too large; ask for fewer keys")

// A room is the memory that one request's answer takes, from its first entry until the client has read it.
type room struct {
	limits *limits
	unsent *atomic.Int64 // what all rooms hold

	spent  int
	held   int64
	denied error // once set, the whole request is refused
}

// spend counts a part of the answer, and fails once the answer has run out of bytes, memory or time.
func (r *room) spend(ctx context.Context, size int) error {
	if r.spent += size; r.spent > r.limits.answer {
		return errTooLarge
	}
	if err := r.hold(r.spent); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// hold makes the room as large as size. It never waits, since two growing answers could wait for each other.
// Only the other answers count against the limit, so that the largest answer can be had under the smallest budget.
func (r *room) hold(size int) error {
	if more := int64(size) - r.held; more > 0 && int64(size) > r.limits.small && r.denied == nil {
		r.held += more
		if others := r.unsent.Add(more) - r.held; others >= r.limits.unsent {
			r.denied = errBusy
		}
	}
	return r.denied
}

func (r *room) release() {
	r.unsent.Add(-r.held)
	r.held = 0
}
