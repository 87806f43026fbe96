package store

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/pace"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Store is an open ledger store. It holds its directory's lock until Close.
type Store struct {
	*engine
	pacer  *pace.Pacer
	closed atomic.Bool

	// lifetime ends at Close, and with it every merge and long call.
	lifetime context.Context
	stop     context.CancelCauseFunc

	// writer is held to begin, seal, commit or abort a ledger, and to delete files.
	writer sync.Mutex
	open   *overlay.Ledger
	sealed *Sealed
	group  group
	// upgradedTo is the protocol that Upgrade last gave the open ledger, or zero.
	upgradedTo uint32
	// narrowed is a retention that may drop ledgers, and so waits for a commit.
	narrowed *Retention

	// mu guards what readers need. Changing head takes writer too.
	mu       sync.Mutex
	head     *head
	pins     map[*head]int // ledgers whose files must stay
	watchers []*watcher    // replaced, never changed in place
}

// Open opens the store in dir at its last committed ledger. It reads no entries: it checks that each bucket file is in
// place, restarts the merges that had not finished and resumes a sealed ledger, which [Store.Pending] then returns.
// A store of an older format is migrated, unless it is opened read-only. Open creates nothing where there is no store.
func Open(dir string, o *Options) (*Store, error) {
	site, err := lock(dir, o, storedir.None)
	if err != nil {
		return nil, err
	}
	return site.handOver(site.load())
}

// load opens the store that a site holds.
func (s *site) load() (*Store, error) {
	if err := s.checkFinished(); err != nil {
		return nil, err
	}
	e, err := s.attach(kv.Config{ReadOnly: s.options.ReadOnly})
	if err != nil {
		return nil, err
	}
	h, err := e.loadHead()
	if err == nil && !s.options.ReadOnly {
		err = e.eachFile(e.filesOf(h), (*buckets.Bucket).Check)
	}
	if err != nil {
		return nil, e.abandon(err)
	}
	return e.start(h)
}

// start makes a Store of an engine and its last committed ledger. After an error the engine is detached.
func (e *engine) start(h *head) (*Store, error) {
	s := &Store{engine: e, pacer: pace.New(), head: h, pins: map[*head]int{}}
	s.lifetime, s.stop = context.WithCancelCause(context.Background())
	if e.options.ReadOnly {
		return s, nil
	}
	if err := s.resume(); err != nil {
		s.halt()
		return nil, e.abandon(err)
	}
	return s, nil
}

// resume brings what an older release wrote up to date and clears away what a crash left. Then it restarts the merges
// and the sealed ledger.
func (s *Store) resume() (err error) {
	if err := s.dir.DropOldPebble(); err != nil {
		return err
	}
	switch {
	case s.head.outgrewGuess():
		s.head, err = s.redoGuesses(s.head)
	case s.head.Format < storedir.Format:
		s.head, err = s.amend(s.head, *s.head.Manifest)
	case s.head.Ledger() > 0:
		err = s.writeCopies(s.head)
	}
	if err != nil {
		return err
	}
	if err := s.retainHistory(); err != nil {
		return err
	}
	if s.sealed, err = s.loadSealed(); err != nil {
		return err
	}
	if err := s.sweep(); err != nil {
		return err
	}
	if err := s.head.lists.Start(s.lifetime, s.buckets, s.pacer, s.head.Protocol()); err != nil || s.sealed == nil {
		return err
	}
	return s.sealed.resume(s.lifetime)
}

// Close stops the merges, which the next Open restarts, and releases the directory. An open ledger is dropped and a
// sealed one kept. Calls under way end with ErrClosed. If the store has failed, Close returns that failure.
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return kv.ErrClosed
	}
	s.halt()
	var err error
	if s.dir.Unfinished == storedir.None && !s.options.ReadOnly {
		if err = s.settle(s.head); err == nil {
			err = s.dir.SyncMeta()
		}
	}
	return cmp.Or(err, s.detach(), s.dir.Close())
}

// halt ends all that runs on the engine.
func (s *Store) halt() {
	s.stop(kv.ErrClosed)
	s.db.Drain()
	lists := s.head.lists
	_ = lists.Finish(context.Background()) // only waits: the merges are cancelled
	if s.group.last != nil {
		_ = s.group.last.lists.Finish(context.Background())
	}
	if s.sealed != nil {
		s.sealed.run.Close()
	}
}

// during runs work unless the store is closed or has failed. Its context also ends when the store closes.
func (s *Store) during(ctx context.Context, work func(context.Context) error) error {
	if err := s.db.Enter(); err != nil {
		return err
	}
	defer s.db.Leave()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx, cancel := s.untilClose(ctx)
	defer cancel()
	return s.explain(work(ctx))
}

// writing is during with the writer's lock.
func (s *Store) writing(ctx context.Context, work func(context.Context) error) error {
	return s.during(ctx, func(ctx context.Context) error {
		if s.options.ReadOnly {
			return errReadOnly
		}
		s.writer.Lock()
		defer s.writer.Unlock()
		defer s.pacer.Favour(0)()
		return work(ctx)
	})
}

func (s *Store) untilClose(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(s.lifetime, func() { cancel(kv.ErrClosed) })
	return ctx, func() {
		unhook()
		cancel(nil)
	}
}
