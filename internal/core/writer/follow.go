package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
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
	// Wary is for a caller that has other sources to ask. Ledgers wait for their confirmation while the source has more at
	// hand, and no suspicion is stored until the caller upholds it.
	Wary bool

	Applied, Skipped int
	// Uphold, unless nil, stores the suspicion that a wary follower has stopped for, and returns it.
	Uphold func(context.Context) error

	writer *Writer
	ahead  *readAhead
	last   rawxdr.Header // of the last ledger that the store had or that has been applied
	rival  rawxdr.Header // of the last ledger that was read, which matters once it is of another chain
}

// Follow applies a source's ledgers in groups.
func (f *Follower) Follow(ctx context.Context, w *Writer, source Source) error {
	if err := w.writing(ctx, func(context.Context) error {
		f.writer, f.last = w, w.current.Last
		return w.check(follow)
	}); err != nil {
		return err
	}
	switch last, confirms := f.last.Ledger(), w.Confirms(f.last.Protocol()); {
	case f.Until != 0 && f.Until < last:
		return fmt.Errorf("cannot stop at ledger %d: the store is at ledger %d already; import an earlier checkpoint into a new directory", f.Until, last)
	case w.storage.ConfirmedOnly && !confirms:
		return fault.New(fault.ErrUnconfirmed, "no ledger would ever be confirmed: that takes a list of validators, and protocol %d or later", protocol.SignedValues)
	case f.isDone():
		return nil
	}

	ctx, cancel := w.untilClose(ctx)
	defer cancel()
	var ahead *scout
	if (w.storage.ConfirmedOnly || f.Wary && w.Confirms(f.last.Protocol())) && f.Until != f.last.Ledger() {
		ahead = w.newScout()
		source = &holdback{scout: ahead, source: source}
	}
	f.ahead = w.startReadAhead(ctx, source, f.last.Ledger()+1)
	defer f.ahead.stop()
	for f.last.Ledger() != f.Until {
		ledger, more := <-f.ahead.ready
		if !more {
			return f.explainEnd(ctx, ahead)
		}
		began := time.Now()
		committed, err := w.gather(ctx, func(ctx context.Context) error { return f.applyGroup(ctx, ledger) })
		if f.Applied += committed; errors.Is(err, fault.ErrOtherChain) {
			return cmp.Or(f.hearRival(ctx), err)
		} else if err != nil {
			return err
		}
		if f.Committed != nil && committed > 0 {
			f.Committed(f.last.Ledger(), time.Since(began))
		}
	}
	if f.isDone() {
		return nil
	}
	return f.confirmLast(ctx)
}

// isDone reports whether the store is at Until, with no confirmation to wait for.
func (f *Follower) isDone() bool {
	return f.last.Ledger() == f.Until && (!f.writer.Confirms(f.last.Protocol()) || f.writer.Trust().Confirmed >= f.Until)
}

// explainEnd returns the error of a source that has no more ledgers. ahead is nil unless it held back unconfirmed ones.
func (f *Follower) explainEnd(ctx context.Context, ahead *scout) error {
	switch last, failure := f.last.Ledger(), f.ahead.failure; {
	case ahead != nil && errors.Is(failure, fault.ErrUnvouched):
		return f.report(ctx, ahead, failure)
	case failure != nil:
		return fmt.Errorf("reading ledger %d: %w", last+1, failure)
	case ctx.Err() != nil || f.Until == 0:
		return context.Cause(ctx)
	case ahead != nil && ahead.last.Ledger() >= f.Until:
		return fault.New(fault.ErrGap, "the source ended before validators had confirmed ledger %d, so the store is at ledger %d; continue from a source that has later ledgers", f.Until, last)
	default:
		return fault.New(fault.ErrGap, "the source ended with the store at ledger %d, before ledger %d; continue from a source that has ledger %d", last, f.Until, last+1)
	}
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
	f.rival = header
	switch seq := header.Ledger(); {
	case seq == f.last.Ledger() && header.Hash != f.last.Hash:
		return fault.New(fault.ErrOtherChain, "the source's ledger %d has hash %x, but the store's has hash %x: %s",
			seq, header.Hash, f.last.Hash, f.writer.otherNetwork())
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
