package store

// This file keeps the indexes in step with the entries: when a ledger commits, when a store is built, and in Verify.

import (
	"bytes"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// indexIn adds the ledger's terms to writes, and the indexes to its head. They are those that the store has now, which
// may differ from those that it had when the ledger was sealed.
func (p *Sealed) indexIn(writes *kv.Writes, next *head) error {
	next.Indexes = p.store.head.Indexes
	kept := next.Indexes.Kept()
	if kept == 0 {
		return nil
	}
	return p.run.Changes(p.record.Protocol, kept.Covers, func(c overlay.Change) error {
		return kept.Write(writes, c.Key, c.Before, c.After)
	})
}

// moveFronts completes the group's terms, once for all its ledgers.
func (s *Store) moveFronts() error {
	if !s.head.Indexes.Kept().Has(index.Offers) {
		return nil
	}
	return index.MoveFronts(s.head.view, &s.group.writes)
}

// indexStep builds the part of an index that starts at a key. It gives commit the terms, and the key of the next part.
func (e *engine) indexStep(view *kv.View, kind index.Kind, from []byte, progress *indexMeter, commit func(*pebble.Batch, []byte) error) error {
	var writes kv.Writes
	next, err := kind.Step(view, from, e.options.Memory, &writes)
	if err != nil {
		return err
	}
	err = e.db.InBatch(&writes, func(batch *pebble.Batch) error { return commit(batch, next) })
	if err == nil {
		progress.reach(next)
	}
	return err
}

// buildIndexes builds each index that a manifest names, in full, from the entries that fill has loaded.
func (b builder) buildIndexes(ctx context.Context, h *head) error {
	if len(h.Indexes) == 0 {
		return nil
	}
	for kind := range h.Indexes.Kept().All() {
		progress := b.startIndexing(ctx, kind)
		for from := kind.Sources()[0]; from != nil; {
			view := b.db.NewView()
			err := b.indexStep(view, kind, from, progress, func(batch *pebble.Batch, next []byte) error {
				if from = next; ctx.Err() != nil {
					return context.Cause(ctx)
				}
				return b.db.Commit(batch, pebble.NoSync)
			})
			if view.Unref(); err != nil {
				return err
			}
		}
		h.Indexes = h.Indexes.With(kind, nil)
	}
	// These batches carry no marks, so the loss of their log would not show.
	return b.db.Flush()
}

// verifyIndexes checks the indexes that are whole. Nothing reads the others.
func (e *engine) verifyIndexes(ctx context.Context, h *head) error {
	for kind := range h.Indexes.Whole().All() {
		e.startStep(ctx, "checking the index "+kind.String(), 0)
		if err := kind.Verify(ctx, h.view); err != nil {
			return err
		}
	}
	return nil
}

// An indexMeter reports the building of an index by the disk space of the entries that are behind it.
type indexMeter struct {
	*meter
	db   *kv.DB
	kind index.Kind
}

func (e *engine) startIndexing(ctx context.Context, kind index.Kind) *indexMeter {
	m := &indexMeter{db: e.db, kind: kind}
	m.meter = e.startStep(ctx, "building the index "+kind.String(), m.sizeBefore(nil))
	return m
}

// reach reports that the entries before a key are done, or all of them if it is nil.
func (m *indexMeter) reach(key []byte) {
	done := m.now.Total
	if key != nil {
		done = min(done, m.sizeBefore(key))
	}
	m.advance(max(0, done-m.now.Done))
}

func (m *indexMeter) sizeBefore(key []byte) (total int64) {
	for _, prefix := range m.kind.Sources() {
		start := kv.Live.Key(prefix)
		end := kv.PrefixEnd(start)
		if bytes.HasPrefix(key, prefix) {
			end = kv.Live.Key(key)
		}
		if key == nil || bytes.Compare(prefix, key) < 0 {
			size, _ := m.db.DiskUsage(start, end) // the step that reads these tables reports their failure
			total += size
		}
	}
	return total
}
