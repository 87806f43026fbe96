package store_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
)

// A backlog is a source whose next ledger is always waiting, however the goroutines are scheduled.
type backlog struct {
	metas chaintest.Metas
	taken chan struct{}
}

func (b backlog) Ledgers(context.Context, uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		defer close(b.taken)
		for i, meta := range b.metas {
			if !yield(meta, nil) {
				return
			}
			if i > 0 {
				b.taken <- struct{}{}
			}
		}
	}
}

// catchUp follows ledgers in groups that are as large as the store allows. The hook may be nil.
func catchUp(ctx context.Context, s *store.Store, metas chaintest.Metas, checked func(*store.CheckedLedger) error) (store.FollowStats, error) {
	b := backlog{metas, make(chan struct{}, len(metas))}
	return s.Follow(ctx, b, store.FollowOptions{Checked: func(ledger *store.CheckedLedger) error {
		if <-b.taken; checked == nil {
			return nil
		}
		return checked(ledger)
	}})
}

func catchUpJob(t *testing.T) diskJob {
	c := generated(t, chaintest.Plan{Start: 55, Ledgers: 16, Keys: 60})
	job := storeJob(c, c.diskAt(t, c.start), c.start, func(s *store.Store, acked *acks) error {
		defer (*writer.Writer)(s).OnCommit(func(ledger uint32, _ time.Duration) { acked.committed.Store(ledger) })()
		_, err := catchUp(t.Context(), s, c.metas[s.Sequence()-c.start:14], nil)
		return err
	})
	job.ahead = 8
	return job
}

func TestCatchingUpCommitsGroupsThatEndAtCheckpoints(t *testing.T) {
	t.Parallel()
	c := chaintest.Generate(t, chaintest.Plan{Start: 55, Ledgers: 90, Keys: 60})
	node := c.Import(t)
	var ends []uint32
	(*writer.Writer)(node.Store).OnCommit(func(ledger uint32, _ time.Duration) { ends = append(ends, ledger) })
	stats, err := catchUp(t.Context(), node.Store, c.Metas, nil)
	check(t, err)
	if stats.Applied != 90 || len(ends) > 45 || !slices.Contains(ends, 63) || !slices.Contains(ends, 127) {
		t.Errorf("%+v, in groups that end at %v", stats, ends)
	}
	node.Crash()
	if node.MustVerify(); node.Sequence() != c.Last {
		t.Errorf("the store is at ledger %d", node.Sequence())
	}
}

func TestAGroupIsCommittedUpToTheLedgerThatStopsIt(t *testing.T) {
	t.Parallel()
	c := chaintest.Generate(t, chaintest.Plan{Start: 30, Ledgers: 20, Keys: 60})
	const bad = 37
	refusal := errors.New("the indexer's table is full")
	emptied := c.Meta(t, bad)
	emptied.V2.TxProcessing = nil
	for name, stop := range map[string]struct {
		meta []byte
		hook func(ledger uint32, cancel func()) error
		want error
	}{
		"a wrong hash": {meta: sample.XDR(emptied), want: store.ErrHashMismatch},
		"the hook": {want: refusal, hook: func(ledger uint32, _ func()) error {
			if ledger == bad {
				return refusal
			}
			return nil
		}},
		"a signal": {want: context.Canceled, hook: func(ledger uint32, cancel func()) error {
			if ledger == bad-1 {
				cancel()
			}
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			node, metas := c.Import(t), slices.Clone(c.Metas)
			if stop.meta != nil {
				metas[bad-c.Start-1] = stop.meta
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			stats, err := catchUp(ctx, node.Store, metas, func(l *store.CheckedLedger) error {
				if stop.hook == nil {
					return nil
				}
				return stop.hook(l.Sequence, cancel)
			})
			wantClass(t, err, stop.want)
			if node.Crash(); node.Sequence() != bad-1 || stats.Applied != bad-1-int(c.Start) {
				t.Fatalf("the store is at ledger %d after %+v", node.Sequence(), stats)
			}
			_, err = catchUp(t.Context(), node.Store, c.Between(bad, c.Last), nil)
			check(t, err)
			node.MustVerify()
		})
	}
}

func TestALedgerIsDurableAsSoonAsNoOtherIsWaiting(t *testing.T) {
	t.Parallel()
	c := chaintest.Generate(t, chaintest.Plan{Start: 30, Ledgers: 20, Keys: 60})
	node, committed := c.Import(t), make(chan uint32, 1)
	(*writer.Writer)(node.Store).OnCommit(func(ledger uint32, _ time.Duration) { committed <- ledger })
	atTip := sourceFunc(func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		for i, meta := range c.Metas {
			if yield(meta, nil); <-committed != c.Start+uint32(i)+1 {
				t.Error("a ledger was not announced by itself")
			}
		}
	})
	check(t, unlessHung(func() error {
		_, err := node.Follow(t.Context(), atTip, store.FollowOptions{})
		return err
	}))
}

type sourceFunc iter.Seq2[xdr.LedgerCloseMetaView, error]

func (f sourceFunc) Ledgers(context.Context, uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return iter.Seq2[xdr.LedgerCloseMetaView, error](f)
}

func TestTheHookGetsEachLedgersMeta(t *testing.T) {
	t.Parallel()
	c := chaintest.Generate(t, chaintest.Plan{Start: 30, Ledgers: 20, Keys: 60})
	var kept *store.CheckedLedger
	_, err := catchUp(t.Context(), c.Import(t).Store, c.Metas, func(l *store.CheckedLedger) error {
		if kept = l; !bytes.Equal(l.Meta, c.Between(l.Sequence, l.Sequence)[0]) {
			t.Errorf("ledger %d came with another meta", l.Sequence)
		}
		return nil
	})
	check(t, err)
	_, err = kept.Changes()
	wantClass(t, err, store.ErrClosed, "ledger 50")
}

func TestAHookThatPanicsLeavesTheStoreAtTheLedgerBefore(t *testing.T) {
	t.Parallel()
	c := chaintest.Generate(t, chaintest.Plan{Start: 30, Ledgers: 12, Keys: 60})
	const bad = 37
	node := c.Import(t)
	var kept *store.CheckedLedger
	func() {
		defer func() { _ = recover() }()
		_, err := catchUp(t.Context(), node.Store, c.Metas, func(l *store.CheckedLedger) error {
			if kept = l; l.Sequence == bad {
				panic("the indexer has a bug")
			}
			return nil
		})
		t.Errorf("the panic became %v", err)
	}()
	if sealed := node.Pending() != nil; sealed || node.Sequence() != bad-1 {
		t.Fatalf("the store is at ledger %d; a ledger is sealed: %v", node.Sequence(), sealed)
	}
	_, err := kept.Changes()
	wantClass(t, err, store.ErrClosed)
	_, err = catchUp(t.Context(), node.Store, c.Between(bad, c.Last), nil)
	check(t, err)
	node.MustVerify()
}

func TestCloseWhileCatchingUpKeepsEveryAppliedLedger(t *testing.T) {
	t.Parallel()
	c := generated(t, chaintest.Plan{Start: 30, Ledgers: 12, Keys: 60})
	start := c.diskAt(t, c.start)
	for closeAt := c.start + 1; closeAt < c.start+7; closeAt++ {
		drive, closed := copyDisk(start), make(chan error, 1)
		s := openStore(t, drive)
		stats, err := catchUp(t.Context(), s, c.metas, func(l *store.CheckedLedger) error {
			if l.Sequence == closeAt {
				go func() { closed <- s.Close() }()
				for _, err := ledgerOf(s); err == nil; _, err = ledgerOf(s) {
					runtime.Gosched()
				}
			}
			return nil
		})
		wantClass(t, err, store.ErrClosed)
		check(t, <-closed)
		reopened := openStore(t, copyDisk(drive))
		if check(t, verified(reopened)); reopened.Sequence() < closeAt || reopened.Sequence() != c.start+uint32(stats.Applied) {
			t.Errorf("closed in ledger %d after %+v, the store is at ledger %d", closeAt, stats, reopened.Sequence())
		}
	}
}
