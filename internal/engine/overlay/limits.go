package overlay

import (
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

const (
	// MaxSize is the most bytes that an open ledger's layers hold together. A Pebble batch panics at 4 GiB, and the one
	// that commits the ledger is larger than the ledger's own.
	MaxSize = 512 << 20
	// MaxDepth is the most savepoints that can be open inside one another. A read may visit each of them.
	MaxDepth = 256
)

// A batch is not compacted while it is smaller than this, so ordinary ledgers and transactions never are.
const smallLedger, smallLayer = 8 << 20, 1 << 20

// size returns the bytes in the layer and those below it.
func (l *layer) size() int { return l.sizeBelow + l.batch.Len() }

// checkSize refuses to add bytes to the top layer if the ledger would then be too large.
func (s *scope) checkSize(top *layer, bytes int) error {
	if top.size()+bytes > s.maxSize {
		return fault.New(fault.ErrTooLarge, "the changes of ledger %d exceed the limit of %d MiB for one ledger", s.sequence, s.maxSize>>20)
	}
	return nil
}

func (t *Tx) prepareToWrite(bytes int) error {
	if err := t.scope.compactIfDue(t.layer); err != nil {
		return err
	}
	return t.scope.checkSize(t.layer, bytes)
}

// compactIfDue drops the values that have been overwritten in the top layer, since a batch only ever appends. It does so
// each time the batch has doubled, which keeps the copying in proportion to the writes.
func (s *scope) compactIfDue(top *layer) error {
	small := smallLayer
	if top.below == nil {
		small = smallLedger
	}
	if top.batch.Len() < max(small, 2*top.compacted) {
		return nil
	}
	fresh := s.view.DB().Pebble.NewIndexedBatch()
	if err := top.eachSpaced(nil, func(key, value []byte) error { return fresh.Set(key, value, nil) }); err != nil {
		return err
	}
	top.close()
	top.batch, top.compacted = fresh, fresh.Len()
	return nil
}
