package store

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Store is an open ledger store. It holds its directory's lock until Close.
type Store writer.Writer

func (s *Store) writer() *writer.Writer { return (*writer.Writer)(s) }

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
	// Validators says whose signatures confirm ledgers, and nil leaves the stored choice as it is. The choice is stored
	// when the store opens, and another list ends a suspicion. A read-only store ignores it.
	Validators *Validators
	// ConfirmedOnly hides the ledgers that validators have not confirmed. [Store.Follow] then holds each ledger back until
	// they have, about half a minute, so its hooks see confirmed ledgers only. Reading any other gives ErrUnconfirmed.
	ConfirmedOnly bool
}

// An opener brings the storage in a locked directory to a committed ledger.
type opener func(*version.Directory) (*version.Storage, *version.Version, error)

// start checks the options, locks a directory for a job, and gives what open finds or builds there to a writer.
func start(path string, o *Options, job storedir.Job, open opener) (_ *Store, err error) {
	o = cmp.Or(o, new(Options))
	options := version.Options{
		FS: cmp.Or(o.FS, vfs.Default), Memory: cmp.Or(o.Memory, budget.Default), ReadOnly: o.ReadOnly,
		Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), ConfirmedOnly: o.ConfirmedOnly,
	}
	if o.Validators != nil {
		options.Validators = &o.Validators.choice
	}
	if options.Memory < budget.Least {
		return nil, fmt.Errorf("a memory budget of %d bytes is too small; give at least 16 MiB", options.Memory)
	}
	if err := cmp.Or(o.KeepHistory, new(Retention)).check(); err != nil {
		return nil, err
	}
	if options.Corrections, err = ledgerend.ParseCorrections(o.Corrections); err != nil {
		return nil, err
	}
	dir, err := version.Lock(path, options, job)
	if err != nil {
		return nil, err
	}
	var w *writer.Writer
	storage, last, err := open(dir)
	if err == nil {
		w, err = writer.Start(storage, last)
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	// A genesis has no ledger yet at which history could start.
	if job != storedir.Genesis {
		err = (*Store)(w).retain(o)
	}
	return (*Store)(w).closeIf(err)
}

func (s *Store) retain(o *Options) error {
	if o == nil || o.KeepHistory == nil || o.ReadOnly {
		return nil
	}
	return s.SetRetention(*o.KeepHistory, true)
}

// closeIf returns the store, or closes it and returns err.
func (s *Store) closeIf(err error) (*Store, error) {
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// Open opens the store in dir at its last committed ledger. It reads no entries: it checks that each bucket file is in
// place, restarts the merges that had not finished and resumes a sealed ledger, which [Store.Pending] then returns.
// A store of an older format is migrated, unless it is opened read-only. Open creates nothing where there is no store.
func Open(dir string, o *Options) (*Store, error) {
	return start(dir, o, storedir.None, (*version.Directory).Load)
}

// Close stops the merges, which the next Open restarts, and releases the directory. An open ledger is dropped and a
// sealed one kept. Calls under way end with ErrClosed. If the store has failed, Close returns that failure.
func (s *Store) Close() error { return s.writer().Close() }

// Sequence returns the number of the last committed ledger. It works after Close too.
func (s *Store) Sequence() uint32 { return s.writer().Sequence() }

// Progress is how far one step of long work has got.
type Progress struct {
	// Step is a few words for people, such as "fetching buckets". It is empty when a service has stopped following.
	Step string
	// Total is zero if it is unknown, and may grow.
	Done, Total int64
	// Unit is what those two count, such as "ledgers". It is empty for bytes.
	Unit string
	// Ledger is the one that following has reached, and zero in other steps.
	Ledger uint32
}

// WithProgress returns a context whose calls tell report how far they have got, one call at a time. report must return
// quickly and not call the store.
func WithProgress(ctx context.Context, report func(Progress)) context.Context {
	return progress.With(ctx, func(r progress.Report) { report(Progress(r)) })
}
