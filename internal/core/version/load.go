package version

import (
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// loadLast reads the last committed ledger, and gives ErrCorrupt if Pebble has lost any batch.
func (s *Storage) loadLast() (*Version, error) {
	spare, err := s.ReadSpare()
	if err != nil {
		return nil, err
	}
	view := s.DB.NewView()
	m, err := ReadManifest(view)
	if err != nil {
		return nil, err
	}
	if err := s.checkNothingLost(m, spare); err != nil {
		return nil, err
	}
	headers, err := ReadHeaders(view, m)
	if err != nil {
		return nil, err
	}
	v := New(m, headers, nil)
	v.View = view
	return v, s.loadCheckpoint(v)
}

func (s *Storage) checkNothingLost(m *storedir.Manifest, spare *storedir.Spare) error {
	serial := s.DB.Serial()
	switch {
	case spare != nil && spare.Serial >= serial && spare.Manifest.Last.Hash != m.Last.Hash:
		return s.DB.Damaged("it is at ledger %d, but the store has committed ledger %d", m.Ledger(), spare.Manifest.Ledger())
	case spare != nil && spare.Serial > serial:
		return s.DB.Damaged("it has lost what the store wrote after it committed ledger %d", m.Ledger())
	case serial == 0 && m.Format > 1:
		return s.DB.Damaged("it lacks the mark of its last commit")
	}
	return s.DB.CheckWhole()
}

// loadCheckpoint gives a loaded ledger its last checkpoint, and finds out whether the file agrees.
func (s *Storage) loadCheckpoint(v *Version) (err error) {
	if v.Checkpoint, err = ReadCheckpoint(v.View); err != nil {
		return err
	}
	if s.savedCheckpoint = v.Checkpoint; v.Checkpoint == nil {
		err = s.makeOwnCheckpoint(v) // format 1 has no record
	}
	if err != nil || s.ReadOnly {
		return err
	}
	s.filedCheckpoint, err = s.ReadCheckpoint()
	if s.filedCheckpoint.Same(v.Checkpoint) {
		s.filedCheckpoint = v.Checkpoint
	}
	return err
}

// ReadManifest returns the manifest that a view holds.
func ReadManifest(view *kv.View) (*storedir.Manifest, error) {
	raw, err := view.Get(nil, kv.Manifest, nil)
	if err != nil {
		return nil, err
	}
	if raw == nil {
		return nil, view.DB().Damaged("it has no manifest")
	}
	return storedir.DecodeManifest(raw)
}

// ReadCheckpoint returns the record of the last checkpoint that a view holds, or nil.
func ReadCheckpoint(view *kv.View) (*storedir.Spare, error) {
	raw, err := view.Get(nil, kv.Checkpoint, nil)
	if raw == nil {
		return nil, err
	}
	return storedir.DecodeSpare(raw)
}

// ReadHeaders follows the chain back to the start of the checkpoint, or as far as the store has it.
// With an error, it returns those that it could read.
func ReadHeaders(view *kv.View, m *storedir.Manifest) ([]rawxdr.Header, error) {
	chain := []rawxdr.Header{m.Last}
	for chain[0].Ledger()%archive.CheckpointSize != 0 && len(chain) != m.Headers {
		ledger := chain[0].Ledger() - 1
		raw, err := view.Get(nil, kv.Header, kv.HeaderKey(ledger)[1:])
		if err != nil || raw == nil && m.Headers == 0 {
			return chain, err
		}
		earlier, err := rawxdr.ParseHeader(raw)
		if err != nil || earlier.Hash != chain[0].Header.PreviousLedgerHash || earlier.Check() != nil {
			return chain, view.DB().Damaged("its header of ledger %d is missing or is not the one that ledger %d follows", ledger, ledger+1)
		}
		chain = slices.Insert(chain, 0, earlier)
	}
	return chain, nil
}
