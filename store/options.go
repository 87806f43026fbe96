package store

import (
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

const defaultMemory, minMemory = 512 << 20, 16 << 20

// Options say how a store runs. Nil and the zero value give the defaults. Only those that say so are stored.
type Options struct {
	// FS carries all of the store's file access. The default is the operating system's.
	FS vfs.FS
	// Memory is the budget in bytes for caches and buffers: 512 MiB by default, and at least 16 MiB.
	// An open ledger's changes come on top. It leaves room for garbage, but only a soft limit on the process, such as
	// GOMEMLIMIT, makes the collector keep to it. With cgo, half of it is outside Go's heap, and glibc needs
	// MALLOC_ARENA_MAX=1 to keep to that.
	Memory int64
	// ReadOnly opens a store for queries, Verify, Backup and Publish. It starts no merges and resumes no sealed ledger.
	// Any number of read-only opens share a store, which may be on read-only media. They and a writer exclude each other.
	ReadOnly bool
	// Progress hears of long work, one call at a time. It must return quickly and not call the store.
	// [WithProgress] gives one call a function of its own.
	Progress func(Progress)
	// Logger receives the store's log and Pebble's. Warnings deserve an operator's attention, and Pebble's routine
	// messages come at the debug level. Nil discards the log.
	Logger *slog.Logger
	// Corrections is the content of CAP-76's table, corrupted_hot_archive_entries.csv. Only the ledger that upgraded the
	// public network from protocol 23 to 24 needs it. Any other content gives ErrHashMismatch when the store opens.
	Corrections []byte
	// KeepHistory says which past ledgers [Store.SnapshotAt] can read, and nil leaves the stored setting as it is. It is
	// [Store.SetRetention] with trim, so a shorter window drops the older ledgers when the next ledger commits.
	// A read-only store ignores it.
	KeepHistory *Retention
}

// resolve fills in the defaults, and gives dir the one spelling under which this process locks it.
func (o *Options) resolve(dir string) (Options, string, error) {
	var r Options
	if o != nil {
		r = *o
	}
	if r.Memory == 0 {
		r.Memory = defaultMemory
	}
	if r.Memory < minMemory {
		return r, "", fmt.Errorf("a memory budget of %d bytes is too small; give at least 16 MiB", r.Memory)
	}
	if r.KeepHistory != nil {
		if err := r.KeepHistory.check(); err != nil {
			return r, "", err
		}
	}
	if r.Logger == nil {
		r.Logger = slog.New(slog.DiscardHandler)
	}
	if r.FS == nil {
		r.FS = vfs.Default
	}
	if vfs.Root(r.FS) != vfs.Default {
		return r, dir, nil
	}
	dir, err := filepath.Abs(dir)
	return r, storedir.FollowLinks(dir), err
}
