package rebuild

// This file reads a store that may be damaged, and changes nothing. Damage is no error here, but a failed read is.

import (
	"cmp"
	"context"
	"errors"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// lastKnown is what a store still says of its last ledger and its last checkpoint.
type lastKnown struct {
	last, checkpoint *storedir.Spare // nil if every record of it is lost
	serial           uint64          // the highest that anything has
}

// readLastKnown reads the copies outside Pebble and whatever Pebble can give, and keeps the newer.
func readLastKnown(dir *version.Directory) (known lastKnown, err error) {
	if known.last, err = dir.ReadSpare(); err != nil {
		return known, err
	}
	if known.last != nil {
		known.serial = known.last.Serial
	}
	if known.checkpoint, err = dir.ReadCheckpoint(); err != nil {
		return known, err
	}
	db, err := dir.OpenPebble(disk.NewLatch(), kv.Config{ReadOnly: true, Salvage: true})
	if err == nil {
		defer db.Close()
		err = known.addFrom(db)
	}
	if errors.Is(err, fault.ErrCorrupt) {
		err = nil
	}
	// A repair that was interrupted as it went back leaves a Pebble that still has the checkpoints which it gave up.
	if known.last != nil {
		known.checkpoint = cmp.Or(known.checkpoint.UpTo(known.last.Manifest.Ledger()), known.checkpoint)
	}
	return known, err
}

func (k *lastKnown) addFrom(db *kv.DB) error {
	view, isNewer := db.NewView(), db.Serial() > k.serial
	k.serial = max(k.serial, db.Serial())
	m, err := version.ReadManifest(view)
	if err != nil {
		return err
	}
	// A crash may have come between Pebble's batch and the copies. But the newest manifest may lie in a hole.
	if k.last == nil || isNewer && (db.CheckWhole() == nil || m.Ledger() > k.last.Manifest.Ledger()) {
		// Only publishing uses the earlier headers, so their loss must not stop a repair.
		headers, err := version.ReadHeaders(view, m)
		if err != nil && !errors.Is(err, fault.ErrCorrupt) {
			return err
		}
		k.last = &storedir.Spare{Manifest: *m, Headers: headers}
	}
	checkpoint, err := version.ReadCheckpoint(view)
	if checkpoint != nil && err == nil && (k.checkpoint == nil || checkpoint.Manifest.Ledger() > k.checkpoint.Manifest.Ledger()) {
		k.checkpoint = checkpoint
	}
	return err
}

// An oldPebble is what can be read of the Pebble that a repair began with.
type oldPebble struct {
	// views has it with its logs and then without, as far as each opens. After the loss of a log that is not the newest,
	// only the second is the state of any one ledger.
	views  []*kv.View
	damage error // why there is no view
}

func openOldPebble(dir *version.Directory) (old oldPebble, err error) {
	path, err := dir.OldPebble()
	if err != nil {
		return old, err
	}
	for _, skipLogs := range []bool{false, true} {
		db, err := dir.OpenPebble(disk.NewLatch(), kv.Config{Dir: path, ReadOnly: true, Salvage: true, SkipLogs: skipLogs})
		switch {
		case err == nil:
			old.views = append(old.views, db.NewView())
		case errors.Is(err, fault.ErrCorrupt):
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

// checkRecords gives ErrCorrupt unless it has exactly the node's records that m sums up.
func (o oldPebble) checkRecords(ctx context.Context, m *storedir.Manifest) error {
	if o.views == nil {
		return o.damage
	}
	return m.EachRecord(ctx, o.views[0], func(_, _ []byte) error { return nil })
}

// salvageHistory returns what is left of the history that m names.
func (o oldPebble) salvageHistory(ctx context.Context, m *storedir.Manifest) (history.Salvage, error) {
	if o.views == nil {
		left := history.Salvage{History: m.PastIn(nil)}
		if m.HasPast() {
			left.State, left.Damage = m.History.Between(m.Ledger(), m.Ledger()), o.damage
		}
		return left, nil
	}
	var earlier []history.History
	for _, view := range o.views {
		own, err := version.ReadManifest(view)
		if err == nil && own.History != nil && view.DB().CheckWhole() == nil {
			earlier = append(earlier, own.PastIn(view))
		} else if err != nil && !errors.Is(err, fault.ErrCorrupt) {
			return history.Salvage{}, err
		}
	}
	return m.PastIn(o.views[0]).Salvage(ctx, earlier...)
}
