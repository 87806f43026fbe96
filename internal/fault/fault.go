// Package fault defines the error classes that every layer shares, so that errors.Is works across them.
// Package store exports them and says what each means to a caller.
package fault

import (
	"errors"
	"fmt"
)

// The error classes.
var (
	ErrCorrupt      = errors.New("damaged data")
	ErrHashMismatch = errors.New("hash mismatch")
	ErrLocked       = errors.New("store is locked")
	ErrFailed       = errors.New("storage failed")
	ErrUnsupported  = errors.New("not supported")
	ErrClosed       = errors.New("closed")
)

// New formats an error that belongs to class without repeating the class's text.
func New(class error, format string, args ...any) error {
	return &classified{class: class, cause: fmt.Errorf(format, args...)}
}

type classified struct{ class, cause error }

func (e *classified) Error() string   { return e.cause.Error() }
func (e *classified) Unwrap() []error { return []error{e.class, e.cause} }
