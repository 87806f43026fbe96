package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/server"
)

const (
	// checkEvery is how often Run looks for a failure that no ledger has brought to light.
	checkEvery = time.Second
	lockPause  = 25 * time.Millisecond
)

// A Plan says where [Run] keeps its store, and where the state and the ledgers come from.
type Plan struct {
	Dir   string
	Store store.Options
	// Corrections, unless it is nil, fetches Store.Corrections.
	Corrections func(context.Context) ([]byte, error)
	// OpenArchive, unless it is nil, opens the archive that Checkpoint is imported from if Dir has no store. Jumps and
	// repairs use it too.
	OpenArchive func(context.Context) (*remote.Tree, error)
	// Checkpoint needs no Archive. A store that exists must have its Passphrase, and also its TrustedHash for as long as
	// it keeps that Ledger.
	Checkpoint store.Checkpoint
	Feed       Feed

	readPipe bool // the source has been opened, and cannot be again
}

// Run opens a store, or imports one, and follows a feed with a service beside it. The same call is right after any stop
// or crash. It listens from the start, waits for the store's readers, and never gives up on a server or a lake.
//
// If no source has the next ledger it jumps to a later checkpoint, unless the store keeps all history. It repairs damage
// if that gives up nothing. Other damage, a ledger on which all sources are wrong and failed storage end it.
//
// Without a Listener it also ends when following does. With one it serves until ctx ends, and returns that error.
// A store of another network gives [server.ErrOptions].
func Run(ctx context.Context, p Plan, o Options) (done Followed, err error) {
	v, err := newService(o, p.Store.Memory, p.Store.Logger)
	if err != nil {
		return done, cmp.Or(err, v.Close())
	}
	v.listen()
	for repaired := (repairs{}); ; {
		err = v.whileAlive(ctx, func(ctx context.Context) error { return v.runOnce(ctx, &p, &done) })
		if !errors.Is(err, store.ErrCorrupt) || errors.Is(err, fault.ErrBadArchive) {
			break
		}
		if err = v.repair(ctx, &p, err, repaired); err == nil && p.readPipe {
			err = errors.New("the store was damaged and has been repaired, but a pipe cannot be read again; start it again with its source")
		}
		if err != nil {
			break
		}
	}
	return done, cmp.Or(err, v.Close())
}

// runOnce has the store open for its length. The listener outlasts it, so the rest has a service of its own.
func (v *Service) runOnce(ctx context.Context, p *Plan, done *Followed) error {
	var s *store.Store
	err := v.retryWhileDown(ctx, func(ctx context.Context) (err error) {
		s, err = v.openOrImport(ctx, p)
		return err
	})
	if v.activity.Busy.Store(nil); err != nil {
		return err
	}
	inner := v.withoutListener()
	inner.follows = true
	if err = inner.keepCurrent(ctx, s, p, done); errors.Is(err, store.ErrCorrupt) {
		v.activity.Busy.Store(new("repairing"))
		v.activity.Detach()
		v.activity.Stopped.Store(nil)
	}
	return cmp.Or(err, inner.Close(), s.Close())
}

// retryWhileDown repeats an attempt for as long as it fails because a server is down.
func (v *Service) retryWhileDown(ctx context.Context, attempt func(context.Context) error) error {
	loop := retry.Loop{Retryable: func(err error) bool { return errors.Is(err, remote.ErrUnavailable) }, Notify: v.noteOutage}
	return v.whileAlive(ctx, func(ctx context.Context) error {
		return loop.Do(ctx, func() error { return attempt(ctx) })
	})
}

func (v *Service) openOrImport(ctx context.Context, p *Plan) (s *store.Store, err error) {
	if p.Corrections != nil && p.Store.Corrections == nil { // an earlier attempt may have fetched them
		if p.Store.Corrections, err = p.Corrections(ctx); err != nil {
			return nil, err
		}
	}
	err = v.afterReaders(ctx, p, func() (err error) {
		s, err = store.Open(p.Dir, &p.Store)
		return err
	})
	if p.OpenArchive == nil || !errors.Is(err, fault.ErrNoStore) && !errors.Is(err, store.ErrUnfinished) {
		return s, err
	}
	archive, err := p.OpenArchive(ctx)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	p.Checkpoint.Archive = archive
	v.activity.Busy.Store(new("importing"))
	return store.Import(v.measuring(ctx), p.Dir, p.Checkpoint, &p.Store)
}

// measuring returns a context whose progress goes to the metrics too.
func (v *Service) measuring(ctx context.Context) context.Context {
	return progress.With(ctx, func(now progress.Report) {
		progress.Send(ctx, now)
		v.activity.ImportDone.WithLabelValues(now.Step).Set(float64(now.Done))
		if now.Total > 0 {
			v.activity.ImportTotal.WithLabelValues(now.Step).Set(float64(now.Total))
		}
	})
}

// afterReaders repeats work for as long as commands that read the store keep it locked.
func (v *Service) afterReaders(ctx context.Context, p *Plan, work func() error) error {
	loop := retry.Loop{Backoff: lockPause, MaxBackoff: lockPause, Retryable: func(err error) bool { return errors.Is(err, fault.ErrBeingRead) }}
	loop.Notify = func(error, time.Duration) {
		if loop.Failures() == 1 {
			v.log.Info("waiting for the commands that are reading the store to end", "dir", p.Dir)
		}
	}
	return loop.Do(ctx, work)
}

// keepCurrent is all that Run does with an open store.
func (v *Service) keepCurrent(ctx context.Context, s *store.Store, p *Plan, done *Followed) error {
	if err := cmp.Or(p.checkNetwork(s), p.checkTrustedHash(s)); err != nil {
		return err
	}
	if err := v.attach(s); err != nil {
		return err
	}
	v.log.Info("the store is open", "ledger", s.Sequence())
	v.spawn(&v.servers, v.watch)
	f := &feeder{Feed: p.Feed, done: done, plan: p}
	if p.OpenArchive != nil {
		v.spawn(&v.servers, func(ctx context.Context) error { return v.watchForReset(ctx, p) })
	}
	err := v.follow(ctx, f)
	switch p.readPipe = f.prepared && !f.inputs[0].canRewind; {
	case err == nil && !v.serves:
		return v.Shutdown(ctx)
	case err != nil && (!v.serves || obstacleOf(err) == ""):
		return err
	case err != nil:
		v.log.Error("following has stopped; serving the last ledger until a signal", "reason", obstacleOf(err), "error", err)
	}
	return cmp.Or(v.Wait(ctx), ctx.Err())
}

// checkNetwork keeps a store of one network from being served in another's name.
func (p Plan) checkNetwork(s *store.Store) error {
	held := (*writer.Writer)(s).Passphrase()
	if wanted := p.Checkpoint.Passphrase; held != "" && wanted != "" && held != wanted {
		return fault.New(server.ErrOptions, "the store in %s is of the network %q, not %q; give another directory", p.Dir, held, wanted)
	}
	return nil
}

func (p Plan) checkTrustedHash(s *store.Store) error {
	ledger, trusted := p.Checkpoint.Ledger, p.Checkpoint.TrustedHash
	if ledger == 0 || trusted == (xdr.Hash{}) {
		return nil
	}
	snapshot, err := s.SnapshotAt(ledger)
	if errors.Is(err, store.ErrNotKept) {
		return nil
	} else if err != nil {
		return err
	}
	defer snapshot.Close()
	if held := snapshot.Header().Hash; held != trusted {
		return fault.New(store.ErrHashMismatch, "ledger %d of the store in %s has the hash %x, not the trusted %x; give another directory", ledger, p.Dir, held, trusted)
	}
	return nil
}

// watch returns the damage that a query or a command has met, or the failure of work in the background.
func (v *Service) watch(ctx context.Context) error {
	for retry.Sleep(ctx, checkEvery) == nil {
		if err := v.queries.Err(); err != nil {
			return err
		}
		if damage := v.damage.Load(); damage != nil {
			_ = retry.Sleep(ctx, checkEvery) // the command that met it gets its answer first
			return *damage
		}
	}
	return nil
}
