package store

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
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// Apply closes the next ledger from its meta, durably on return. A ledger that does not follow the store's last, or
// whose changes do not give its header's hash, gives ErrHashMismatch. After any error but ErrFailed the store is as it
// was. For a series of ledgers, [Store.Follow] is faster, and it takes the protocol 30 ledgers that the SDK's types
// cannot hold.
//
// A protocol that this release does not know is tried, with a warning. If the hash then differs, or the XDR is unknown,
// the error is ErrUnsupported.
func (s *Store) Apply(ctx context.Context, closed xdr.LedgerCloseMeta) error {
	raw, err := rawxdr.Append(nil, &closed)
	if err != nil {
		return err
	}
	ledger := fedLedger{raw: raw}
	if err := ledger.Parse(raw); err != nil {
		return err
	}
	return s.writing(ctx, func(ctx context.Context) error {
		if err := s.apply(ctx, &ledger, nil); err != nil {
			return err
		}
		return s.commitGroup()
	})
}

// apply closes the next ledger from its meta, shows it to the hook, which may be nil, and adds it to the group.
func (s *Store) apply(ctx context.Context, ledger *fedLedger, checked func(*CheckedLedger) error) error {
	if err := s.checkNext(ledger.Header); err != nil {
		return err
	}
	s.noteGuess(ledger.Header.Ledger(), ledger.Header.Protocol())
	// Believing the meta about what existed saves most reads, and is safe: a false claim changes the hash or nothing.
	sealed, err := s.sealFromMeta(ctx, &ledger.Ledger, true)
	if errors.Is(err, ErrHashMismatch) || errors.Is(err, ErrCorrupt) {
		sealed, err = s.sealFromMeta(ctx, &ledger.Ledger, false)
	}
	if err != nil {
		return failedGuess(ctx, ledger.Header, err)
	}
	// This is deferred because the hook may panic.
	defer func() {
		if s.sealed == sealed {
			_ = sealed.abort() // it fails only if the store has, which the caller is told
		}
	}()
	if checked != nil {
		lent := &CheckedLedger{Sequence: ledger.Header.Ledger(), Meta: ledger.raw, sealed: sealed}
		defer func() { lent.sealed = nil }()
		if err := checked(lent); err != nil {
			return fmt.Errorf("ledger %d is not committed: %w", ledger.Header.Ledger(), err)
		}
	}
	if err := sealed.joinGroup(ledger.Header); err != nil {
		return err
	}
	s.group.meta, ledger.raw = ledger.raw, s.group.meta // a swap, since both reuse their buffers
	return nil
}

// sealFromMeta returns a sealed ledger that has matched its header.
func (s *Store) sealFromMeta(ctx context.Context, ledger *meta.Ledger, trusting bool) (*Sealed, error) {
	if err := s.latch.Err(); err != nil {
		return nil, err
	}
	base := s.tip()
	base.view.Ref()
	run := overlay.NewRun(base.view, base.Ledger()+1)
	if err := ledger.Net(run.AtStart, trusting, func(c meta.Change) error { return write(run, c) }); err != nil {
		run.Close()
		return nil, fmt.Errorf("ledger %d: %w", ledger.Header.Ledger(), err)
	}
	sealed, err := s.seal(ctx, run, ledger.Header.Protocol(), false)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(sealed.checkEvicted(ledger.Evicted), sealed.checkHeader(ledger.Header.Header)); err != nil {
		_ = sealed.abort() // it fails only if the store has, which the caller is told
		return nil, err
	}
	return sealed, nil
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

// checkNext refuses whatever its header alone shows to be wrong.
func (s *Store) checkNext(entry rawxdr.Header) error {
	if err := s.checkIdle(); err != nil {
		return err
	}
	switch ledger, last := uint32(entry.Header.LedgerSeq), s.tip().Ledger(); {
	case ledger <= last:
		return fmt.Errorf("cannot apply ledger %d: the store is at ledger %d already", ledger, last)
	case ledger > last+1:
		return fault.New(fault.ErrGap, "gap before ledger %d: the store is at ledger %d and needs ledger %d next; use a source that has it, or import a later checkpoint",
			ledger, last, last+1)
	}
	if err := entry.Check(); err != nil {
		return err
	}
	if err := s.tip().checkFollows(entry.Header); err != nil {
		return err
	}
	return s.checkUpgrade(entry.Protocol())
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
