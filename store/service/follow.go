package service

// This file decides what to do when a source ends, fails or is wrong.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/source"
)

// doubtTime is how long a contradiction from one source may wait for another source to refute it.
const doubtTime = 2 * time.Minute

// A Feed says which ledgers to follow.
type Feed struct {
	// From are the sources, best first. Each ledger comes from the first that has it and is right about it.
	From []Origin
	// Source says how to read them. The service sets its Header, Passphrase, Memory, Logger, Tip and Retried.
	Source source.Options
	// Until is the last ledger to apply. Zero means all that the sources give.
	Until uint32
	// KeepHistory, unless it is nil, goes to [store.Store.SetRetention] with TrimHistory, once a source has opened.
	KeepHistory *store.Retention
	TrimHistory bool
}

// An Origin is a source of ledgers.
type Origin struct {
	// Location is as [source.Open] takes it. A pipe cannot be one of several.
	Location string
	Header   http.Header
}

// Followed says what following has done. It holds even with an error.
type Followed struct {
	// Skipped are the ledgers that the store had already.
	Applied, Skipped int
	// Ledger is the store's last, or zero if no source was ever opened.
	Ledger uint32
}

// Follow applies a feed's ledgers, durably on return, until they end, ctx ends or the service fails. It gives up once
// every source has failed. It drops a ledger that is sealed but not committed. The health routes then say why following
// has stopped, and queries are still answered. Its errors are those of [source.Open] and [store.Store.Follow].
func (v *Service) Follow(ctx context.Context, feed Feed) (done Followed, err error) {
	err = v.follow(ctx, &feeder{Feed: feed, done: &done})
	return done, err
}

// A feeder is one call that follows a feed.
type feeder struct {
	Feed
	done *Followed
	// plan is nil outside [Run]. With one, a server or a lake is never given up, and its archive serves jumps.
	plan *Plan

	*Service
	inputs   []*input
	chosen   *input
	supplier *input // of the store's last ledger, or nil if that came before this call
	prepared bool
	pause    retry.Loop
	// advanced is when the store last got a ledger, or when following began.
	advanced time.Time
	jumpTook time.Duration // the last time
}

func (v *Service) follow(ctx context.Context, f *feeder) error {
	f.Service, f.advanced = v, time.Now()
	f.pause = retry.Loop{Backoff: time.Second, Notify: f.notePause}
	err := v.whileAlive(ctx, f.run)
	progress.Send(ctx, progress.Report{})
	if gone, ok := errors.AsType[*source.GoneError](err); ok {
		gone.Checkpoint = landingForOperator(gone, f.retention())
	}
	if ctx.Err() == nil {
		f.noteEnd(err)
	}
	return err
}

// whileAlive runs work with a context that also ends with the service, whose failure then counts first.
func (v *Service) whileAlive(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(v.life, cancel)()
	err := work(ctx)
	return cmp.Or(v.failure(), err)
}

func (f *feeder) run(ctx context.Context) error {
	// The store checks Until too, but only once a sealed ledger has been dropped.
	start := f.store.Sequence()
	if f.Until != 0 && f.Until < start {
		return fmt.Errorf("cannot stop at ledger %d: the store is at ledger %d already; import an earlier checkpoint into a new directory", f.Until, start)
	}
	if err := cmp.Or(f.store.Confirmation().Suspect, f.makeInputs()); err != nil {
		return err
	}
	defer f.closeInputs()
	// FollowOptions.Committed would make every ledger wait for a sync of its own.
	last := start
	defer (*writer.Writer)(f.store).OnCommit(func(ledger uint32, _ time.Duration) {
		if ledger == last {
			return // a ledger that is announced again is no progress
		}
		last = ledger
		f.activity.Stopped.Store(nil)
		progress.Send(ctx, progress.Report{Step: "following", Done: int64(ledger - start), Total: max(int64(f.Until)-int64(start), 0), Unit: "ledgers", Ledger: ledger})
	})()
	for ended := false; ; {
		var err error
		if r := f.choose(ctx); r != nil {
			ended, err = f.read(ctx, r)
		} else if ctx.Err() == nil {
			ended, err = f.afterEmptyRound(ctx)
		}
		if err == nil && ended && f.Until == 0 && f.store.Sequence() == start {
			f.log.Warn("the source has no ledger after the store's", "ledger", start)
		}
		if err != nil || ended {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// prepare makes the changes that wait until a source has opened, since that may be mistyped.
func (f *feeder) prepare() error {
	if f.prepared {
		return nil
	}
	if f.KeepHistory != nil {
		if err := f.store.SetRetention(*f.KeepHistory, f.TrimHistory); err != nil {
			return err
		}
	}
	f.prepared, f.done.Ledger = true, f.store.Sequence()
	if sealed := f.store.Pending(); sealed != nil && f.Until != f.done.Ledger {
		f.log.Warn("dropping a ledger that a node sealed but never committed", "ledger", f.done.Ledger+1)
		return sealed.Abort()
	}
	return nil
}

// read follows one source for as long as that goes well. It returns only the errors that no other source could mend.
func (f *feeder) read(ctx context.Context, r *reading) (ended bool, err error) {
	defer r.close()
	if err := f.prepare(); err != nil || f.store.Pending() != nil {
		return true, err
	}
	follower := writer.Follower{Until: f.Until, Wary: len(f.inputs) > 1}
	err = follower.Follow(ctx, (*writer.Writer)(f.store), r)
	f.done.Applied, f.done.Skipped, f.done.Ledger = f.done.Applied+follower.Applied, f.done.Skipped+follower.Skipped, f.store.Sequence()
	if follower.Applied > 0 {
		f.pause.Reset()
		f.advanced, f.supplier = time.Now(), r.input
		f.askAgain(func(in *input) bool { return !in.ended })
	}
	switch {
	case ctx.Err() != nil, isUnsound(err), errors.Is(err, store.ErrSuspect), err == nil && f.Until != 0:
		return true, err
	case err != nil && !isOutOfReach(err) && isLocal(err):
		return true, err
	case r.isCut && (err == nil || errors.Is(err, fault.ErrGap) && !errors.As(err, new(fault.Gap))):
		r.wasCut = true
	default:
		r.failure, r.uphold, r.ended = err, follower.Uphold, r.hasEnded && !isWrong(err) && !errors.As(err, new(fault.Gap))
		f.noteFailure(r.input)
	}
	return false, nil
}

// isWrong reports whether a source has given a ledger that the store cannot take.
func isWrong(err error) bool {
	return err != nil && (!isOutOfReach(err) || errors.Is(err, store.ErrUnsupported))
}

// isLocal reports whether an error of following would be the same with any source.
func isLocal(err error) bool {
	return errors.As(err, new(*fs.PathError)) || errors.Is(err, store.ErrClosed) || errors.Is(err, store.ErrUnconfirmed) || errors.Is(err, ledgerend.ErrNoCorrections)
}

// isOutOfReach reports whether a source has failed to give the next ledger.
func isOutOfReach(err error) bool {
	return errors.Is(err, source.ErrFailed) || errors.Is(err, source.ErrGone) || errors.Is(err, fault.ErrGap)
}

// askAgain forgets the last outcome of some inputs, so that the next round includes them.
func (f *feeder) askAgain(which func(*input) bool) {
	for _, in := range f.inputs {
		if which(in) {
			in.failure, in.uphold, in.ended = nil, nil, false
		}
	}
}

// afterEmptyRound ends following, jumps, or pauses before the next round, once no source has given the next ledger.
func (f *feeder) afterEmptyRound(ctx context.Context) (ended bool, err error) {
	worthWaiting := slices.ContainsFunc(f.inputs, func(in *input) bool {
		return in.isSilent() || f.plan != nil && !in.isFile && !in.ended && !isWrong(in.failure)
	})
	var wrong, failure error
	for _, in := range f.inputs {
		// The ledgers in doubt are being served, so the other sources get only so long to speak.
		if in.uphold != nil && (!worthWaiting || time.Since(f.advanced) > doubtTime) {
			if in.failure = in.uphold(ctx); !errors.Is(in.failure, fault.ErrUnvouched) || errors.Is(in.failure, store.ErrSuspect) {
				return true, in.failure
			}
		}
		if failure = cmp.Or(failure, in.failure); isWrong(in.failure) {
			wrong = cmp.Or(wrong, in.failure)
		}
	}
	if wrong != nil && !worthWaiting {
		return true, wrong
	}
	if gone := f.nearestLedgers(); gone != nil && f.mayJump() {
		if err = f.prepare(); err != nil {
			return true, err
		}
		if err = f.jump(ctx, gone); err == nil || errors.Is(err, fault.ErrDisowned) || isUnsound(err) && !errors.Is(err, fault.ErrBadArchive) {
			f.done.Ledger = f.store.Sequence()
			f.askAgain(func(*input) bool { return true })
			return false, err
		}
		failure, worthWaiting = fmt.Errorf("%w\n%w", gone, err), worthWaiting || errors.Is(err, remote.ErrUnavailable)
	}
	if failure == nil && !worthWaiting && f.Until > f.store.Sequence() {
		failure = fault.New(fault.ErrGap, "the sources ended with the store at ledger %d, before ledger %d", f.store.Sequence(), f.Until)
	}
	if !worthWaiting {
		return true, failure
	}
	if failure != nil {
		_ = f.pause.Failed(ctx, failure) // it gives up only when ctx ends
	}
	f.askAgain(func(in *input) bool {
		return !in.isFile && !in.ended || errors.Is(failure, remote.ErrUnavailable) && in.canRewind
	})
	return false, nil
}
