package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A LedgerSource gives closed ledgers.
type LedgerSource interface {
	// Ledgers yields the XDR of each LedgerCloseMeta in order, starting at ledger from or earlier. The bytes need only
	// last until the next is asked for. It must return soon after ctx ends.
	Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error]
}

// FollowOptions are the settings of [Store.Follow].
type FollowOptions struct {
	// Until is the last ledger to apply. Zero means all that the source gives.
	Until uint32
	// Committed hears of each ledger after its commit and before the next one starts, with the time that closing took.
	// Setting it makes each ledger durable by itself, which slows catching up; [Store.OnCommit] does not.
	Committed func(ledger uint32, took time.Duration)
	// Checked sees each ledger after its hash has matched and before it is committed. An error leaves the store at the
	// ledger before, and Follow returns it. A panic leaves the store there too. A program that is killed misses no ledger,
	// though after the restart it may see its last ones again.
	//
	// The hook must not change or close the store, nor call Pending or Compact: those calls would wait for the hook.
	// A snapshot that it takes is of the last durable ledger, which may be several ledgers back.
	Checked func(*CheckedLedger) error
}

// FollowStats count the ledgers that [Store.Follow] has read.
type FollowStats struct {
	Applied int
	// Skipped are the ledgers that the store had already.
	Skipped int
}

// Follow applies the source's ledgers as [Store.Apply] does, reading ahead on another goroutine, until the source ends,
// ctx ends or Until is reached. It skips ledgers that the store has, but compares the one at the store's own number.
// It is an error if the source ends before Until, or if the store is past it. The counts hold even with an error.
//
// Every ledger's hash is checked. While the source has ledgers waiting, they become durable and visible in groups, about
// twice a second. All that were applied are durable on return, and a bad ledger leaves the store at the one before it.
func (s *Store) Follow(ctx context.Context, source LedgerSource, o FollowOptions) (stats FollowStats, err error) {
	var start *head
	if err := s.writing(ctx, func(context.Context) error {
		start = s.head
		return s.checkIdle()
	}); err != nil {
		return stats, err
	}
	last := start.Ledger()
	if o.Until != 0 && o.Until < last {
		return stats, fmt.Errorf("cannot stop at ledger %d: the store is at ledger %d already; import an earlier checkpoint into a new directory", o.Until, last)
	}
	if o.Until == last {
		return stats, nil
	}

	ctx, cancel := s.untilClose(ctx)
	defer cancel()
	f := &follower{store: s, options: o, feed: startFeed(ctx, source, last+1), last: start.Last}
	defer f.feed.stop()
	for ledger := range f.feed.ready {
		began, applied := time.Now(), f.stats.Applied
		if err := s.writing(ctx, func(ctx context.Context) error { return f.applyGroup(ctx, ledger) }); err != nil {
			return f.stats, err
		}
		if o.Committed != nil && f.stats.Applied > applied {
			o.Committed(f.last.Ledger(), time.Since(began))
		}
		if f.last.Ledger() == o.Until {
			return f.stats, nil
		}
	}
	if last = f.last.Ledger(); f.feed.failure != nil {
		return f.stats, fmt.Errorf("reading ledger %d: %w", last+1, f.feed.failure)
	}
	if err := context.Cause(ctx); err != nil || o.Until == 0 {
		return f.stats, err
	}
	return f.stats, fault.New(fault.ErrGap, "the source ended with the store at ledger %d, before ledger %d; continue from a source that has ledger %d", last, o.Until, last+1)
}

// A follower is one call of Follow.
type follower struct {
	store   *Store
	options FollowOptions
	feed    *feed
	last    rawxdr.Header // of the last ledger that the store had or that has been applied
	stats   FollowStats
}

// applyGroup applies a ledger and those that are waiting behind it, and commits them together.
func (f *follower) applyGroup(ctx context.Context, ledger *fedLedger) (err error) {
	s := f.store
	// Even if the hook panics, no group may outlast the writer's lock.
	defer func() {
		ledgers := s.group.ledgers
		if failure := s.commitGroup(); failure != nil {
			err = failure
		} else {
			f.stats.Applied += ledgers
		}
	}()
	for ; ledger != nil; ledger = f.feed.waiting() {
		err = f.applyOne(ctx, ledger)
		f.feed.free <- ledger
		if err != nil || s.group.last == nil || s.groupIsFull() || f.options.Committed != nil || f.last.Ledger() == f.options.Until {
			break
		}
		// This frees the memory of the buckets that only the group's earlier ledgers named.
		if err = cmp.Or(s.sweep(), context.Cause(ctx)); err != nil {
			break
		}
	}
	return err
}

func (f *follower) applyOne(ctx context.Context, ledger *fedLedger) error {
	header := ledger.Header
	switch seq := header.Ledger(); {
	case seq == f.last.Ledger() && header.Hash != f.last.Hash:
		return fault.New(ErrHashMismatch, "the source's ledger %d has hash %x, but the store's has hash %x: %s",
			seq, header.Hash, f.last.Hash, f.store.head.otherNetwork())
	case seq <= f.last.Ledger():
		f.stats.Skipped++
		return nil
	}
	if err := f.store.apply(ctx, ledger, f.options.Checked); err != nil {
		return err
	}
	f.last = header
	return nil
}
