package overlay

import (
	"encoding/binary"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// Exported here, these two would be promoted into the public types that are defined on Ledger and Cluster.
func (s *scope) flushBumps(ttlKeys [][]byte) error {
	return s.between(func() error {
		for _, key := range ttlKeys {
			if err := s.flushBumpOf(key); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *scope) flushAllBumps() error {
	return s.between(func() error { return s.layer.each(kv.Bump, s.flushBump) })
}

// FlushBumps applies the deferred bumps of the given TTL keys.
func (l *Ledger) FlushBumps(ttlKeys [][]byte) error { return l.flushBumps(ttlKeys) }

// FlushAllBumps applies every deferred bump.
func (l *Ledger) FlushAllBumps() error { return l.flushAllBumps() }

// FlushBumps applies the cluster's deferred bumps of the given TTL keys.
func (c *Cluster) FlushBumps(ttlKeys [][]byte) error { return c.flushBumps(ttlKeys) }

// FlushAllBumps applies every deferred bump of the cluster.
func (c *Cluster) FlushAllBumps() error { return c.flushAllBumps() }

func (s *scope) flushBumpOf(ttlKey []byte) error {
	bump, _, err := s.layer.get(kv.Bump, ttlKey)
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
	return s.layer.set(kv.Bump, ttlKey, nil)
}

// raiseTTL applies a bump, unless the ledger has since removed the TTL or raised it further. The committed state needs
// no second look: only a TTL that exists and is lower is ever bumped.
func (s *scope) raiseTTL(ttlKey []byte, liveUntil uint32) error {
	value, written, err := s.layer.find(kv.Live, ttlKey, nil)
	now := slotOf(value)
	if err != nil || written && (now.entry == nil || rawxdr.LiveUntil(now.entry) >= liveUntil) {
		return err
	}
	return s.layer.put(ttlKey, rawxdr.NewTTL(ledgerkey.KeyHash(ttlKey), liveUntil, s.sequence), now.existed || !written)
}
