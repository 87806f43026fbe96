package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// Every error of [Open] and of a Source is the context's, or matches exactly one of ErrGone and ErrFailed. Neither says
// anything against the store. A ledger that is well formed but wrong is for the store to find, and matches neither.
var (
	// ErrGone means that the source has moved past the ledger that was asked for. The error is a [*GoneError].
	ErrGone = errors.New("the source has moved past the ledger")
	// ErrFailed means that the source has given up: it is refused, damaged, of another network, or no source at all.
	// The error also matches its cause: store.ErrUnsupported for a ledger that is too new to read, and
	// remote.ErrUnavailable for a server that did not answer Open and may answer later.
	ErrFailed = errors.New("the source has failed")
)

// A GoneError gives the facts of [ErrGone].
type GoneError struct {
	Source     string // a path, or a URL's scheme and host
	Needed     uint32
	Resumes    uint32 // a later ledger, from which the source does hold data
	Checkpoint uint32 // a checkpoint from which the source can be followed
}

func (e *GoneError) Error() string {
	return fmt.Sprintf("%s does not hold ledger %d, and has ledgers only from %d on", e.Source, e.Needed, e.Resumes)
}

// Unwrap returns ErrGone.
func (e *GoneError) Unwrap() error { return ErrGone }

// classify gives an error that leaves the package its class.
func classify(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, ErrGone):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fault.New(ErrFailed, "%w", err)
}
