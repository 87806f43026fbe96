package store

import (
	"context"
	"errors"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// pastLedgers is history as a cargo. A repair keeps the ledgers after the newest damage, and gives up the rest.
type pastLedgers struct{}

func historyIn(view *kv.View, m *storedir.Manifest) history.History {
	return history.History{View: view, State: m.History, Last: m.Last}
}

func (pastLedgers) heldBy(m *storedir.Manifest) bool { return historyIn(nil, m).Oldest() < m.Ledger() }

// historyDamage is damage that leaves the ledgers from one on readable.
type historyDamage struct {
	error
	soundFrom uint32
}

func (d historyDamage) Unwrap() error { return d.error }

func (pastLedgers) check(ctx context.Context, view *kv.View, m *storedir.Manifest) error {
	sound, err := historyIn(view, m).Verify(ctx)
	if errors.Is(err, ErrCorrupt) {
		return historyDamage{err, sound}
	}
	return err
}

func (c pastLedgers) carry(ctx context.Context, from *kv.View, to *kv.DB, m *storedir.Manifest) error {
	if err := c.check(ctx, from, m); err != nil {
		return err
	}
	h := historyIn(from, m)
	if err := to.Replace(ctx, kv.Load{Space: kv.PastEntry, Produce: h.CopyChanges}); err != nil {
		return err
	}
	return to.Replace(ctx, kv.Load{Space: kv.PastLedger, Produce: h.CopyLedgers})
}

func (c pastLedgers) lose(r *repairer, m *storedir.Manifest, cause error) error {
	if !c.heldBy(m) {
		return nil
	}
	damage := historyDamage{soundFrom: m.Ledger()}
	errors.As(cause, &damage)
	r.stats.HistoryLost, r.stats.HistoryFrom = int(damage.soundFrom-m.History.Oldest), damage.soundFrom
	m.History = m.History.Between(damage.soundFrom, m.Ledger())
	return nil
}

// withHistoryOf returns a checkpoint with the history of a later ledger, cut back to it. The checkpoint's own record is
// out of date, since the window or the setting may have changed.
func withHistoryOf(later, checkpoint *storedir.Spare) *storedir.Spare {
	back := *checkpoint
	if back.Manifest.History = later.Manifest.History; back.Manifest.History != nil {
		back.Manifest.History = back.Manifest.History.Between(0, back.Manifest.Ledger())
	}
	return &back
}
