package rebuild

// This file is the part of a repair that finds out what it must give up.

import (
	"context"
	"errors"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// weighLoss finds out what the old Pebble can give of r.last, or refuses. It changes nothing on disk.
// newest is the manifest of the last committed ledger, which is later than r.last if the repair goes back.
func (r *Repair) weighLoss(ctx context.Context, newest *storedir.Manifest) error {
	m := &r.last.Manifest
	hasRecords := m.HasRecords() || newest.Records != m.Records
	if !hasRecords && !m.HasPast() {
		return nil
	}
	old, err := openOldPebble(r.dir)
	if err != nil {
		return err
	}
	defer old.close()
	if hasRecords {
		if err = old.checkRecords(ctx, m); errors.Is(err, fault.ErrCorrupt) {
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
	if r.mustRebuild, r.NewGap = true, left.NewGap; r.NoGap && r.NewGap != (history.Gap{}) {
		return fault.New(fault.ErrOnlyWithGap, "cannot repair %s without losing the changes of ledgers %d to %d; nothing was changed:\n%w",
			r.dir.Path, r.NewGap.After+1, r.NewGap.Until, left.Damage)
	}
	if r.HistoryLost = m.History.KeptBefore(left.Oldest()); r.HistoryLost == 0 {
		return nil
	}
	if r.HistoryFrom = left.Oldest(); !r.DropHistory {
		return fault.New(fault.ErrHistoryLost, "cannot repair %s without losing the history of %d ledgers, all before ledger %d; nothing was changed:\n%w",
			r.dir.Path, r.HistoryLost, r.HistoryFrom, left.Damage)
	}
	return nil
}

func (r *Repair) loseRecords(cause error) error {
	switch {
	case r.DropRecords:
		r.mustRebuild, r.RecordsDropped = true, true
		return nil
	case r.GivenUp > 0:
		return fault.New(fault.ErrRecordsLost, "cannot take %s back to ledger %d; nothing was changed:\nthe node's own records are not kept as they were at that ledger",
			r.dir.Path, r.Ledger)
	default:
		return fault.New(fault.ErrRecordsLost, "cannot repair %s without losing the node's own records; nothing was changed:\n%w", r.dir.Path, cause)
	}
}

// warnOfLoss comes before anything is given up, so that even a repair that is killed has said so.
func (r *Repair) warnOfLoss() {
	log := r.dir.Logger
	if r.GivenUp > 0 {
		log.Warn("giving up the ledgers after the checkpoint", "checkpoint", r.Ledger, "ledgers", r.GivenUp)
	}
	if r.RecordsDropped {
		log.Warn("dropping the node's own records")
	}
	if r.HistoryLost > 0 {
		log.Warn("dropping the oldest ledgers of the history", "ledgers", r.HistoryLost, "oldestLeft", r.HistoryFrom)
	}
	if r.NewGap != (history.Gap{}) {
		log.Warn("damage has left a gap in the history", "after", r.NewGap.After, "until", r.NewGap.Until)
	}
}
