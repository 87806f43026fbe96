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
	// OpenArchive, unless it is nil, opens the archive that Checkpoint is imported from if Dir has no store.
	OpenArchive func(context.Context) (*remote.Tree, error)
	// Checkpoint needs no Archive. A store that exists must have its Passphrase, and also its TrustedHash for as long as
	// it keeps that Ledger.
	Checkpoint store.Checkpoint
	Feed       Feed
}

// Run opens a store, or imports one, and follows a feed with a service beside it. The same call is right after any stop
// or crash. It listens from the start, and waits for the store's readers and for any server that is down.
//
// Without a Listener it ends when following does. With one it serves until ctx ends, and returns that error, even after
// a fault of the source, which the log and the health routes then show. Damage, a wrong ledger and failed storage always
// end it. A store of another network gives [server.ErrOptions].
func Run(ctx context.Context, p Plan, o Options) (done Followed, err error) {
	v, err := newService(o, p.Store.Memory, p.Store.Logger)
	if err != nil {
		return done, cmp.Or(err, v.Close())
	}
	v.follows = true
	v.listen()
	var s *store.Store
	err = v.persist(ctx, func(ctx context.Context) (err error) {
		s, err = v.openOrImport(ctx, &p)
		return err
	})
	if err == nil {
		err = v.keepCurrent(ctx, s, p, &done)
	}
	if err = cmp.Or(err, v.Close()); s != nil {
		err = cmp.Or(err, s.Close())
	}
	return done, err
}

// persist repeats an attempt for as long as it fails because a server is down.
func (v *Service) persist(ctx context.Context, attempt func(context.Context) error) error {
	loop := retry.Loop{Retryable: func(err error) bool { return errors.Is(err, remote.ErrUnavailable) }}
	loop.Notify = func(cause error, pause time.Duration) {
		v.log.Warn("a server is down; waiting for it", "error", cause, "pause", pause.Round(time.Millisecond))
	}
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
	s, err = v.openAfterReaders(ctx, p)
	if p.OpenArchive == nil || !errors.Is(err, fault.ErrNoStore) && !errors.Is(err, store.ErrUnfinished) {
		return s, err
	}
	archive, err := p.OpenArchive(ctx)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	p.Checkpoint.Archive = archive
	return store.Import(progress.With(ctx, func(now progress.Report) {
		progress.Send(ctx, now)
		v.activity.Importing.Store(true)
		v.activity.ImportDone.WithLabelValues(now.Step).Set(float64(now.Done))
		if now.Total > 0 {
			v.activity.ImportTotal.WithLabelValues(now.Step).Set(float64(now.Total))
		}
	}), p.Dir, p.Checkpoint, &p.Store)
}

func (v *Service) openAfterReaders(ctx context.Context, p *Plan) (s *store.Store, err error) {
	loop := retry.Loop{Backoff: lockPause, MaxBackoff: lockPause, Retryable: func(err error) bool { return errors.Is(err, fault.ErrBeingRead) }}
	loop.Notify = func(error, time.Duration) {
		if loop.Failures() == 1 {
			v.log.Info("waiting for the commands that are reading the store to end", "dir", p.Dir)
		}
	}
	err = loop.Do(ctx, func() (err error) {
		s, err = store.Open(p.Dir, &p.Store)
		return err
	})
	return s, err
}

// keepCurrent is all that Run does with an open store.
func (v *Service) keepCurrent(ctx context.Context, s *store.Store, p Plan, done *Followed) error {
	if err := cmp.Or(p.checkNetwork(s), p.checkTrustedHash(s)); err != nil {
		return err
	}
	if err := v.attach(s); err != nil {
		return err
	}
	v.log.Info("the store is open", "ledger", s.Sequence())
	v.spawn(&v.servers, v.watch)
	err := v.persist(ctx, func(ctx context.Context) error { return v.follow(ctx, p.Feed, done) })
	v.noteStop(ctx, p.Feed, err)
	switch {
	case err == nil && v.options.Listener == nil:
		return v.Shutdown(ctx)
	case err != nil && (v.options.Listener == nil || obstacleOf(err) == ""):
		return err
	case err != nil:
		v.log.Error("following has stopped; serving the last ledger until a signal", "reason", obstacleOf(err), "error", err)
	}
	return cmp.Or(v.Wait(ctx), ctx.Err())
}

// checkNetwork keeps a store of one network from being served in another's name.
func (p Plan) checkNetwork(s *store.Store) error {
	held, err := passphraseOf(s)
	if wanted := p.Checkpoint.Passphrase; held != "" && wanted != "" && held != wanted {
		return fault.New(server.ErrOptions, "the store in %s is of the network %q, not %q; give another directory", p.Dir, held, wanted)
	}
	return err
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

// watch returns the damage that a query has met, or the failure of work in the background.
func (v *Service) watch(ctx context.Context) error {
	for retry.Sleep(ctx, checkEvery) == nil {
		if err := v.queries.Err(); err != nil {
			return err
		}
	}
	return nil
}
