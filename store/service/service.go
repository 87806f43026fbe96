// Package service keeps an open store useful to the world around it. It answers queries over HTTP, publishes
// checkpoints, builds indexes, reports health, and lets the ledgerstore command work on the store through its socket.
//
// A node that closes its own ledgers calls [Start] on its store. A program that follows a network calls [Run], which
// also imports a store if there is none. docs/running.md describes both.
package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/edge/activity"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	"github.com/ledgerstore/ledgerstore/internal/edge/upkeep"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
)

// Options say what a service does. With the zero value it only answers on the store's socket.
type Options struct {
	// Listener, unless it is nil, gets queries, health checks and metrics. The service closes it, even if it fails to start.
	Listener net.Listener
	// Server says how queries are answered. Its Memory and Logger are the store's by default.
	Server server.Options
	// Watch are the contracts whose soonest expiry /metrics shows.
	Watch []xdr.ContractId
	// PublishTo, unless it is nil, gets the store's last checkpoint, and each later one once it is confirmed. No ledger
	// waits for it. While it is down or slow the store keeps the checkpoints queued, across restarts too.
	PublishTo store.WritableArchive
	// PublishQueue is the most bytes of buckets that queued checkpoints keep on disk: 8 GiB by default. Past that, or past
	// 256 checkpoints, the oldest is dropped, which the log and the metrics report.
	PublishQueue int64
	// Indexes are built between ledgers, unless the store has them. One that cannot be built is logged and left out.
	Indexes []store.Index
}

// A Service is the work that goes on beside an open store. It is safe for concurrent use.
//
// It fails, and stops all of that work, if its listener fails or if publishing or indexing finds the store unsound.
type Service struct {
	options  Options
	log      *slog.Logger
	monitor  *server.Monitor
	activity *activity.Activity
	store    *store.Store
	queries  *server.Handler
	serves   bool                  // this service, or the one that outlasts it, has a listener
	follows  bool                  // every ledger comes from a source, and none from a node
	tip      atomic.Uint32         // the newest ledger that a source has claimed
	damage   atomic.Pointer[error] // that a command on the socket has met

	life      context.Context //nolint:containedctx // its cause is the service's failure, or errStopped
	stop      context.CancelCauseFunc
	finishing context.Context //nolint:containedctx // it ends when no more ledgers will come
	finish    context.CancelFunc
	// servers run until the service stops. chores end by themselves once it is finishing.
	servers, chores sync.WaitGroup
	closeQueries    sync.Once
}

var errStopped = errors.New("the service is closed")

// Start runs a service on an open store, and returns at once. Close the service before the store.
// It fails with [server.ErrOptions], or with the error of [store.Store.Snapshot].
//
// A store that is read-only, or not on the operating system's disk, gets no socket.
func Start(s *store.Store, o Options) (*Service, error) {
	storage := (*writer.Writer)(s).Storage()
	v, err := newService(o, storage.Memory, storage.Logger)
	if err == nil {
		err = v.attach(s)
	}
	if err != nil {
		return nil, cmp.Or(err, v.Close())
	}
	v.listen()
	return v, nil
}

// newService returns a service that needs closing, even with an error.
func newService(o Options, memory int64, log *slog.Logger) (v *Service, err error) {
	o.Server.Memory, o.Server.Logger = cmp.Or(o.Server.Memory, memory), cmp.Or(o.Server.Logger, log, slog.New(slog.DiscardHandler))
	v = alive(&Service{options: o, log: o.Server.Logger, serves: o.Listener != nil})
	if v.monitor, err = server.NewMonitor(&o.Server); err != nil {
		return v, err
	}
	v.activity = activity.Of(v.monitor)
	for _, contract := range o.Watch {
		if !slices.Contains(v.activity.Watched, contract) {
			v.activity.Watched = append(v.activity.Watched, contract)
		}
	}
	return v, nil
}

func alive(v *Service) *Service {
	v.life, v.stop = context.WithCancelCause(context.Background())
	v.finishing, v.finish = context.WithCancel(v.life)
	return v
}

// withoutListener returns a service that reports to the same monitor, and can be closed by itself.
func (v *Service) withoutListener() *Service {
	inner := alive(&Service{options: v.options, log: v.log, monitor: v.monitor, activity: v.activity, serves: v.serves})
	inner.options.Listener = nil
	return inner
}

// spawn runs work whose error is the service's failure.
func (v *Service) spawn(group *sync.WaitGroup, work func(context.Context) error) {
	group.Go(func() {
		if err := work(v.life); err != nil && v.life.Err() == nil {
			v.log.Error("the service has failed", "error", err)
			v.stop(err)
		}
	})
}

func (v *Service) listen() {
	if listener := v.options.Listener; listener != nil {
		v.log.Info("listening", "url", "http://"+listener.Addr().String())
		v.log.Info("to look at the store, open this in a browser", "page", "http://"+listener.Addr().String()+"/")
		v.spawn(&v.servers, func(ctx context.Context) error { return server.Serve(ctx, listener, v.monitor, &v.options.Server) })
	}
}

// attach starts all that lasts as long as the store is open.
func (v *Service) attach(s *store.Store) (err error) {
	if v.queries, err = v.monitor.Attach(s); err != nil {
		return err
	}
	v.store = s
	if storage := (*writer.Writer)(s).Storage(); !storage.ReadOnly && vfs.Root(storage.FS) == vfs.Default {
		v.openSocket(storage.Path)
	}
	if v.options.PublishTo != nil {
		p := newPublisher(v)
		unwatch := (*writer.Writer)(s).OnCommit(func(uint32, time.Duration) { p.wake() })
		v.spawn(&v.chores, func(ctx context.Context) error {
			defer unwatch()
			return p.keepUp(ctx)
		})
	}
	v.spawn(&v.chores, v.buildIndexes)
	return nil
}

func (v *Service) openSocket(dir string) {
	listener, err := socket.Listen(dir)
	if err != nil {
		// Some filesystems have no sockets, and the store's own work matters more.
		v.log.Warn("other commands cannot use the store while this one runs", "error", err)
		return
	}
	routes := upkeep.Routes(watchedStore{v.store, &v.damage}, v.queries.Unlimited())
	v.spawn(&v.servers, func(ctx context.Context) error { return socket.Serve(ctx, listener, routes, v.log) })
}

// A watchedStore notes the damage that a verification finds.
type watchedStore struct {
	*store.Store
	damage *atomic.Pointer[error]
}

func (s watchedStore) Verify(ctx context.Context) (store.VerifyStats, error) {
	stats, err := s.Store.Verify(ctx)
	if errors.Is(err, store.ErrCorrupt) {
		s.damage.Store(&err)
	}
	return stats, err
}

// buildIndexes goes on without an index that cannot be built, since that costs only speed.
func (v *Service) buildIndexes(ctx context.Context) error {
	for _, name := range v.options.Indexes {
		switch err := v.store.AddIndex(ctx, name); {
		case err == nil:
			v.log.Info("an index is ready", "index", name)
		case ctx.Err() != nil, isUnsound(err): // after a stop, the next start goes on from here
			return err
		default:
			v.log.Warn("going on without an index", "error", err)
		}
	}
	return nil
}

func isUnsound(err error) bool {
	return errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrFailed)
}

// OfferMeta is [server.Handler.OfferMeta]: a node gives getLatestLedger the meta of each ledger that it commits.
func (v *Service) OfferMeta(meta xdr.LedgerCloseMetaView) { v.queries.OfferMeta(meta) }

// Wait returns the service's failure as soon as it has one. It returns nil when ctx ends or the service is closed.
func (v *Service) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-v.life.Done():
	}
	return v.failure()
}

func (v *Service) failure() error {
	if err := context.Cause(v.life); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

// Shutdown is Close for a store whose last ledger has been committed. It first waits for the indexes, and gives the queued
// checkpoints one more attempt, whose error it returns. If ctx ends it stops waiting, and returns that error.
func (v *Service) Shutdown(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { v.stop(errStopped) })()
	v.finish()
	v.chores.Wait()
	return cmp.Or(v.Close(), ctx.Err())
}

// Close gives feeds up to a second for the last ledgers. It then stops all work, cuts off the commands on the socket and
// removes that. It returns the service's failure, if it has had one, and leaves the store open. It may be called again.
func (v *Service) Close() error {
	if v.queries != nil {
		v.activity.EndFeeds()
	}
	v.stop(errStopped)
	v.servers.Wait()
	v.chores.Wait()
	if v.options.Listener != nil {
		_ = v.options.Listener.Close() // a server that has started has closed it already
	}
	if v.queries != nil {
		v.closeQueries.Do(v.queries.Close)
	}
	return v.failure()
}
