package overlay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/ledgerstore/ledgerstore/internal/fault"
	"github.com/ledgerstore/ledgerstore/internal/keyspace"
	"github.com/ledgerstore/ledgerstore/internal/kv"
	"github.com/ledgerstore/ledgerstore/internal/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/rawentry"
)

// A scope is where transactions run, one at a time: a ledger or a cluster.
type scope struct {
	view     *kv.View
	sequence uint32
	protocol uint32
	layer    *layer
	openTx   *Tx
	staging  bool
	ended    atomic.Bool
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

// between runs work if the scope is open and has nothing running in it.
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
	value, found, err := s.layer.find(keyspace.Live, key, nil)
	if found || err != nil {
		return slotOf(value), err
	}
	entry, err := s.view.Get(nil, keyspace.Live, key)
	return slot{entry: entry, existed: entry != nil}, err
}

func (s *scope) newLayer(below *layer) *layer {
	return &layer{batch: s.view.DB().Pebble.NewIndexedBatch(), below: below}
}

func (s *scope) begin(footprint Footprint) *Tx {
	s.openTx = &Tx{scope: s, layer: s.newLayer(s.layer), footprint: footprint, before: map[string]slot{}}
	return s.openTx
}

// FlushBumps applies the deferred bumps of the given TTL keys.
func (s *scope) FlushBumps(ttlKeys [][]byte) error {
	return s.between(func() error {
		for _, key := range ttlKeys {
			if err := s.flushBumpOf(key); err != nil {
				return err
			}
		}
		return nil
	})
}

// FlushAllBumps applies every deferred bump.
func (s *scope) FlushAllBumps() error { return s.between(s.flushAllBumps) }

func (s *scope) flushAllBumps() error { return s.layer.each(keyspace.Bump, s.flushBump) }

func (s *scope) flushBumpOf(ttlKey []byte) error {
	bump, _, err := s.layer.get(keyspace.Bump, ttlKey)
	if err != nil {
		return err
	}
	return s.flushBump(ttlKey, bump)
}

func (s *scope) flushBump(ttlKey, bump []byte) error {
	if len(bump) == 0 {
		return nil
	}
	if err := s.raiseTTL(ttlKey, binary.BigEndian.Uint32(bump)); err != nil {
		return err
	}
	return s.layer.set(keyspace.Bump, ttlKey, nil)
}

// raiseTTL applies a bump, unless the ledger has since removed the TTL or raised it further. The committed state needs
// no second look: only a TTL that exists and is lower is ever bumped.
func (s *scope) raiseTTL(ttlKey []byte, liveUntil uint32) error {
	value, written, err := s.layer.find(keyspace.Live, ttlKey, nil)
	now := slotOf(value)
	if err != nil || written && (now.entry == nil || rawentry.LiveUntil(now.entry) >= liveUntil) {
		return err
	}
	return s.layer.put(ttlKey, rawentry.NewTTL(ledgerkey.KeyHash(ttlKey), liveUntil, s.sequence), now.existed || !written)
}
