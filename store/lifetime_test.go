package store_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

func errorOf[T any](_ T, err error) error { return err }

func firstError[T any](seq iter.Seq2[T, error]) error {
	for _, err := range seq {
		if err != nil {
			return err
		}
	}
	return nil
}

// everyCall returns each call that can fail of a store at ledger 30 and of the things that it has given out.
func everyCall(t *testing.T, c chain, s *store.Store) map[string]func() error {
	ctx, key := t.Context(), sample.Key(sample.Account(1, 1))
	snapshot, err := s.Snapshot()
	check(t, err)
	t.Cleanup(snapshot.Close)
	ledger, err := s.Begin(31)
	check(t, err)
	sealed, err := s.Seal(ctx, ledger, ledger.Protocol())
	check(t, err)
	return map[string]func() error{
		"Apply":    func() error { return s.Apply(ctx, c.meta(t, 31)) },
		"Backup":   func() error { return errorOf(s.Backup(ctx, "/copy")) },
		"Begin":    func() error { return errorOf(s.Begin(31)) },
		"Compact":  func() error { return compacted(s) },
		"Follow":   func() error { return errorOf(s.Follow(ctx, c.metas, store.FollowOptions{})) },
		"Publish":  func() error { return errorOf(s.Publish(ctx, nil)) },
		"Seal":     func() error { return errorOf(s.Seal(ctx, ledger, ledger.Protocol())) },
		"Snapshot": func() error { return errorOf(s.Snapshot()) },
		"Stats":    func() error { return errorOf(s.Stats()) },
		"Verify":   func() error { return verified(s) },
		"Commit":   func() error { return sealed.Commit(sealed.Header()) },
		"Abort":    sealed.Abort,
		"GetRaw":   func() error { return errorOf(snapshot.GetRaw(sample.XDR(key))) },
		"Lookup":   func() error { return errorOf(snapshot.Lookup(key)) },
		"Scan":     func() error { return firstError(snapshot.Scan(store.Filter{})) },
		"ScanRaw":  func() error { return firstError(snapshot.ScanRaw(store.Filter{})) },
		"Get": func() error {
			_, _, err := snapshot.Get(key)
			return err
		},
	}
}

// leavesNothing checks, when the test ends, that it has left no goroutine and no open file.
func leavesNothing(t *testing.T, disk *faultfs.FS) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		goleak.VerifyNone(t, before)
		if open := disk.Handles(); len(open) > 0 {
			t.Errorf("%q stay open", open)
		}
	})
}

func TestEveryCallAfterCloseGivesErrClosed(t *testing.T) {
	c := smallChain(t, 30)
	disk := faultfs.New(c.diskAt(t, 30), soundDisk)
	leavesNothing(t, disk)
	s := openStore(t, disk)
	calls := everyCall(t, c, s)
	calls["Close"] = s.Close
	check(t, s.Close())
	for name, call := range calls {
		if err := call(); !errors.Is(err, store.ErrClosed) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestCloseEndsAnOpenLedgerAndAScan(t *testing.T) {
	c := smallChain(t, 30)
	disk := faultfs.New(c.diskAt(t, 30), soundDisk)
	leavesNothing(t, disk)
	s := openStore(t, disk)
	ledger, err := s.Begin(31)
	check(t, err)
	tx, err := ledger.Begin()
	check(t, err)
	check(t, tx.Put(sample.Account(1, 1)))
	snapshot, err := s.Snapshot()
	check(t, err)
	for _, err = range snapshot.Scan(store.Filter{}) {
		if err == nil {
			check(t, s.Close())
		}
	}
	wantClass(t, err, store.ErrClosed)
	wantClass(t, errorOf(tx.Commit()), store.ErrClosed)
	check(t, c.finish(disk, storetest.Dir))
}

func TestOnlyTheNextLedgerBeginsAndOnlyOnce(t *testing.T) {
	c := smallChain(t, 30)
	s := openStore(t, c.diskAt(t, 30))
	refused := func(err error, words string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error that says %q", err, words)
		}
	}
	for _, seq := range []uint32{0, 30, 32} {
		refused(errorOf(s.Begin(seq)), "the next is 31")
	}
	refused(s.Apply(t.Context(), c.meta(t, 32)), "needs ledger 31")

	ledger, err := s.Begin(31)
	check(t, err)
	refused(errorOf(s.Begin(31)), "is open")
	refused(s.Apply(t.Context(), c.meta(t, 31)), "is open")
	for _, foreign := range []*txn.Ledger{nil, storetest.Genesis(t, 27).Next()} {
		refused(errorOf(s.Seal(t.Context(), foreign, 27)), "not this store's")
	}
	sealed, err := s.Seal(t.Context(), ledger, 27)
	check(t, err)
	refused(errorOf(s.Begin(31)), "is sealed")
	wantClass(t, errorOf(s.Seal(t.Context(), ledger, 27)), store.ErrClosed)
	refused(sealed.Commit(c.meta(t, 32).LedgerHeaderHistoryEntry().Header), "for ledger 32")
	check(t, sealed.Abort())
	wantClass(t, sealed.Commit(sealed.Header()), store.ErrClosed)
	check(t, c.follow(s, c.last, nil))
}

// endless yields its ledgers and then waits for more.
type endless struct{ chaintest.Metas }

func (e endless) Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		e.Metas.Ledgers(ctx, from)(yield)
		<-ctx.Done()
	}
}

// closeAt closes the store while the nth disk operation of a call waits, and reports whether there was one.
func closeAt(t *testing.T, job diskJob, n int64, call func(*store.Store) error) (reached bool) {
	var s *store.Store
	var countdown atomic.Int64
	closed := make(chan error, 1)
	disk := faultfs.New(copyDisk(job.drive), func(faultfs.Op) error {
		if countdown.Add(-1) == 0 {
			go func() { closed <- s.Close() }()
			time.Sleep(2 * time.Millisecond)
		}
		return nil
	})
	leavesNothing(t, disk)
	s = openStore(t, disk)
	countdown.Store(n)
	if err := unlessHung(func() error { return call(s) }); err != nil {
		wantClass(t, err, store.ErrClosed)
	}
	if reached = countdown.Swap(-1) <= 0; !reached {
		closed <- s.Close()
	}
	check(t, unlessHung(func() error { return <-closed }))
	check(t, job.finish(disk, job.dir))
	return reached
}

func TestCloseEndsLongCallsWithErrClosed(t *testing.T) {
	job := compressJob(t)
	for name, call := range map[string]func(*store.Store) error{
		"Verify": verified,
		"Follow": func(s *store.Store) error { return job.follow(s, job.last, nil) },
		"Backup": func(s *store.Store) error { return errorOf(s.Backup(t.Context(), "/copy")) },
		"Compact": func(s *store.Store) error {
			return errorOf(s.Compact(t.Context(), store.CompactOptions{Compress: true}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			for n := int64(1); closeAt(t, job, n, call); n += int64(sweepStride(17, false)) {
				t.Log("closed at operation", n)
			}
		})
	}
}

func TestCloseEndsAFollowThatWaitsForItsSource(t *testing.T) {
	c := smallChain(t, 30)
	disk := faultfs.New(c.diskAt(t, 30), soundDisk)
	leavesNothing(t, disk)
	s := openStore(t, disk)
	var closing errgroup.Group
	_, err := s.Follow(t.Context(), endless{c.metas}, store.FollowOptions{Committed: func(ledger uint32, _ time.Duration) {
		if ledger == c.last {
			closing.Go(s.Close)
		}
	}})
	wantClass(t, err, store.ErrClosed)
	check(t, closing.Wait())
}

// Every ledger sets all balances to its own number, so a snapshot that mixes two ledgers shows.
func TestReadersCompactAndVerifyRunBesideClosingLedgers(t *testing.T) {
	const accounts = 50
	ledgers := uint32(40)
	if vectors.All() {
		ledgers = 300
	}
	stateAt := func(ledger uint32) (entries []xdr.LedgerEntry) {
		for n := range accounts {
			entries = append(entries, sample.Account(n, int64(ledger)))
		}
		return entries
	}
	node := storetest.Genesis(t, 23, stateAt(1)...)
	check(t, node.Close())
	disk := faultfs.New(node.FS, soundDisk)
	leavesNothing(t, disk)
	s := openStore(t, disk)
	node.Store = s
	first, err := s.Snapshot()
	check(t, err)

	consistent := func(snapshot *store.Snapshot) error {
		matching := 0
		for item, err := range snapshot.Scan(store.Filter{Types: []xdr.LedgerEntryType{xdr.LedgerEntryTypeAccount}}) {
			if err != nil {
				return err
			}
			got, err := snapshot.Lookup(sample.Key(item.Entry))
			if err != nil {
				return err
			}
			if sameItem(got, item) && uint32(item.Entry.Data.Account.Balance) == snapshot.Sequence() {
				matching++
			}
		}
		if matching != accounts {
			return fmt.Errorf("%d of %d accounts are as of ledger %d", matching, accounts, snapshot.Sequence())
		}
		return nil
	}
	read := func(s *store.Store) error {
		snapshot, err := s.Snapshot()
		if err != nil {
			return err
		}
		defer snapshot.Close()
		return errors.Join(consistent(snapshot), consistent(first))
	}
	compress := func(s *store.Store) error {
		return errorOf(s.Compact(t.Context(), store.CompactOptions{Compress: true}))
	}

	var others sync.WaitGroup
	defer others.Wait()
	defer s.Close()
	for _, work := range []func(*store.Store) error{read, read, compress, compress, verified} {
		others.Go(func() {
			err := work(s)
			for ; err == nil; err = work(s) {
				time.Sleep(time.Millisecond)
			}
			if !errors.Is(err, store.ErrClosed) {
				t.Error(err)
			}
		})
	}
	for ledger := uint32(2); ledger <= ledgers; ledger++ {
		node.Write(stateAt(ledger)...)
	}
	check(t, s.Close())
	check(t, withStore(disk, storetest.Dir, verified))
}
