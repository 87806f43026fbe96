package writer

// This file is a node's way through a ledger: Begin, Upgrade, Seal, and then Commit or Abort.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/txn"
)

// Begin opens the next ledger, which holds a reference to the last.
func (w *Writer) Begin(seq uint32) (ledger *overlay.Ledger, err error) {
	err = w.writing(context.Background(), func(context.Context) error {
		if err := w.check(begin); err != nil {
			return err
		}
		v := w.current
		if last := v.Ledger(); seq != last+1 || seq == 0 {
			return fmt.Errorf("cannot begin ledger %d: the store is at ledger %d, so the next is %d", seq, last, uint64(last)+1)
		}
		if err := checkKnown(seq, v.Protocol()); err != nil {
			return err
		}
		ledger = overlay.Open(w.Acquire().View, w.recent, seq, v.Protocol(), v.ScanGaps)
		ledger.Describe(v.Passphrase, v.Last, v.Indexes.Whole())
		w.take(begin, state{ledger: ledger})
		return nil
	})
	return ledger, err
}

// checkKnown keeps a node from closing a ledger under a protocol that this release does not know. A follower may try,
// because the header's hash tells it whether the result is right. A node has no such check.
func checkKnown(ledger, wanted uint32) error {
	if wanted > protocol.Latest {
		return protocol.RefuseNewer(ledger, wanted, "a node's own ledger has no hash to check a guess against")
	}
	return nil
}

// checkProtocol refuses a next ledger of the given protocol if its hash could not be computed.
func (w *Writer) checkProtocol(next uint32) error {
	switch ledger, now := w.tip().Ledger()+1, w.tip().Protocol(); {
	case next < now:
		return fmt.Errorf("ledger %d cannot go back from protocol %d to protocol %d", ledger, now, next)
	case ledgerend.CorrectionsDue(w.tip().Passphrase, now, next) && w.storage.Corrections == nil:
		return fmt.Errorf("ledger %d upgrades the public network from protocol 23 to 24 and corrects archived entries, but %w; CAP-76 publishes it at %s",
			ledger, ledgerend.ErrNoCorrections, ledgerend.CorrectionsURL)
	default:
		return nil
	}
}

// onOpenLedger runs work if a ledger is the open one and can reach a protocol.
func (w *Writer) onOpenLedger(ctx context.Context, verb string, ledger *overlay.Ledger, newProtocol uint32, work func(context.Context) error) error {
	return w.writing(ctx, func(ctx context.Context) error {
		switch {
		case ledger != nil && ledger.Ended():
			return fault.New(fault.ErrClosed, "cannot %s ledger %d: it has been sealed or aborted", verb, ledger.Sequence())
		case ledger == nil || ledger != w.state.ledger:
			return fmt.Errorf("cannot %s a ledger that is not this store's open one", verb)
		}
		if err := cmp.Or(w.check(seal), checkKnown(ledger.Sequence(), newProtocol), w.checkProtocol(newProtocol)); err != nil {
			return err
		}
		return work(ctx)
	})
}

// Upgrade writes the settings and the window of an upgrade, in a transaction that update runs.
func (w *Writer) Upgrade(ledger *txn.Ledger, newProtocol uint32, settings []xdr.ConfigSettingEntry) (changes xdr.LedgerEntryChanges, err error) {
	err = w.onOpenLedger(context.Background(), "upgrade", (*overlay.Ledger)(ledger), newProtocol, func(context.Context) error {
		if newProtocol < w.state.upgradedTo {
			return w.errUpgraded(newProtocol)
		}
		changes, err = ledger.Update(func(tx *txn.Tx) error {
			return w.upgrade((*overlay.Tx)(tx), max(w.state.upgradedTo, ledger.Protocol()), newProtocol).Apply(settings)
		})
		if err != nil {
			return fmt.Errorf("upgrading ledger %d: %w", ledger.Sequence(), err)
		}
		w.state.upgradedTo = newProtocol
		return nil
	})
	return changes, err
}

func (w *Writer) upgrade(tx *overlay.Tx, from, to uint32) ledgerend.Upgrade {
	return ledgerend.Upgrade{Tx: tx, From: from, To: to, Before: w.current.Manifest, View: w.current.View, Dir: w.storage.Files}
}

func (w *Writer) errUpgraded(other uint32) error {
	return fmt.Errorf("ledger %d was given protocol %d by Upgrade, so it cannot have protocol %d", w.state.ledger.Sequence(), w.state.upgradedTo, other)
}

// Seal ends the open ledger, computes its hash and saves it.
func (w *Writer) Seal(ctx context.Context, ledger *overlay.Ledger, newProtocol uint32) (p *Sealed, err error) {
	err = w.onOpenLedger(ctx, "seal", ledger, newProtocol, func(ctx context.Context) error {
		if w.state.upgradedTo != 0 && w.state.upgradedTo != newProtocol {
			return w.errUpgraded(newProtocol)
		}
		if err := w.checkSettings(ledger, newProtocol); err != nil {
			return fmt.Errorf("cannot seal ledger %d: %w", ledger.Sequence(), err)
		}
		run, err := ledger.Finish()
		if err != nil {
			return err
		}
		if p, err = w.sealRun(ctx, run, newProtocol, true); err == nil {
			w.take(seal, state{sealed: p})
		}
		return err
	})
	return p, err
}

// checkSettings refuses a ledger if the next one would lack settings because of it, or if it lacks what Upgrade writes.
func (w *Writer) checkSettings(ledger *overlay.Ledger, newProtocol uint32) error {
	missing, err := protocol.Settings(ledger.Get).Missing(newProtocol)
	if newProtocol == w.current.Protocol() {
		// A network that has done without a setting so far may go on.
		missing = slices.DeleteFunc(missing, func(setting xdr.ConfigSettingEntry) bool {
			before, readErr := w.current.View.GetLive(ledgerkey.Setting(setting.ConfigSettingId))
			err = cmp.Or(err, readErr)
			return before == nil
		})
	}
	if err = cmp.Or(err, protocol.RefuseMissing(newProtocol, missing)); err != nil {
		return err
	}
	tx, err := ledger.Begin()
	if err != nil {
		return err
	}
	defer tx.Discard()
	return w.upgrade(tx, w.current.Protocol(), newProtocol).Check()
}

// Pending returns the sealed ledger, or nil.
func (w *Writer) Pending() *Sealed {
	w.turn.Lock()
	defer w.turn.Unlock()
	return w.state.sealed
}

// WhileSealed runs work with the turn, unless the ledger has been committed or aborted.
func (p *Sealed) WhileSealed(work func() error) error {
	if p == nil || p.writer == nil {
		return errors.New("there is no sealed ledger")
	}
	return p.writer.writing(context.Background(), func(context.Context) error {
		if p.writer.state.sealed != p {
			return fault.New(fault.ErrClosed, "sealed ledger %d has been committed or aborted", p.record.Ledger)
		}
		return work()
	})
}

// Commit makes the ledger durable as a group of its own. malformed is the error of encoding the header.
func (p *Sealed) Commit(header rawxdr.Header, malformed error) error {
	return p.WhileSealed(func() error {
		if malformed != nil {
			return fmt.Errorf("the header of ledger %d: %w", p.record.Ledger, malformed)
		}
		if err := cmp.Or(p.writer.check(accept), p.checkHeader(header.Header), p.checkDescribed(header)); err != nil {
			return err
		}
		if err := p.joinGroup(header); err != nil {
			return err
		}
		p.writer.take(accept, state{})
		return p.writer.commitGroup()
	})
}

// Abort drops the ledger durably.
func (p *Sealed) Abort() error { return p.WhileSealed(p.drop) }

func (p *Sealed) drop() error {
	if err := p.unsave(); err != nil {
		return err
	}
	p.writer.take(abort, state{})
	return p.discard()
}
