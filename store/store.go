package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/corrections"
	"github.com/ledgerstore/ledgerstore/internal/fault"
	"github.com/ledgerstore/ledgerstore/internal/kv"
	"github.com/ledgerstore/ledgerstore/internal/latchfs"
	"github.com/ledgerstore/ledgerstore/internal/manifest"
	"github.com/ledgerstore/ledgerstore/internal/overlay"
	"github.com/ledgerstore/ledgerstore/internal/pace"
	"github.com/ledgerstore/ledgerstore/internal/storedir"
)

// A Store is an open ledger store. It holds its directory's lock until Close.
type Store struct {
	options  Options
	reporter reporter
	dir      *storedir.Dir
	latch    *latchfs.Latch
	db       *kv.DB
	buckets  *buckets.Dir
	pacer    *pace.Pacer
	closed   atomic.Bool

	corrections []corrections.Correction

	// lifetime ends at Close, and with it every merge and long call.
	lifetime context.Context
	stop     context.CancelCauseFunc

	// writer is held to begin, seal, commit or abort a ledger, and to delete files.
	writer   sync.Mutex
	open     *overlay.Ledger
	sealed   *Sealed
	hasSpare bool
	warnedOf uint32 // the newest unknown protocol that the log has heard of

	// mu guards what readers need. Changing head takes writer too.
	mu   sync.Mutex
	head *head
	pins map[*head]int // ledgers whose files must stay
}

// Open opens the store in dir at its last committed ledger. It reads no entries: it checks that each bucket file is in
// place, restarts the merges that had not finished and resumes a sealed ledger, which [Store.Pending] then returns.
// A store of an older format is migrated, unless it is opened read-only. Open creates nothing where there is no store.
func Open(dir string, o *Options) (*Store, error) {
	s, err := lock(dir, o, storedir.None)
	if err != nil {
		return nil, err
	}
	return s.opened(s.load())
}

// lock returns a store that has only its directory, which is created if there is a job to fill it.
func lock(path string, o *Options, job storedir.Job) (*Store, error) {
	options, path, err := o.resolve(path)
	if err != nil {
		return nil, err
	}
	s := &Store{options: options, reporter: reporter{report: options.Progress}, pacer: pace.New(), pins: map[*head]int{}}
	if options.Corrections != nil {
		if s.corrections, err = corrections.Read(bytes.NewReader(options.Corrections)); err != nil {
			return nil, err
		}
	}
	// This latch only gives the directory's errors their class. Repair outlives the one that Pebble gets.
	fs := latchfs.New().Reporting(options.FS)
	switch {
	case job == storedir.None:
		s.dir, err = storedir.Open(fs, path)
	case options.ReadOnly:
		err = errReadOnly
	default:
		s.dir, err = storedir.Create(fs, path, job)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

var errReadOnly = errors.New("the store is opened read-only")

// opened returns the store, or closes it if err says that opening failed.
func (s *Store) opened(err error) (*Store, error) {
	if err != nil {
		err = s.explain(err)
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// attach opens Pebble and the bucket directory.
func (s *Store) attach(config kv.Config) (err error) {
	s.latch = latchfs.New()
	s.lifetime, s.stop = context.WithCancelCause(context.Background())
	config.FS, config.Latch, config.Dir, config.Memory = s.options.FS, s.latch, s.dir.Pebble(), s.options.Memory
	if s.db, err = kv.Open(config); err != nil || config.Salvage {
		return err
	}
	s.buckets, err = buckets.OpenDir(s.latch.Reporting(s.options.FS), s.dir.Buckets(), s.db.Pebble)
	return s.db.Explain(err)
}

// load brings a locked directory's store to life.
func (s *Store) load() error {
	if s.dir.Unfinished != storedir.None {
		return s.unfinished()
	}
	if err := s.attach(kv.Config{ReadOnly: s.options.ReadOnly}); err != nil {
		return err
	}
	h, err := s.loadHead()
	if err != nil {
		return err
	}
	if s.options.ReadOnly {
		s.head = h
		return nil
	}
	if err := s.eachFile(h, func(b *buckets.Bucket) error { return b.Check() }); err != nil {
		return err
	}
	s.head = h
	return s.resume()
}

func (s *Store) unfinished() error {
	if s.dir.Unfinished == storedir.Repair {
		return fault.New(ErrCorrupt, "the repair of %s did not finish; run `ledgerstore repair` again", s.dir.Path)
	}
	return fmt.Errorf("the %s into %s did not finish; run it again to continue", s.dir.Unfinished, s.dir.Path)
}

// resume brings what an older release wrote up to date and clears away what a crash left. Then it restarts the merges
// and the sealed ledger.
func (s *Store) resume() (err error) {
	if s.head.outgrewGuess() {
		err = s.redoGuesses()
	} else if s.head.Format < manifest.Format {
		err = s.amend(*s.head.Manifest)
	}
	if err != nil {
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
	err := s.detach()
	if closeErr := s.dir.Close(); err == nil {
		err = closeErr
	}
	return err
}

// detach undoes attach and whatever followed it.
func (s *Store) detach() (err error) {
	if s.db == nil {
		return nil
	}
	s.stop(kv.ErrClosed)
	s.db.Drain()
	if s.head != nil {
		lists := s.head.lists
		_ = lists.Finish(context.Background()) // only waits: the merges are cancelled
	}
	if s.sealed != nil {
		s.sealed.run.Close()
	}
	if s.buckets != nil {
		s.buckets.Wait()
	}
	if s.head != nil && s.dir.Unfinished == storedir.None && !s.options.ReadOnly {
		if err = s.db.Flush(); err == nil && !s.hasSpare {
			err = s.dir.WriteSpare(s.head.spare())
		}
	}
	if closeErr := s.db.Close(); err == nil {
		err = closeErr
	}
	return err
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

// explain puts a failed write first: once writes are dropped, any other error is only its consequence.
func (s *Store) explain(err error) error {
	if err == nil || s.latch == nil {
		return err
	}
	if failure := s.latch.Err(); failure != nil && !errors.Is(err, failure) {
		return failure
	}
	return err
}
