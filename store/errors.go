package store

import "github.com/ledgerstore/ledgerstore/internal/base/fault"

// Errors to test for with errors.Is, from this package and the ones below it. A directory without a store gives
// fs.ErrNotExist, and creating a store over something else gives fs.ErrExist.
var (
	// ErrCorrupt means that stored data is damaged. Nothing wrong has been returned or committed; see [Repair].
	ErrCorrupt = fault.ErrCorrupt
	// ErrHashMismatch means that a ledger, header or bucket is not what its hash promises. It has not been stored.
	ErrHashMismatch = fault.ErrHashMismatch
	// ErrSuspect means that validators contradicted a source, or confirmed none of 128 ledgers from it, so the store's
	// unconfirmed ledgers may be forged. It lasts until [Options.Validators] gives another list, or [Repair] goes back
	// [ToCheckpoint]. It also matches ErrHashMismatch.
	ErrSuspect = fault.ErrSuspect
	// ErrUnconfirmed means that only confirmed ledgers were asked for, and that the ledger is not one.
	ErrUnconfirmed = fault.ErrUnconfirmed
	// ErrLocked means that the store is open elsewhere, and that one of the two opens is for writing.
	ErrLocked = fault.ErrLocked
	// ErrFailed means that a write failed. Every later call gives it too, until the store is closed and opened again.
	ErrFailed = fault.ErrFailed
	// ErrUnsupported means that a format, protocol or ledger is beyond this version.
	ErrUnsupported = fault.ErrUnsupported
	// ErrUnfinished means that an import, a genesis or a backup into the directory was interrupted. The same call
	// finishes it.
	ErrUnfinished = fault.ErrUnfinished
	// ErrTooLarge means that a ledger would pass [txn.MaxLedgerSize], or savepoints [txn.MaxSavepointDepth]. The call
	// that gives it has changed nothing.
	ErrTooLarge = fault.ErrTooLarge
	// ErrStageConflict means that one cluster of a stage may write a key that another has declared. The stage has kept
	// nothing.
	ErrStageConflict = fault.ErrStageConflict
	// ErrOutsideFootprint means that a cluster's transaction tried what its footprint does not allow: a write to a key
	// that is not read-write, a bump of one that is not declared, or a scan.
	ErrOutsideFootprint = fault.ErrOutsideFootprint
	// ErrArchived means that a transaction wrote or deleted a key of the hot archive without restoring it first.
	ErrArchived = fault.ErrArchived
	// ErrNoIndex means that a call needs an [Index] that the store does not have.
	ErrNoIndex = fault.ErrNoIndex
	// ErrNotKept means that a ledger is older than the store's history, or not committed yet. Its text names the ledgers
	// that can be read.
	ErrNotKept = fault.ErrNotKept
	// ErrClosed means that the store, snapshot, ledger or transaction has ended.
	ErrClosed = fault.ErrClosed
)
