// Package writer owns all that changes in an open store. Ledgers, index steps, compaction and retention all go through
// one [Writer], which hands each committed ledger to readers as a version.Version.
//
// Package store defines its Store and Sealed as this package's types, and its docs are the reference for their methods.
// So those types have no exported fields.
package writer

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/pace"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
)

// A Writer is an open store. It holds its directory's lock until Close.
type Writer struct {
	storage *version.Storage
	recent  *kv.Recent // nil if the store is read-only
	pacer   *pace.Pacer
	closed  atomic.Bool

	passphrase string
	validators *trust.List                 // nil if no ledger is to be confirmed
	trust      atomic.Pointer[trust.State] // that of current

	// tail has the last ledgers' writes while a feed listens.
	tail history.Tail

	// lifetime ends at Close, and with it every merge and long call.
	lifetime context.Context
	stop     context.CancelCauseFunc

	// turn is held for every change, and to delete files. It guards the fields below it.
	turn  sync.Mutex
	state state
	// merging ends with the lifetime, and at a jump.
	merging    context.Context
	stopMerges context.CancelCauseFunc
	group      group
	// scanAhead is the eviction scan that was last started early, or nil.
	scanAhead *ledgerend.ScanAhead
	// narrowed is a retention that may drop ledgers, and so waits for a commit.
	narrowed *history.Retention
	// replaced are the versions before current that may still have references.
	replaced []*version.Version

	// mu guards what readers need. Changing current takes the turn too.
	mu       sync.Mutex
	current  *version.Version
	watchers []*Watcher // replaced, never changed in place
}

// Start takes over a storage and its last committed ledger. After an error the storage is detached.
func Start(storage *version.Storage, last *version.Version) (*Writer, error) {
	w := &Writer{storage: storage, pacer: pace.New(), current: last}
	w.lifetime, w.stop = context.WithCancelCause(context.Background())
	w.merging, w.stopMerges = context.WithCancelCause(w.lifetime)
	if !storage.ReadOnly {
		w.recent = storage.DB.NewRecent(budget.EntryCache.Of(storage.Memory), budget.KeyFilter.Of(storage.Memory))
		if err := w.resume(); err != nil {
			w.halt()
			return nil, storage.Abandon(err)
		}
	}
	w.passphrase, w.validators = last.Passphrase, last.Trust.For(last.Passphrase)
	w.trust.Store(&last.Trust)
	return w, nil
}

// resume brings what an older release wrote up to date and clears away what a crash left. Then it restarts the merges
// and the sealed ledger.
func (w *Writer) resume() error {
	s, v := w.storage, w.current
	err := s.DropOldPebble()
	switch {
	case err != nil:
	case v.OutgrewGuess():
		err = s.RedoGuesses(v)
	case v.Format < storedir.Format:
		err = s.Save(nil, v, 0)
	case v.Ledger() > 0:
		err = s.WriteCopies(v)
	}
	if err != nil {
		return err
	}
	if err := w.chooseValidators(); err != nil {
		return err
	}
	if err := w.loadSealed(); err != nil {
		return err
	}
	if err := w.sweep(); err != nil {
		return err
	}
	if err := v.Running.Start(w.merging, s.Files, w.pacer, v.Protocol()); err != nil || w.state.sealed == nil {
		return err
	}
	return w.state.sealed.resume(w.lifetime)
}

// Close ends all work and releases the directory.
func (w *Writer) Close() error {
	if w.closed.Swap(true) {
		return kv.ErrClosed
	}
	w.halt()
	var err error
	if w.storage.Unfinished == storedir.None && !w.storage.ReadOnly {
		err = w.storage.Settle(w.current)
	}
	return cmp.Or(err, w.storage.Detach(), w.storage.Close())
}

// halt ends all that runs on the storage.
func (w *Writer) halt() {
	w.stop(kv.ErrClosed)
	w.storage.DB.Drain()
	w.scanAhead.Wait()
	for _, v := range []*version.Version{w.current, w.group.last} {
		if v != nil {
			_ = v.Running.Finish(context.Background()) // only waits: the merges are cancelled
		}
	}
	if w.state.sealed != nil {
		w.state.sealed.release()
	}
	if w.recent != nil {
		w.recent.Rest()
	}
}

// Recent returns the writer's caches, which tests make tiny.
func (w *Writer) Recent() *kv.Recent { return w.recent }

// Storage returns the store's directory, Pebble and bucket files. The last two are for use inside Reading.
func (w *Writer) Storage() *version.Storage { return w.storage }

// Sequence returns the number of the last committed ledger, even after Close.
func (w *Writer) Sequence() uint32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.current.Ledger()
}

// Acquire returns the last committed ledger, with a reference that the caller drops.
func (w *Writer) Acquire() *version.Version {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.current.Ref()
	return w.current
}

// Reading runs work on the last committed ledger, which stays whole until it returns. Ledgers may close meanwhile.
func (w *Writer) Reading(ctx context.Context, work func(context.Context, *version.Version) error) error {
	return w.whileOpen(ctx, func(ctx context.Context) error {
		v := w.Acquire()
		defer v.Unref()
		return work(ctx, v)
	})
}

// whileOpen runs work unless the store is closed or has failed. Its context also ends when the store closes.
func (w *Writer) whileOpen(ctx context.Context, work func(context.Context) error) error {
	if err := w.storage.DB.Enter(); err != nil {
		return err
	}
	defer w.storage.DB.Leave()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := w.untilClose(ctx)
	defer cancel()
	return w.storage.Explain(work(ctx))
}

// writing is whileOpen with the turn.
func (w *Writer) writing(ctx context.Context, work func(context.Context) error) error {
	return w.whileOpen(ctx, func(ctx context.Context) error {
		if w.storage.ReadOnly {
			return version.ErrReadOnly
		}
		w.turn.Lock()
		defer w.turn.Unlock()
		defer w.pacer.Favour(0)()
		return work(ctx)
	})
}

func (w *Writer) untilClose(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(w.lifetime, func() { cancel(kv.ErrClosed) })
	return ctx, func() {
		unhook()
		cancel(nil)
	}
}
