package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// Pending returns the ledger that is sealed and not yet committed or aborted, such as one from before a crash, or nil.
func (s *Store) Pending() *Sealed {
	s.writer.Lock()
	defer s.writer.Unlock()
	return s.sealed
}

// save makes the run, the hashes of its merges and their results durable.
func (p *Sealed) save() error {
	raw, err := p.record.Encode()
	if err != nil {
		return err
	}
	merges, err := p.mergeKeys()
	if err != nil {
		return err
	}
	batch := p.store.db.Pebble.NewBatchWithSize(p.run.Size())
	defer batch.Close()
	if err := errors.Join(p.run.SaveTo(batch), batch.Set(kv.Sealed.Key(nil), raw, nil), p.decodeEvicted()); err != nil {
		return err
	}
	p.saved = true
	return p.store.record(batch, p.base, merges...)
}

// unsaveIn adds the writes that undo save.
func (p *Sealed) unsaveIn(writes *kv.Writes) {
	if p.saved {
		writes.Delete(kv.Sealed, nil)
		p.run.UnsaveIn(writes)
	}
}

// loadSealed reads back what save wrote, or returns nil.
func (s *Store) loadSealed() (*Sealed, error) {
	raw, err := s.db.Get(kv.Sealed.Key(nil))
	if raw == nil {
		return nil, err
	}
	record, err := storedir.DecodeSealed(raw)
	if err != nil {
		return nil, err
	}
	p := &Sealed{store: s, base: s.head, record: record, run: overlay.NewRun(s.acquireHead().view, record.Ledger), saved: true, began: time.Now()}
	return p, errors.Join(p.run.Load(), p.decodeEvicted())
}

// resume finishes sealing a loaded ledger. Its merges come from their stored hashes, which the run must match.
func (p *Sealed) resume(ctx context.Context) error {
	_, err := p.spill(ctx, true)
	if err == nil {
		err = p.mergeRun(ctx)
	}
	if err != nil {
		return fmt.Errorf("resuming sealed ledger %d: %w", p.record.Ledger, err)
	}
	return nil
}
