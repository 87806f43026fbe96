package store

// Backup and Repair make a new Pebble from the buckets. The node's own records and the history are not in the buckets,
// so they are carried over from the old Pebble.
//
// A backup reads the open store. A repair goes in this order, so that it can be interrupted anywhere:
//
//  1. Before it changes anything, it finds out what the old Pebble can give. It refuses a loss that was not allowed.
//  2. It marks the directory as unfinished, and moves the old Pebble aside.
//  3. It builds the new Pebble. A repair that starts again finds the old one aside, and comes to the same loss.
//  4. The directory becomes a store. Whoever next opens that to write, normally the repair itself, deletes the old Pebble.

import (
	"context"
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

func historyIn(view *kv.View, m *storedir.Manifest) history.History {
	return history.History{View: view, State: m.History, Last: m.Last}
}

func hasRecords(m *storedir.Manifest) bool { return m.Records != storedir.Records{} }
func hasPast(m *storedir.Manifest) bool    { return historyIn(nil, m).Oldest() < m.Ledger() }

// verifyCarried checks a committed ledger's records and history.
func verifyCarried(ctx context.Context, h *head) error {
	if err := checkRecords(ctx, h.view, h.Manifest); err != nil {
		return err
	}
	_, err := h.history().Verify(ctx)
	return err
}

// carry copies what m names from the view of a checked history, which is nil if m names nothing.
func (b builder) carry(ctx context.Context, old history.Salvage, m *storedir.Manifest) error {
	if hasRecords(m) {
		err := b.db.Replace(ctx, kv.Load{Space: kv.Record, Produce: func(add func(key, value []byte) error) error {
			return eachRecord(ctx, old.View, m, add)
		}})
		if err != nil {
			return err
		}
	}
	if !hasPast(m) {
		return nil
	}
	return old.CopyTo(ctx, b.db)
}

// An oldPebble is what can be read of the Pebble that a repair began with.
type oldPebble struct {
	// views has it with its logs and then without, as far as each opens. After the loss of a log that is not the newest,
	// only the second is the state of any one ledger.
	views  []*kv.View
	damage error // why there is no view
}

func (r *repairer) openOldPebble() (old oldPebble, err error) {
	dir, err := r.dir.OldPebble()
	if err != nil {
		return old, err
	}
	for _, skipLogs := range []bool{false, true} {
		db, err := r.openPebble(disk.NewLatch(), kv.Config{Dir: dir, ReadOnly: true, Salvage: true, SkipLogs: skipLogs})
		switch {
		case err == nil:
			old.views = append(old.views, db.NewView())
		case errors.Is(err, ErrCorrupt):
			old.damage = err
		default:
			old.close()
			return oldPebble{}, err
		}
	}
	return old, nil
}

func (o oldPebble) close() {
	for _, view := range o.views {
		_ = view.DB().Close() // it was only read
	}
}

func (o oldPebble) checkRecords(ctx context.Context, m *storedir.Manifest) error {
	if o.views == nil {
		return o.damage
	}
	return checkRecords(ctx, o.views[0], m)
}

// salvageHistory returns what is left of the history that m names.
func (o oldPebble) salvageHistory(ctx context.Context, m *storedir.Manifest) (history.Salvage, error) {
	if o.views == nil {
		left := history.Salvage{History: historyIn(nil, m)}
		if hasPast(m) {
			left.State, left.Damage = m.History.Between(m.Ledger(), m.Ledger()), o.damage
		}
		return left, nil
	}
	var earlier []history.History
	for _, view := range o.views {
		own, err := loadManifest(view)
		if err == nil && own.History != nil && view.DB().CheckWhole() == nil {
			earlier = append(earlier, historyIn(view, own))
		} else if err != nil && !errors.Is(err, ErrCorrupt) {
			return history.Salvage{}, err
		}
	}
	return historyIn(o.views[0], m).Salvage(ctx, earlier...)
}

// weighLoss finds out what the old Pebble can give of r.last, or refuses. It changes nothing on disk.
// newest is the manifest of the last committed ledger, which is later than r.last if the repair goes back.
func (r *repairer) weighLoss(ctx context.Context, newest *storedir.Manifest) error {
	m := &r.last.Manifest
	if !hasRecords(newest) && !hasRecords(m) && !hasPast(m) {
		return nil
	}
	old, err := r.openOldPebble()
	if err != nil {
		return err
	}
	defer old.close()
	if hasRecords(newest) || hasRecords(m) {
		if err = old.checkRecords(ctx, m); errors.Is(err, ErrCorrupt) {
			err = r.loseRecords(err)
		}
		if err != nil {
			return err
		}
	}
	left, err := old.salvageHistory(ctx, m)
	if err != nil || left.Damage == nil {
		return err
	}
	r.mustRebuild, r.stats.HistoryGaps = true, gapsOf(left.NewGap)
	if r.stats.HistoryLost = m.History.KeptBefore(left.Oldest()); r.stats.HistoryLost == 0 {
		return nil
	}
	if r.stats.HistoryFrom = left.Oldest(); !r.how.DropHistory {
		return fault.New(fault.ErrHistoryLost, "cannot repair %s without losing the history of %d ledgers, all before ledger %d; nothing was changed:\n%w",
			r.dir.Path, r.stats.HistoryLost, left.Oldest(), left.Damage)
	}
	return nil
}

func (r *repairer) loseRecords(cause error) error {
	switch {
	case r.how.DropRecords:
		r.mustRebuild, r.stats.RecordsDropped = true, true
		return nil
	case r.stats.GivenUp > 0:
		return fault.New(fault.ErrRecordsLost, "cannot take %s back to ledger %d; nothing was changed:\nthe node's own records are not kept as they were at that ledger",
			r.dir.Path, r.stats.Ledger)
	default:
		return fault.New(fault.ErrRecordsLost, "cannot repair %s without losing the node's own records; nothing was changed:\n%w", r.dir.Path, cause)
	}
}

// warnOfLoss comes before the first write, so that even a repair that is killed has said what it gives up.
func (r *repairer) warnOfLoss() {
	log, stats := r.options.Logger, r.stats
	if stats.GivenUp > 0 {
		log.Warn("giving up the ledgers after the checkpoint", "checkpoint", stats.Ledger, "ledgers", stats.GivenUp)
	}
	if stats.RecordsDropped {
		log.Warn("dropping the node's own records")
	}
	if stats.HistoryLost > 0 {
		log.Warn("dropping the oldest ledgers of the history", "ledgers", stats.HistoryLost, "oldestLeft", stats.HistoryFrom)
	}
	for _, gap := range stats.HistoryGaps {
		log.Warn("damage has left a gap in the history", "first", gap.First, "last", gap.Last)
	}
}

// buildAnew replaces Pebble with one that is made from the sound buckets and what the old one can give.
func (r *repairer) buildAnew(ctx context.Context) (b builder, h *head, err error) {
	kept := *r.last
	m := &kept.Manifest
	if r.stats.RecordsDropped {
		m.Records = storedir.Records{}
	}
	var left history.Salvage
	if hasRecords(m) || hasPast(m) {
		if err := r.dir.SetPebbleAside(); err != nil {
			return b, nil, err
		}
		old, err := r.openOldPebble()
		if err != nil {
			return b, nil, err
		}
		defer old.close()
		if left, err = old.salvageHistory(ctx, m); err != nil {
			return b, nil, err
		}
		m.History = left.State
	}
	if b, err = r.newBuilder(storedir.Repair); err != nil {
		return b, nil, err
	}
	h, err = b.build(ctx, &kept, r.checkpoint, left, func(ctx context.Context, hash xdr.Hash) error { return r.adopt(ctx, b.engine, hash) })
	return b, h, err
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
