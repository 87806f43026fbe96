package writer

// A ledger is confirmed by later ones. So a follower that stops at a ledger, or that shows only confirmed ones, must read
// further than it applies.

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
)

// scoutPatience is how long a follower that has reached its end waits for a source to give one more ledger.
const scoutPatience = 2 * time.Second

// A scout counts the vouchers in ledgers that are not applied.
type scout struct {
	writer *Writer
	trust.State
	last rawxdr.Header
}

func (w *Writer) newScout() *scout {
	v := w.Acquire()
	defer v.Unref()
	return &scout{writer: w, State: v.Trust.Following(v.Ledger()), last: v.Last}
}

// read takes the next ledger. A listed validator that contradicts the chain gives ErrUnvouched.
func (s *scout) read(ledger *parsedLedger) error {
	if err := s.writer.checkNext(s.last, ledger); err != nil {
		return err
	}
	if s.last = ledger.Header; ledger.claim != nil {
		s.State = s.Counting(s.writer.validators, math.MaxUint32, ledger.claim)
	}
	return nil
}

// confirm durably gives the store what the scout has learned, if the store is still at a ledger of the scout's chain.
// Another call may have taken it elsewhere.
func (s *scout) confirm(ctx context.Context, at rawxdr.Header) error {
	w, confirmed := s.writer, min(s.Confirmed, at.Ledger())
	if confirmed <= w.Trust().Confirmed {
		return nil
	}
	return w.writing(ctx, func(context.Context) error {
		if w.current.Last.Hash != at.Hash {
			return nil
		}
		return w.setTrust(w.current.Trust.Confirming(confirmed))
	})
}

// report returns the follower's error for a scout's failure, which may be nil.
func (f *Follower) report(ctx context.Context, s *scout, failure error) error {
	w, last := f.writer, f.last.Ledger()
	switch err := s.confirm(ctx, f.last); {
	case err != nil || !errors.Is(failure, fault.ErrUnvouched):
		return err
	case s.last.Ledger() > last && w.Trust().Settled(last) == last:
		return s.Explain(w.validators, failure) // the store has taken nothing from this source
	default:
		return f.doubt(ctx, failure, s.Signers)
	}
}

// doubt is Writer.doubt, which a wary follower leaves to its caller.
func (f *Follower) doubt(ctx context.Context, reason error, signers []trust.Signer) error {
	uphold := func(ctx context.Context) error {
		return f.writer.writing(ctx, func(context.Context) error { return f.writer.doubt(reason, signers) })
	}
	if !f.Wary {
		return uphold(ctx)
	}
	f.Uphold = uphold
	return reason
}

// confirmLast reads on until the store's last ledger is confirmed. A source that cannot go that far is no error.
func (f *Follower) confirmLast(ctx context.Context) error {
	s, last := f.writer.newScout(), f.last
	var failure error
	for failure == nil && s.Confirmed < last.Ledger() && !s.IsOverdue(s.last.Ledger()) {
		ledger := f.ahead.within(ctx, scoutPatience)
		if ledger == nil {
			break
		}
		if ledger.Header.Ledger() > s.last.Ledger() {
			failure, f.rival = s.read(ledger), ledger.Header
		}
		f.ahead.free <- ledger
	}
	if errors.Is(failure, fault.ErrOtherChain) && s.last.Hash == last.Hash {
		return f.hearRival(ctx)
	}
	return f.report(ctx, s, failure)
}

// hearRival reads on in a source whose chain is not the store's. If a listed validator vouches for that chain, it has
// contradicted the store's. Otherwise the result is nil.
func (f *Follower) hearRival(ctx context.Context) error {
	w := f.writer
	for range trust.Limit {
		if !w.Confirms(f.rival.Protocol()) || w.Trust().Confirmed == f.last.Ledger() {
			break
		}
		ledger := f.ahead.within(ctx, scoutPatience)
		if ledger == nil || ledger.claim == nil || w.checkNext(f.rival, ledger) != nil {
			break
		}
		if voucher, listed := ledger.claim.Voucher(w.validators); listed {
			reason := fault.New(fault.ErrUnvouched, "the validator %v of %s signed ledger %d of a chain whose ledger %d is not the store's",
				voucher.Key, voucher.Organisation, ledger.Header.Ledger(), f.last.Ledger())
			return f.doubt(ctx, reason, nil)
		}
		f.rival = ledger.Header
		f.ahead.free <- ledger
	}
	return nil
}
