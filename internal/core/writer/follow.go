package writer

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

// A Source is a store.LedgerSource.
type Source interface {
	Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error]
}

// A Follower is one call of store.Follow: its options, and then its counts.
type Follower struct {
	Until     uint32
	Committed func(ledger uint32, took time.Duration)
	Checked   Hook

	Applied, Skipped int

	writer *Writer
	ahead  *readAhead
	last   rawxdr.Header // of the last ledger that the store had or that has been applied
}

// Follow applies a source's ledgers in groups.
func (f *Follower) Follow(ctx context.Context, w *Writer, source Source) error {
	if err := w.writing(ctx, func(context.Context) error {
		f.writer, f.last = w, w.current.Last
		return w.check(follow)
	}); err != nil {
		return err
	}
	switch last := f.last.Ledger(); {
	case f.Until == last:
		return nil
	case f.Until != 0 && f.Until < last:
		return fmt.Errorf("cannot stop at ledger %d: the store is at ledger %d already; import an earlier checkpoint into a new directory", f.Until, last)
	}

	ctx, cancel := w.untilClose(ctx)
	defer cancel()
	f.ahead = startReadAhead(ctx, source, f.last.Ledger()+1, w.prefetch)
	defer f.ahead.stop()
	for ledger := range f.ahead.ready {
		began := time.Now()
		committed, err := w.gather(ctx, func(ctx context.Context) error { return f.applyGroup(ctx, ledger) })
		if f.Applied += committed; err != nil {
			return err
		}
		if f.Committed != nil && committed > 0 {
			f.Committed(f.last.Ledger(), time.Since(began))
		}
		if f.last.Ledger() == f.Until {
			return nil
		}
	}
	last := f.last.Ledger()
	if f.ahead.failure != nil {
		return fmt.Errorf("reading ledger %d: %w", last+1, f.ahead.failure)
	}
	if err := context.Cause(ctx); err != nil || f.Until == 0 {
		return err
	}
	return fault.New(fault.ErrGap, "the source ended with the store at ledger %d, before ledger %d; continue from a source that has ledger %d", last, f.Until, last+1)
}

// applyGroup applies a ledger and those that are waiting behind it.
func (f *Follower) applyGroup(ctx context.Context, ledger *parsedLedger) error {
	w := f.writer
	for ; ledger != nil; ledger = f.ahead.next(ctx, ledger) {
		err := f.applyOne(ctx, ledger)
		ends := err != nil || w.group.last == nil || w.groupIsFull() || f.Committed != nil || f.last.Ledger() == f.Until
		if !ends {
			// This frees the memory of the buckets that only the group's earlier ledgers named.
			err = cmp.Or(w.sweep(), context.Cause(ctx))
		}
		if ends || err != nil {
			f.ahead.free <- ledger
			return err
		}
	}
	return nil
}

func (f *Follower) applyOne(ctx context.Context, ledger *parsedLedger) error {
	header := ledger.Header
	switch seq := header.Ledger(); {
	case seq == f.last.Ledger() && header.Hash != f.last.Hash:
		return fault.New(fault.ErrHashMismatch, "the source's ledger %d has hash %x, but the store's has hash %x: %s",
			seq, header.Hash, f.last.Hash, otherNetwork(f.writer.current))
	case seq <= f.last.Ledger():
		f.Skipped++
		return nil
	}
	if err := f.writer.apply(ctx, ledger, f.Checked); err != nil {
		return err
	}
	f.last = header
	return nil
}
