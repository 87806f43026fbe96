package writer

// A node may tell its peers a hash before it commits, so its sealed ledger is saved and outlasts a crash.

import (
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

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
	batch := p.writer.storage.DB.Pebble.NewBatchWithSize(p.run.Size())
	defer batch.Close()
	if err := errors.Join(p.run.SaveTo(batch), batch.Set(kv.Sealed.Key(nil), raw, nil), p.decodeEvicted()); err != nil {
		return err
	}
	p.saved = true
	return p.writer.storage.Record(batch, p.base, merges...)
}

// unsaveIn adds the writes that undo save.
func (p *Sealed) unsaveIn(writes *kv.Writes) {
	if p.saved {
		writes.Delete(kv.Sealed, nil)
		p.run.UnsaveIn(writes)
	}
}

// unsave undoes save durably.
func (p *Sealed) unsave() error {
	if !p.saved {
		return nil
	}
	var writes kv.Writes
	p.unsaveIn(&writes)
	s := p.writer.storage
	if err := s.DB.InBatch(&writes, func(batch *pebble.Batch) error { return s.Record(batch, p.writer.current) }); err != nil {
		return s.Latch.Trip(err)
	}
	return nil
}

// loadSealed reads back what save wrote, if anything.
func (w *Writer) loadSealed() error {
	raw, err := w.storage.DB.Get(kv.Sealed.Key(nil))
	if raw == nil {
		return err
	}
	record, err := storedir.DecodeSealed(raw)
	if err != nil {
		return err
	}
	p := w.newSealed(record, overlay.NewRun(w.Acquire().View, w.recent, record.Ledger))
	p.saved = true
	w.take(seal, state{sealed: p})
	return errors.Join(p.run.Load(), p.decodeEvicted())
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

func (p *Sealed) decodeEvicted() error {
	p.evicted = make([]xdr.LedgerKey, len(p.record.Evicted))
	for i, raw := range p.record.Evicted {
		if err := rawxdr.Decode(raw, &p.evicted[i]); err != nil {
			return err
		}
	}
	return nil
}
