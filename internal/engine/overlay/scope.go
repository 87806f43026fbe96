package overlay

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// A scope is where transactions run, one at a time: a ledger or a cluster.
type scope struct {
	view       *kv.View
	recent     *kv.Recent // for single reads of the view
	sequence   uint32
	protocol   uint32
	passphrase string
	last       rawxdr.Header // of the ledger before
	maxSize    int
	layer      *layer
	committed  *kv.Seeker                 // for scans; nil in a cluster
	indexes    index.Set                  // whose terms the layers keep
	bestOffers map[string]index.BestOffer // of the committed books that have been read
	openTx     *Tx
	staging    bool
	ended      atomic.Bool
}

// Sequence returns the number of the open ledger.
func (s *scope) Sequence() uint32 { return s.sequence }

// Protocol returns the protocol that the ledger's transactions run under: that of the ledger before it.
func (s *scope) Protocol() uint32 { return s.protocol }

var errNotBegun = errors.New("this ledger or transaction did not come from Store.Begin")

func (s *scope) errEnded() error {
	return fault.New(fault.ErrClosed, "ledger %d: this ledger or cluster has ended", s.sequence)
}

func (s *scope) errStaging() error {
	return fmt.Errorf("ledger %d: a stage is running; use the cluster that it gave you", s.sequence)
}

// between runs work between transactions. It fails if the scope has ended, or a transaction or a stage is running.
func (s *scope) between(work func() error) error {
	if s.view == nil {
		return errNotBegun
	}
	if err := s.view.DB().Enter(); err != nil {
		return err
	}
	defer s.view.DB().Leave()
	switch {
	case s.ended.Load():
		return s.errEnded()
	case s.staging:
		return s.errStaging()
	case s.openTx != nil:
		return fmt.Errorf("ledger %d: a transaction is open; commit it or roll it back first", s.sequence)
	}
	return work()
}

func (s *scope) read(key []byte) (slot, error) {
	value, found, err := s.layer.find(kv.Live, key)
	if found || err != nil {
		return slotOf(value), err
	}
	entry, err := s.recent.Get(s.view, kv.Live, key)
	return slot{entry: entry, existed: entry != nil}, err
}

func (s *scope) newLayer(below *layer) *layer {
	return &layer{batch: s.view.DB().Pebble.NewIndexedBatch(), below: below, gaps: below.gaps, sizeBelow: below.size()}
}

func (s *scope) begin(footprint Footprint) (*Tx, error) {
	if err := s.compactIfDue(s.layer); err != nil {
		return nil, err
	}
	s.openTx = &Tx{scope: s, layer: s.newLayer(s.layer), footprint: footprint}
	return s.openTx, nil
}
