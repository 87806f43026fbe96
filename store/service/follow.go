package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/edge/activity"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/source"
)

// A Feed says which ledgers to follow.
type Feed struct {
	// From is a location as [source.Open] takes it.
	From string
	// Source says how to read it. The service sets its Passphrase, Memory, Logger, Tip and Retried.
	Source source.Options
	// Until is the last ledger to apply. Zero means all that the source gives.
	Until uint32
	// KeepHistory, unless it is nil, goes to [store.Store.SetRetention] with TrimHistory, once the source has opened.
	KeepHistory *store.Retention
	TrimHistory bool
}

// Followed says what following has done. It holds even with an error.
type Followed struct {
	// Skipped are the ledgers that the store had already.
	Applied, Skipped int
	// Ledger is the store's last, or zero if the source was never opened.
	Ledger uint32
}

// Follow applies a feed's ledgers, durably on return, until they end, ctx ends or the service fails. It drops a ledger
// that is sealed but not committed. The health routes then say why following has stopped, and queries are still answered.
// Its errors are those of [source.Open] and [store.Store.Follow].
func (v *Service) Follow(ctx context.Context, feed Feed) (done Followed, err error) {
	err = v.whileAlive(ctx, func(ctx context.Context) error { return v.follow(ctx, feed, &done) })
	v.noteStop(ctx, feed, err)
	return done, err
}

// whileAlive runs work with a context that also ends with the service, whose failure then counts first.
func (v *Service) whileAlive(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(v.life, cancel)()
	err := work(ctx)
	return cmp.Or(v.failure(), err)
}

// follow opens the source once, and adds what it applies to done.
func (v *Service) follow(ctx context.Context, feed Feed, done *Followed) (err error) {
	defer func() {
		if errors.Is(err, source.ErrFailed) || errors.Is(err, source.ErrGone) {
			v.activity.SourceErrors.Inc()
		}
	}()
	s, o := v.store, feed.Source
	if o.Passphrase, err = passphraseOf(s); err != nil {
		return err
	}
	// The store checks Until too, but only once a sealed ledger has been dropped.
	start := s.Sequence()
	if feed.Until != 0 && feed.Until < start {
		return fmt.Errorf("cannot stop at ledger %d: the store is at ledger %d already; import an earlier checkpoint into a new directory", feed.Until, start)
	}
	o.Memory, o.Logger = v.options.Server.Memory, v.log
	o.Tip = func(ledger uint32) { v.activity.SourceTip.WithLabelValues().Set(float64(ledger)) }
	o.Retried = func(error) { v.activity.SourceErrors.Inc() }
	ledgers, err := source.Open(ctx, feed.From, o)
	if err != nil {
		return err
	}
	defer ledgers.Close()
	if feed.KeepHistory != nil {
		if err := s.SetRetention(*feed.KeepHistory, feed.TrimHistory); err != nil {
			return err
		}
	}
	done.Ledger = start
	if sealed := s.Pending(); sealed != nil && feed.Until == start {
		return nil
	} else if sealed != nil {
		v.log.Warn("dropping a ledger that a node sealed but never committed", "ledger", start+1)
		if err := sealed.Abort(); err != nil {
			return err
		}
	}

	total := max(int64(feed.Until)-int64(start), 0)
	// FollowOptions.Committed would make every ledger wait for a sync of its own.
	defer (*writer.Writer)(s).OnCommit(func(ledger uint32, _ time.Duration) {
		progress.Send(ctx, progress.Report{Step: "following", Done: int64(ledger - start), Total: total, Unit: "ledgers", Ledger: ledger})
	})()
	stats, err := s.Follow(ctx, ledgers, store.FollowOptions{Until: feed.Until})
	if err == nil && stats.Applied == 0 && feed.Until == 0 {
		v.log.Warn("the source has no ledger after the store's", "ledger", start)
	}
	done.Applied += stats.Applied
	done.Skipped += stats.Skipped
	done.Ledger += uint32(stats.Applied)
	return err
}

func passphraseOf(s *store.Store) (string, error) {
	snapshot, err := s.Snapshot()
	if err != nil {
		return "", err
	}
	defer snapshot.Close()
	return snapshot.Passphrase(), nil
}

// noteStop tells the health routes why following has ended.
func (v *Service) noteStop(ctx context.Context, feed Feed, cause error) {
	progress.Send(ctx, progress.Report{})
	stop := activity.Stop{Reason: "the source has ended", IsFault: cause != nil}
	switch {
	case ctx.Err() != nil:
		return
	case errors.Is(cause, fault.ErrUnvouched):
		stop.Reason = "validators do not vouch for the source's ledgers"
	case cause != nil:
		stop.Reason = cmp.Or(obstacleOf(cause), "a ledger could not be applied")
	case feed.Until != 0:
		stop.Reason = "the store has reached --until"
	}
	v.activity.Stopped.Store(&stop)
	if cause == nil && v.options.Listener != nil {
		v.log.Info("following has ended; serving until a signal", "reason", stop.Reason)
	}
}

// obstacles are the errors of following that say nothing against the store. Any client may read a reason, so none
// quotes the error, which names the source. The first that matches counts.
var obstacles = []struct {
	class  error
	reason string
}{
	{source.ErrGone, "the source has moved past the store"},
	{fault.ErrGap, "the source lacks the next ledger"},
	{ledgerend.ErrNoCorrections, "the next ledger needs --corrections"},
	{store.ErrUnsupported, "this release cannot follow the next ledger"},
	{store.ErrTooLarge, "the next ledger is too large"},
	{fault.ErrOtherNetwork, "the source is of another network"},
	{fault.ErrBadMeta, "the source gave a ledger that cannot be read"},
	{source.ErrFailed, "the source has failed"},
}

// obstacleOf says why following cannot go on. It returns nothing for an error that must end the program.
func obstacleOf(err error) string {
	for _, obstacle := range obstacles {
		if errors.Is(err, obstacle.class) && !errors.Is(err, store.ErrFailed) {
			return obstacle.reason
		}
	}
	return ""
}
