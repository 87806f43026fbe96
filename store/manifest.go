package store

// This file writes and reads the record of the last committed ledger: the manifest in Pebble, and its spare outside.

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// saveHead adds the manifest and the newest headers to a batch, and commits it durably.
func (e *engine) saveHead(batch *pebble.Batch, h *head, newHeaders int) error {
	if err := e.dir.Stamp(); err != nil {
		return e.latch.Trip(err)
	}
	h.Format, h.Headers, h.Guessed = storedir.Format, len(h.headers), h.Guessed || h.Protocol() > protocol.Latest
	raw, err := h.Encode()
	if err == nil {
		err = errors.Join(batch.Set(kv.Manifest.Key(nil), raw, nil), e.saveCheckpoint(batch, h))
	}
	for _, header := range h.headers[len(h.headers)-newHeaders:] {
		err = errors.Join(err, batch.Set(kv.HeaderKey(header.Ledger()), header.Raw(), nil))
	}
	if err != nil {
		return err
	}
	return e.record(batch, h)
}

// record commits a batch durably, with h as the last committed ledger, and then brings the copies outside Pebble up to
// date. In that order a copy is never ahead of Pebble, unless Pebble has lost something.
func (e *engine) record(batch *pebble.Batch, h *head, merges ...buckets.MergeKey) error {
	if err := e.commitNaming(batch, e.db.Record, &h.Lists, merges...); err != nil {
		return err
	}
	return e.writeCopies(h)
}

func (e *engine) writeCopies(h *head) error {
	err := e.dir.WriteSpare(h.spare(e.db.Serial()))
	if err == nil && h.checkpoint != e.filedCheckpoint {
		e.filedCheckpoint, err = h.checkpoint, e.dir.WriteCheckpoint(h.checkpoint)
	}
	if err == nil {
		err = e.dir.NoteCheckpoint(h.checkpoint)
	}
	if err != nil {
		return e.latch.Trip(err)
	}
	return nil
}

// amend durably replaces the manifest of a ledger that nobody else sees yet, and returns the ledger's new head.
func (e *engine) amend(old *head, m storedir.Manifest) (*head, error) {
	h := newHead(&m, old.headers, old.checkpoint)
	batch := e.db.Pebble.NewBatch()
	defer batch.Close()
	if err := e.saveHead(batch, h, 0); err != nil {
		return old, err
	}
	h.view = old.view
	return h, nil
}

// settle leaves the next Open no log to replay, and both spare manifests current.
func (e *engine) settle(h *head) error {
	if err := e.saveMerges(h); err != nil {
		return err
	}
	if err := e.db.Flush(); err != nil {
		return err
	}
	return e.dir.RepeatSpare(h.spare(e.db.Serial()))
}

// loadHead reads the last committed ledger, and gives ErrCorrupt if Pebble has lost any batch.
func (e *engine) loadHead() (*head, error) {
	spare, err := e.dir.ReadSpare()
	if err != nil {
		return nil, err
	}
	view := e.db.NewView()
	m, err := loadManifest(view)
	if err != nil {
		return nil, err
	}
	if err := e.checkNothingLost(m, spare); err != nil {
		return nil, err
	}
	headers, err := loadHeaders(view, m)
	if err != nil {
		return nil, err
	}
	h := newHead(m, headers, nil)
	h.view = view
	return h, e.loadCheckpoint(h)
}

func (e *engine) checkNothingLost(m *storedir.Manifest, spare *storedir.Spare) error {
	serial := e.db.Serial()
	switch {
	case spare != nil && spare.Serial >= serial && spare.Manifest.Last.Hash != m.Last.Hash:
		return e.db.Damaged("it is at ledger %d, but the store has committed ledger %d", m.Ledger(), spare.Manifest.Ledger())
	case spare != nil && spare.Serial > serial:
		return e.db.Damaged("it has lost what the store wrote after it committed ledger %d", m.Ledger())
	case serial == 0 && m.Format > 1:
		return e.db.Damaged("it lacks the mark of its last commit")
	}
	return e.db.CheckWhole()
}

func loadManifest(view *kv.View) (*storedir.Manifest, error) {
	raw, err := view.Get(nil, kv.Manifest, nil)
	if err != nil {
		return nil, err
	}
	if raw == nil {
		return nil, view.DB().Damaged("it has no manifest")
	}
	return storedir.DecodeManifest(raw)
}

// loadHeaders follows the chain back to the start of the checkpoint, or as far as the store has it.
// With an error, it returns those that it could read.
func loadHeaders(view *kv.View, m *storedir.Manifest) ([]rawxdr.Header, error) {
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
