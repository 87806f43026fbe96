// Package fault defines the error classes that every layer shares, so that errors.Is works across them.
// Package store exports them and says what each means to a caller.
package fault

import (
	"errors"
	"fmt"
	"io/fs"
)

// The error classes.
var (
	ErrCorrupt          = errors.New("damaged data")
	ErrHashMismatch     = errors.New("hash mismatch")
	ErrLocked           = errors.New("store is locked")
	ErrFailed           = errors.New("storage failed")
	ErrUnsupported      = errors.New("not supported")
	ErrClosed           = errors.New("closed")
	ErrUnfinished       = errors.New("store is unfinished")
	ErrTooLarge         = errors.New("over a size limit")
	ErrNotKept          = errors.New("ledger is not kept")
	ErrStageConflict    = errors.New("clusters of one stage conflict")
	ErrNoIndex          = errors.New("the store lacks the index")
	ErrArchived         = errors.New("the key is in the hot archive")
	ErrNoMatch          = errors.New("no entry can match the filter")
	ErrOutsideFootprint = errors.New("write outside the footprint")
	ErrUnconfirmed      = errors.New("the ledger is not confirmed")
	ErrSuspect          = New(ErrUnvouched, "the ledger is suspect")
)

// These narrower classes let the command pick its advice. They are not public, so a caller of the library can test only
// for the wider class, where there is one.
var (
	ErrNoStore         = New(fs.ErrNotExist, "no store")
	ErrBeingRead       = New(ErrLocked, "only readers have the store open")
	ErrPebbleDamaged   = New(ErrCorrupt, "Pebble is damaged")
	ErrBucketDamaged   = New(ErrCorrupt, "a bucket file is damaged")
	ErrFileDamaged     = New(ErrCorrupt, "one of the small files is damaged")
	ErrUnmendable      = New(ErrCorrupt, "the damage cannot be mended")
	ErrMustGoBack      = New(ErrUnmendable, "only the last checkpoint can be mended")
	ErrRecordsLost     = New(ErrUnmendable, "a repair would lose the node's records")
	ErrHistoryLost     = New(ErrUnmendable, "a repair would lose past ledgers")
	ErrOnlyWithGap     = New(ErrUnmendable, "a repair would leave a gap in the history")
	ErrFailingDisk     = New(ErrCorrupt, "the same damage has come again")
	ErrWouldTrim       = errors.New("the window would drop stored ledgers")
	ErrWrongLedger     = New(ErrHashMismatch, "a ledger's changes do not give its hash")
	ErrNewestUntrusted = New(ErrHashMismatch, "the newest checkpoint is not the trusted one")
	ErrOtherChain      = New(ErrHashMismatch, "the ledger is of another chain")
	ErrDisowned        = New(ErrHashMismatch, "the archive contradicts the store's unconfirmed ledgers")
	ErrUnvouched       = New(ErrHashMismatch, "validators do not vouch for the source's ledgers")
	ErrNoSafeLedger    = New(ErrHashMismatch, "every checkpoint that the store has is suspect")
	ErrNoHistory       = New(ErrNotKept, "the store keeps no history")
	ErrOnlyNet         = New(ErrNotKept, "only the net change across a gap is kept")
	ErrBadBatch        = errors.New("a lake's batch is damaged")
	ErrNoLakeConfig    = errors.New("the lake has no .config.json")
	ErrHistoryArchive  = errors.New("the location is a history archive")
	ErrOtherNetwork    = errors.New("the source is of another network")
	ErrGap             = errors.New("the source lacks the next ledger")
	ErrBadMeta         = errors.New("a ledger's meta cannot be read")
	ErrBadArchive      = errors.New("the archive lacks a sound bucket")
	ErrReset           = errors.New("the archive holds another history of the store's network")
	ErrNoRoom          = errors.New("the disk lacks room")
	ErrIndexerBehind   = errors.New("an indexer would miss the jump")
	ErrNoCheckpoint    = errors.New("the store has no checkpoint")
)

// A Gap is an ErrGap that knows the ledger at which the source goes on.
type Gap struct{ Resumes uint32 }

func (g Gap) Error() string { return fmt.Sprint("the source goes on at ledger ", g.Resumes) }
func (Gap) Unwrap() error   { return ErrGap }

// New formats an error that errors.Is matches with class. The class's own text is not part of the message.
func New(class error, format string, args ...any) error {
	return &classified{class: class, cause: fmt.Errorf(format, args...)}
}

type classified struct{ class, cause error }

func (e *classified) Error() string   { return e.cause.Error() }
func (e *classified) Unwrap() []error { return []error{e.class, e.cause} }
