package store

// Backup and Repair make a new Pebble from the buckets. Whatever the buckets cannot rebuild is cargo, which is carried
// over from a view of the old Pebble. To carry one more thing, implement cargo and add it to cargoes.
//
// A backup reads the open store. A repair goes in this order, so that it can be interrupted anywhere:
//
//  1. Before it changes anything, it checks each cargo in the old Pebble. It refuses, or takes what is lost out of the manifest.
//  2. It marks the directory as unfinished, and moves the old Pebble aside.
//  3. It builds the new Pebble, and reads the old one for the cargo. A repair that starts again finds it aside.
//  4. The directory becomes a store. Whoever next opens that to write, normally the repair itself, deletes the old Pebble.

import (
	"context"
	"errors"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A cargo is something in Pebble that the buckets cannot rebuild. The manifest says what there must be of it.
type cargo interface {
	// heldBy reports whether a store with this manifest has any.
	heldBy(m *storedir.Manifest) bool
	// check gives ErrCorrupt unless the view has what m says. Verify calls it too, even if m holds none. In a repair the
	// view may be of an earlier or a later ledger than m, and may have holes.
	check(ctx context.Context, view *kv.View, m *storedir.Manifest) error
	// carry copies it durably into a new Pebble whose manifest will be m. Damage gives ErrCorrupt.
	carry(ctx context.Context, from *kv.View, to *kv.DB, m *storedir.Manifest) error
	// lose is told why a repair cannot keep it. It takes the cargo out of m, or returns the repair's refusal.
	lose(r *repairer, m *storedir.Manifest, cause error) error
}

var cargoes = []cargo{nodeRecords{}, pastLedgers{}}

func holdsCargo(m *storedir.Manifest) bool {
	return slices.ContainsFunc(cargoes, func(c cargo) bool { return c.heldBy(m) })
}

// verifyCargo checks a committed ledger's cargo.
func verifyCargo(ctx context.Context, h *head) error {
	for _, c := range cargoes {
		if err := c.check(ctx, h.view, h.Manifest); err != nil {
			return err
		}
	}
	return nil
}

// carryCargo copies all that m holds. If it holds nothing, old may be nil.
func (b builder) carryCargo(ctx context.Context, old *kv.View, m *storedir.Manifest) error {
	for _, c := range cargoes {
		if c.heldBy(m) {
			if err := c.carry(ctx, old, b.db, m); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkCargo leaves in r.last only the cargo that the old Pebble can give, or refuses. It changes nothing on disk.
// newest is the manifest of the last committed ledger, which is later than r.last if the repair goes back.
func (r *repairer) checkCargo(ctx context.Context, newest *storedir.Manifest) error {
	kept := *r.last
	if !holdsCargo(newest) && !holdsCargo(&kept.Manifest) {
		return nil
	}
	old, unreadable := r.openOldPebble()
	if unreadable == nil {
		defer old.DB().Close()
	}
	for _, c := range cargoes {
		if !c.heldBy(newest) && !c.heldBy(&kept.Manifest) {
			continue
		}
		err := unreadable
		if err == nil {
			err = c.check(ctx, old, &kept.Manifest)
		}
		if errors.Is(err, ErrCorrupt) {
			err, r.mustRebuild = c.lose(r, &kept.Manifest, err), true
		}
		if err != nil {
			return err
		}
	}
	r.last = &kept
	return nil
}

// openOldPebble returns a view of whatever can be read of the Pebble that the repair began with. The caller closes its DB.
func (r *repairer) openOldPebble() (*kv.View, error) {
	dir, err := r.dir.OldPebble()
	if err != nil {
		return nil, err
	}
	db, err := r.openPebble(disk.NewLatch(), kv.Config{Dir: dir, ReadOnly: true, Salvage: true})
	if err != nil {
		return nil, err
	}
	return db.NewView(), nil
}

// buildAnew replaces Pebble with one that is made from the sound buckets and the old one's cargo.
func (r *repairer) buildAnew(ctx context.Context) (b builder, h *head, err error) {
	var old *kv.View
	if holdsCargo(&r.last.Manifest) {
		if err := r.dir.SetPebbleAside(); err != nil {
			return b, nil, err
		}
		if old, err = r.openOldPebble(); err != nil {
			return b, nil, err
		}
		defer old.DB().Close()
	}
	if b, err = r.newBuilder(storedir.Repair); err != nil {
		return b, nil, err
	}
	h, err = b.build(ctx, r.last, r.checkpoint, old, func(ctx context.Context, hash xdr.Hash) error { return r.adopt(ctx, b.engine, hash) })
	return b, h, err
}
