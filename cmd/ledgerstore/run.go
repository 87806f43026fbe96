package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/edge/control"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/source"
)

// checkEvery is how often run looks for a failure that no ledger has brought to light.
const checkEvery = time.Second

func (a *app) runCommand() *cobra.Command {
	var following followFlags
	var importing importFlags
	var publishTo string
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Import if there is no store, then follow and serve",
		Long: `Import if there is no store, then follow and serve until a signal. The same line is right after any stop or crash.

It listens from the start, and /readyz fails until it has a state. It waits for a source or an archive that is down. If
the source fails for good, has moved past the store or gives a ledger that cannot be followed, run keeps serving the
last ledger, fails /readyz and getHealth, and logs why. Damage, a wrong ledger or failed storage ends it. Without
--listen, it ends when following does.

Each flag can come from the environment: --max-lag from $LEDGERSTORE_MAX_LAG, and so on. The command line wins.`,
		Example: `  ledgerstore run --network testnet --from https://rpc.example.org --listen 8000
  ledgerstore run --archive s3://bucket/archive --from s3://bucket/lake --publish-to ./archive`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f, err := a.newFollower(following)
			if err != nil {
				return err
			}
			r := &runner{follower: f}
			if r.origin, err = importing.parse(); err != nil {
				return err
			}
			if publishTo != "" {
				if r.target, err = a.openTarget(cmd.Context(), publishTo); err != nil {
					return err
				}
				defer r.target.Close()
			}
			return r.stayUp(cmd.Context())
		},
	}
	following.register(cmd)
	importing.register(cmd)
	importing.header = addNamedHeaderFlag(cmd, "archive-header", "archive")
	cmd.Flags().StringVar(&publishTo, "publish-to", "", "publish each checkpoint to the archive at this `path`, or file, s3 or gs URL")
	a.addLogFormatFlag(cmd)
	takeFlagsFromEnvironment(cmd)
	return cmd
}

// A runner is a follower that can make its own store, and that outlasts the faults of its source.
type runner struct {
	*follower
	origin origin
	target control.Archive // nil unless checkpoints are published
}

func (r *runner) stayUp(ctx context.Context) error {
	err := r.web.listen(ctx, func(ctx context.Context) error {
		return r.hold(ctx, r.openOrImport, func(ctx context.Context, s *store.Store) error {
			return r.web.serve(ctx, s, func(ctx context.Context) error { return r.work(ctx, s) })
		})
	})
	hasAnEnd := r.flags.until != 0 && r.flags.listen == ""
	if ctx.Err() != nil && !hasAnEnd && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		err = nil // a signal is how a service ends
	}
	return cmp.Or(err, r.printResult())
}

func (r *runner) openOrImport(ctx context.Context) (s *store.Store, err error) {
	err = r.persist(ctx, func() error {
		s, err = r.afterReaders(ctx, r.open)
		if !errors.Is(err, fault.ErrNoStore) && !errors.Is(err, store.ErrUnfinished) {
			return err
		}
		if r.origin.location == "" {
			return usagef("%v; give --archive or --network to import one", err)
		}
		s, err = r.importStore(store.WithProgress(ctx, func(now store.Progress) {
			r.progress.bytes(now)
			r.web.Importing(now)
		}), r.origin, r.options)
		return err
	})
	return s, err
}

// work follows, publishes and watches an open store. Whichever of them fails ends the others.
func (r *runner) work(ctx context.Context, s *store.Store) error {
	if err := cmp.Or(r.checkNetwork(s), r.checkTrustedHash(s)); err != nil {
		return err
	}
	r.log.Info("the store is open", "ledger", s.Sequence())
	group, ctx := errgroup.WithContext(ctx)
	followed := make(chan struct{})
	if r.target != nil {
		p := newPublisher(s, r.target, r.web.Monitor, r.log)
		defer (*writer.Writer)(s).OnCommit(p.committed)()
		group.Go(func() error { return p.keepUp(ctx, followed) })
	}
	if r.web.queries != nil {
		group.Go(func() error { return r.watch(ctx) })
	}
	group.Go(func() error {
		err := r.persist(ctx, func() error {
			err := r.follow(ctx, s)
			if errors.Is(err, source.ErrFailed) || errors.Is(err, source.ErrGone) {
				r.web.SourceFailed()
			}
			return err
		})
		if err != nil && (r.flags.listen == "" || obstacleOf(err) == "") {
			return err
		}
		r.progress.finish()
		r.linger(ctx, err)
		close(followed)
		return nil
	})
	return group.Wait()
}

// checkNetwork keeps a store of one network from being served in another's name.
func (r *runner) checkNetwork(s *store.Store) error {
	snapshot, err := s.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if held, wanted := snapshot.Passphrase(), r.origin.Passphrase; held != "" && wanted != "" && held != wanted {
		return usageError{fmt.Errorf("the store in %s is of the network %q, and --network is %q; give another --dir", r.dir, held, wanted)}
	}
	return nil
}

// checkTrustedHash holds a store that exists to --trusted-hash, for as long as it keeps the ledger that --ledger names.
func (r *runner) checkTrustedHash(s *store.Store) error {
	if r.origin.Ledger == 0 || r.origin.TrustedHash == (xdr.Hash{}) {
		return nil
	}
	snapshot, err := query.Moment{Ledger: &r.origin.Ledger}.Snapshot(s)
	if errors.Is(err, store.ErrNotKept) {
		return nil
	} else if err != nil {
		return err
	}
	defer snapshot.Close()
	if held := snapshot.Header().Hash; held != r.origin.TrustedHash {
		return fault.New(store.ErrHashMismatch, "ledger %d of the store in %s has the hash %x, not the trusted %x; give another --dir", r.origin.Ledger, r.dir, held, r.origin.TrustedHash)
	}
	return nil
}

// persist repeats an attempt for as long as it fails because a server is down.
func (r *runner) persist(ctx context.Context, attempt func() error) error {
	loop := retry.Loop{Retryable: func(err error) bool { return errors.Is(err, remote.ErrUnavailable) }}
	loop.Notify = func(cause error, pause time.Duration) {
		r.log.Warn("a server is down; waiting for it", "error", cause, "pause", pause.Round(time.Millisecond))
	}
	return loop.Do(ctx, attempt)
}

// watch returns the damage that a query has met, or the failure of work in the background.
func (r *runner) watch(ctx context.Context) error {
	for retry.Sleep(ctx, checkEvery) == nil {
		if err := r.web.queries.Err(); err != nil {
			return err
		}
	}
	return ctx.Err()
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
