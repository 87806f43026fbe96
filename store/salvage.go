package store

import (
	"errors"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// Remains are what a store that may be damaged still says of itself.
type remains struct {
	last, checkpoint *storedir.Spare // nil if every record of it is lost
	serial           uint64          // the highest that anything has
}

// salvage reads the copies outside Pebble and whatever Pebble can give, and keeps the newer. It changes nothing.
// Damage is no error here, but a failed read is.
func (s *site) salvage() (found remains, err error) {
	if found.last, err = s.dir.ReadSpare(); err != nil {
		return found, err
	}
	if found.last != nil {
		found.serial = found.last.Serial
	}
	if found.checkpoint, err = s.dir.ReadCheckpoint(); err != nil {
		return found, err
	}
	db, err := s.openPebble(disk.NewLatch(), kv.Config{ReadOnly: true, Salvage: true})
	if err == nil {
		defer db.Close()
		err = found.addFrom(db)
	}
	if errors.Is(err, ErrCorrupt) {
		err = nil
	}
	return found, err
}

func (r *remains) addFrom(db *kv.DB) error {
	view, isNewer := db.NewView(), db.Serial() > r.serial
	r.serial = max(r.serial, db.Serial())
	m, err := loadManifest(view)
	if err != nil {
		return err
	}
	// A crash may have come between Pebble's batch and the copies. But the newest manifest may lie in a hole.
	if r.last == nil || isNewer && (db.CheckWhole() == nil || m.Ledger() > r.last.Manifest.Ledger()) {
		// Only publishing uses the earlier headers, so their loss must not stop a repair.
		headers, err := loadHeaders(view, m)
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return err
		}
		r.last = &storedir.Spare{Manifest: *m, Headers: headers}
	}
	checkpoint, err := checkpointIn(view)
	if checkpoint != nil && err == nil && (r.checkpoint == nil || checkpoint.Manifest.Ledger() > r.checkpoint.Manifest.Ledger()) {
		r.checkpoint = checkpoint
	}
	return err
}
