package writer

// This file closes one ledger from its meta.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// A Hook sees a ledger that has matched its header and is not committed yet. It is lent both values.
type Hook func(ledger *Sealed, meta xdr.LedgerCloseMetaView) error

// Apply closes the next ledger from its meta, which it takes over.
func (w *Writer) Apply(ctx context.Context, raw []byte) error {
	ledger := parsedLedger{raw: raw}
	if err := w.parse(&ledger, raw); err != nil {
		return err
	}
	_, err := w.gather(ctx, func(ctx context.Context) error { return w.apply(ctx, &ledger, nil) })
	return err
}

// gather runs work, which applies ledgers, and then commits as many as it has, even if it fails or panics.
func (w *Writer) gather(ctx context.Context, work func(context.Context) error) (committed int, err error) {
	err = w.writing(ctx, func(ctx context.Context) (err error) {
		if err := w.check(follow); err != nil {
			return err
		}
		w.take(follow, state{})
		defer func() {
			ledgers := w.group.ledgers
			if failure := w.commitGroup(); failure != nil {
				err = failure
			} else {
				committed = ledgers
			}
		}()
		return work(ctx)
	})
	return committed, err
}

// apply seals the next ledger from its meta, shows it to the hook, which may be nil, and adds it to the group.
func (w *Writer) apply(ctx context.Context, ledger *parsedLedger, checked Hook) error {
	before := w.tip()
	if err := w.checkNext(before.Last, ledger); errors.Is(err, fault.ErrUnvouched) {
		return w.doubt(err, nil)
	} else if err != nil {
		return err
	}
	if err := cmp.Or(w.checkProtocol(ledger.Header.Protocol()), ledger.checkContent(checked != nil)); err != nil {
		return err
	}
	w.storage.WarnOfGuess(ledger.Header)
	// Believing the meta about which keys existed saves most reads. If it is wrong about one, either the hash comes out
	// wrong or the error has no effect. After a wrong hash, every key is read.
	p, err := w.sealFromMeta(ctx, &ledger.Ledger, true)
	if errors.Is(err, fault.ErrHashMismatch) || errors.Is(err, fault.ErrCorrupt) {
		p, err = w.sealFromMeta(ctx, &ledger.Ledger, false)
	}
	if err != nil {
		return version.BlameGuess(ctx, ledger.Header, err)
	}
	joined := false
	// This is deferred because the hook may panic.
	defer func() {
		if !joined {
			_ = p.discard() // it fails only if the store has, which the caller is told
		}
	}()
	if checked != nil {
		if err := checked(p, ledger.raw); err != nil {
			return fmt.Errorf("ledger %d is not committed: %w", ledger.Header.Ledger(), err)
		}
	}
	if err := p.joinGroup(ledger.Header); err != nil {
		return err
	}
	joined = true
	w.group.meta, ledger.raw = ledger.raw, w.group.meta // a swap, since both reuse their buffers
	if ledger.claim != nil && ledger.claim.CheckSet() != nil {
		w.group.meta = w.group.meta[:0] // a server would show it
	}
	w.group.last.Trust, w.group.last.Hooked = w.trustWith(ledger, before), checked != nil
	return w.checkOverdue()
}

// checkContent compares the results with the header, if validators vouch for that. A false transaction set only costs
// the ledger its voucher, unless a hook would see it.
func (l *parsedLedger) checkContent(isShown bool) error {
	switch {
	case l.claim == nil:
		return nil
	case isShown:
		return cmp.Or(l.claim.CheckResults(), l.claim.CheckSet())
	default:
		return l.claim.CheckResults()
	}
}

// sealFromMeta returns a sealed ledger that has matched its header.
func (w *Writer) sealFromMeta(ctx context.Context, ledger *meta.Ledger, trusting bool) (*Sealed, error) {
	if err := w.check(commit); err != nil {
		return nil, err
	}
	base := w.tip()
	base.Ref()
	run := overlay.NewRun(base.View, w.recent, base.Ledger()+1)
	if err := ledger.Net(run.AtStart, trusting, func(c meta.Change) error { return write(run, c) }); err != nil {
		run.Close()
		return nil, fmt.Errorf("ledger %d: %w", ledger.Header.Ledger(), err)
	}
	p, err := w.sealRun(ctx, run, ledger.Header.Protocol(), false)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(p.checkEvicted(ledger.Evicted), p.checkHeader(ledger.Header.Header)); err != nil {
		_ = p.discard() // it fails only if the store has, which the caller is told
		return nil, err
	}
	return p, nil
}

func write(run *overlay.Run, c meta.Change) (err error) {
	if c.Unarchived {
		err = run.Unarchive(c.Key, c.RawKey)
	}
	if c.Entry == nil {
		return errors.Join(err, run.Remove(c.Key, c.RawKey, c.Existed))
	}
	return errors.Join(err, run.Put(c.Key, c.Entry, c.Existed))
}

// checkNext refuses a ledger that does not follow another, by its header or by the word of a validator.
func (w *Writer) checkNext(before rawxdr.Header, next *parsedLedger) error {
	switch ledger, last := next.Header.Ledger(), before.Ledger(); {
	case ledger <= last:
		return fmt.Errorf("cannot apply ledger %d: the store is at ledger %d already", ledger, last)
	case ledger > last+1:
		return fault.New(fault.Gap{Resumes: ledger}, "gap before ledger %d: the store is at ledger %d and needs ledger %d next; use a source that has it, or jump to a later checkpoint",
			ledger, last, last+1)
	}
	err := next.Header.Check()
	if err == nil && next.claim != nil {
		err = next.claim.CheckParent(w.validators, before.Hash)
	}
	return cmp.Or(err, w.checkFollows(before, next.Header.Header))
}

// checkEvicted compares the scan with the meta's list, if it has one. Order is left out, since no hash depends on it.
func (p *Sealed) checkEvicted(listed [][]byte) error {
	sorted := func(keys [][]byte) [][]byte { return slices.SortedFunc(slices.Values(keys), bytes.Compare) }
	if len(listed) == 0 || slices.EqualFunc(sorted(listed), sorted(p.record.Evicted), bytes.Equal) {
		return nil
	}
	return fault.New(fault.ErrWrongLedger,
		"ledger %d: the %d keys that its meta lists as evicted are not the %d that the eviction scan finds, so it is not committed", p.record.Ledger, len(listed), len(p.record.Evicted))
}
