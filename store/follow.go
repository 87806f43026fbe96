package store

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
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
	Committed func(ledger uint32, took time.Duration)
}

// FollowStats count the ledgers that [Store.Follow] has read.
type FollowStats struct {
	Applied int
	// Skipped are the ledgers that the store had already.
	Skipped int
}

// parseAhead is how many ledgers are parsed while one closes.
const parseAhead = 2

// Follow applies the source's ledgers as [Store.Apply] does, reading ahead on another goroutine, until the source ends,
// ctx ends or Until is reached. It skips ledgers that the store has, but compares the one at the store's own number.
// It is an error if the source ends before Until, or if the store is past it. The counts hold even with an error.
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
	lastHash := start.Last.Hash
	for ledger, err := range parsed(ctx, source, last+1) {
		if err != nil {
			return stats, fmt.Errorf("reading ledger %d: %w", last+1, err)
		}
		if seq := uint32(ledger.Header.Header.LedgerSeq); seq <= last {
			if seq == last && ledger.Header.Hash != lastHash {
				return stats, fault.New(ErrHashMismatch, "the source's ledger %d has hash %x, but the store's has hash %x: %s",
					seq, ledger.Header.Hash, lastHash, start.otherNetwork())
			}
			stats.Skipped++
			continue
		}
		began := time.Now()
		if err := s.apply(ctx, ledger); err != nil {
			return stats, err
		}
		last, lastHash = last+1, ledger.Header.Hash
		stats.Applied++
		if o.Committed != nil {
			o.Committed(last, time.Since(began))
		}
		if last == o.Until {
			return stats, nil
		}
	}
	if err := context.Cause(ctx); err != nil || o.Until == 0 {
		return stats, err
	}
	return stats, fmt.Errorf("the source ended with the store at ledger %d, before ledger %d; continue from a source that has ledger %d", last, o.Until, last+1)
}

// parsed reads and parses the source on a goroutine that ends with the iteration. Each ledger is lent.
func parsed(ctx context.Context, source LedgerSource, from uint32) iter.Seq2[*meta.Ledger, error] {
	return func(yield func(*meta.Ledger, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var reader sync.WaitGroup
		defer reader.Wait()
		defer cancel()

		free, ready := make(chan *meta.Ledger, parseAhead+1), make(chan *meta.Ledger, parseAhead+1)
		for range cap(free) {
			free <- new(meta.Ledger)
		}
		var failure error
		reader.Go(func() {
			defer close(ready)
			failure = parseInto(ctx, source.Ledgers(ctx, from), free, ready)
		})
		for ledger := range ready {
			if !yield(ledger, nil) {
				return
			}
			free <- ledger
		}
		if failure != nil && ctx.Err() == nil {
			yield(nil, failure)
		}
	}
}

func parseInto(ctx context.Context, raws iter.Seq2[xdr.LedgerCloseMetaView, error], free <-chan *meta.Ledger, ready chan<- *meta.Ledger) error {
	for raw, err := range raws {
		if err != nil {
			return err
		}
		select {
		case ledger := <-free:
			if err := ledger.Parse(raw); err != nil {
				return err
			}
			ready <- ledger
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}
