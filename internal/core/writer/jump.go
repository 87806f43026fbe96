package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/core/rebuild"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
)

var errJumped = errors.New("the store has jumped to a later checkpoint")

// Jump moves the store to a later checkpoint. checked, unless nil, sees the jump before it is made.
func (w *Writer) Jump(ctx context.Context, to rebuild.Checkpoint, checked func(context.Context, *rebuild.Jump) error) error {
	return w.writing(ctx, func(ctx context.Context) error {
		if w.phase() != sealed {
			if err := w.check(follow); err != nil {
				return err
			}
		}
		from := w.Acquire()
		release := sync.OnceFunc(from.Unref)
		defer release()
		jump, err := to.PlanJump(ctx, w.storage, from)
		if err != nil {
			return err
		}
		if err := w.checkHook(jump.To, checked != nil); err != nil {
			return err
		}
		if err := w.prepareJump(jump.To); err != nil {
			return err
		}
		if err = jump.Fetch(ctx); err == nil && checked != nil {
			err = checked(ctx, jump)
		}
		var obsolete kv.Writes
		pending := w.state.sealed
		if pending != nil {
			pending.unsaveIn(&obsolete)
		}
		if err == nil {
			jump.To.Hooked = checked != nil
			err = jump.Switch(ctx, &obsolete)
		}
		if err != nil {
			return fmt.Errorf("jumping to ledger %d: %w", jump.To.Ledger(), err)
		}
		// The jump is durable, so a failure from here on is the next call's to report.
		if release(); pending != nil {
			w.storage.Logger.Warn("dropping a ledger that a node sealed but never committed", "ledger", pending.Sequence())
			w.take(abort, state{})
			pending.release()
		}
		if err := w.land(jump.To); err != nil {
			_ = w.storage.Latch.Trip(err)
		}
		return nil
	})
}

func (w *Writer) checkHook(to *version.Version, hasHook bool) error {
	switch {
	case w.current.Hooked && !hasHook:
		return fault.New(fault.ErrIndexerBehind, "an indexer's hook has seen the store's ledgers up to %d, and would miss the changes of a jump; nothing was changed", w.current.Ledger())
	case hasHook && w.storage.ConfirmedOnly && to.Trust.Confirmed < to.Ledger():
		return fault.New(fault.ErrUnconfirmed, "the hook takes only confirmed ledgers, so a jump to ledger %d needs its trusted hash", to.Ledger())
	default:
		return nil
	}
}

// prepareJump names the buckets that a restart must not delete, and deletes those of an earlier attempt.
func (w *Writer) prepareJump(to *version.Version) error {
	w.storage.WarnOfGuess(to.Last)
	err := w.amend(nil, func(v *version.Version) {
		v.Wanted = nil
		for _, hash := range version.HashesOf(to.NamedFiles()) {
			v.Wanted = append(v.Wanted, bucketlist.Hash(hash))
		}
	})
	if err == nil { // it may have been published unconfirmed, and no header will tie that archive to the store
		err = w.storage.NoteCheckpoint(w.current.Checkpoint)
	}
	if err != nil {
		return err
	}
	return w.sweep()
}

// land gives up all that the writer knows of the ledger before a jump, and shows the new one to readers.
func (w *Writer) land(to *version.Version) error {
	w.stopMerges(errJumped)
	_ = w.current.Running.Finish(context.Background()) // only waits: the merges are cancelled
	w.merging, w.stopMerges = context.WithCancelCause(w.lifetime)
	w.scanAhead.Wait()
	w.scanAhead = nil
	if err := w.storage.DB.Flush(); err != nil {
		return err
	}
	w.recent.Forget()
	err := to.Running.Start(w.merging, w.storage.Files, w.pacer, to.Protocol())
	w.install(to)
	w.announce(to.Ledger(), 0)
	return cmp.Or(err, w.sweep())
}
