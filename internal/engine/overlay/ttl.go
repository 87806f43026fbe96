package overlay

// This file holds every rule about TTL entries, under the names that package ttlstore exports: read, create, update,
// bump, flush, extend and delete. Its last part says how they show in a transaction's change records.
//
// A TTL says through which ledger its contract data or code stays live. A bump is a raise of a TTL by a transaction
// that only reads the entry. It waits in the kv.Bump space, where no read sees it, until it is flushed.

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// GetTTL returns a TTL as the transaction sees it, which leaves out deferred bumps.
func (t *Tx) GetTTL(keyHash xdr.Hash) (liveUntil uint32, found bool, err error) {
	return liveUntilOf(t.Get(ledgerkey.TTL(keyHash)))
}

// GetTTLAtLedgerStart reads the committed state, which an open ledger never writes to. So nothing has to be captured.
func (l *Ledger) GetTTLAtLedgerStart(keyHash xdr.Hash) (liveUntil uint32, found bool, err error) {
	return liveUntilOf(l.atStart(ledgerkey.TTL(keyHash)))
}

func liveUntilOf(ttl []byte, err error) (uint32, bool, error) {
	if ttl == nil {
		return 0, false, err
	}
	return rawxdr.LiveUntil(ttl), true, nil
}

// IsEntryLive reports whether there is a TTL that reaches the open ledger.
func (t *Tx) IsEntryLive(keyHash xdr.Hash) (bool, error) {
	liveUntil, found, err := t.GetTTL(keyHash)
	return found && liveUntil >= t.Sequence(), err
}

// CreateTTL adds a TTL, which must not exist.
func (t *Tx) CreateTTL(keyHash xdr.Hash, liveUntil uint32) error {
	_, found, err := t.GetTTL(keyHash)
	if err != nil {
		return err
	}
	if found {
		return fmt.Errorf("ledger %d: TTL %x exists already; update or extend it", t.Sequence(), keyHash)
	}
	return t.putTTL(keyHash, liveUntil)
}

// UpdateTTL sets a TTL, which must exist. An equal value is not written: it would add a record to the ledger's bucket
// that stellar-core's bucket lacks.
func (t *Tx) UpdateTTL(keyHash xdr.Hash, liveUntil uint32) error {
	if differs, err := t.differs(keyHash, liveUntil); !differs {
		return err
	}
	return t.putTTL(keyHash, liveUntil)
}

// UpdateTTLNoDelta is UpdateTTL, but the new value becomes the one that the transaction's changes start from.
func (t *Tx) UpdateTTLNoDelta(keyHash xdr.Hash, liveUntil uint32) error {
	if differs, err := t.differs(keyHash, liveUntil); !differs {
		return err
	}
	ttl := rawxdr.NewTTL(keyHash, liveUntil, t.Sequence())
	return t.write(ledgerkey.TTL(keyHash), len(ttl), func(touch *Touch) error {
		touch.silent = ttl
		return t.put(touch, ttl)
	})
}

func (t *Tx) differs(keyHash xdr.Hash, liveUntil uint32) (bool, error) {
	now, found, err := t.GetTTL(keyHash)
	if !found && err == nil {
		err = fmt.Errorf("ledger %d: there is no TTL %x to update; create it first", t.Sequence(), keyHash)
	}
	return found && now != liveUntil, err
}

func (t *Tx) putTTL(keyHash xdr.Hash, liveUntil uint32) error {
	return t.Put(ledgerkey.TTL(keyHash), rawxdr.NewTTL(keyHash, liveUntil, t.Sequence()))
}

// RecordROTTLBumpForMeta is DeferROTTLBump, and also shows the bump in the transaction's changes. A savepoint shows it
// only if the transaction around it does not show one as high already.
func (t *Tx) RecordROTTLBumpForMeta(keyHash xdr.Hash, liveUntil uint32) error {
	touch, err := t.deferBump(keyHash, liveUntil)
	if touch != nil && liveUntil > t.shownBump(touch.Key) {
		touch.bump, touch.hasBump = liveUntil, true
	}
	return err
}

// DeferROTTLBump notes a raise that no read sees yet. Of several, the highest is kept.
// It does nothing if the TTL is missing or that high already.
func (t *Tx) DeferROTTLBump(keyHash xdr.Hash, liveUntil uint32) error {
	_, err := t.deferBump(keyHash, liveUntil)
	return err
}

// deferBump returns the TTL's touch, or nil if there is nothing to raise.
func (t *Tx) deferBump(keyHash xdr.Hash, liveUntil uint32) (*Touch, error) {
	if raises, err := t.raises(keyHash, liveUntil); !raises {
		return nil, err
	}
	if err := t.enter(); err != nil {
		return nil, err
	}
	defer t.leave()
	key, bump := ledgerkey.TTL(keyHash), binary.BigEndian.AppendUint32(nil, liveUntil)
	if err := t.prepareToWrite(len(key) + len(bump)); err != nil {
		return nil, err
	}
	highest, _, err := t.layer.find(kv.Bump, key)
	if err == nil && bytes.Compare(bump, highest) > 0 {
		err = t.layer.set(kv.Bump, key, bump)
	}
	if err != nil {
		return nil, err
	}
	return t.touch(key)
}

func (t *Tx) raises(keyHash xdr.Hash, liveUntil uint32) (bool, error) {
	now, found, err := t.GetTTL(keyHash)
	return found && liveUntil > now, err
}

// Bumps are flushed at these moments, and whenever the caller asks:
//
//   - before a cluster's transaction, those of the keys that it may write (Cluster.Begin);
//   - before a stage, all of the ledger's (Ledger.BeginStage);
//   - after a stage, all of each cluster's (Stage.Barrier);
//   - before sealing, all of the ledger's (Ledger.Finish).
//
// The exported methods are on Ledger and Cluster because those of scope would be promoted into txn's public types.

// FlushWritableBumps applies the deferred bumps of a footprint's read-write keys.
func (l *Ledger) FlushWritableBumps(f Footprint) error {
	return l.between(func() error { return l.flushWritable(f) })
}

// FlushWritableBumps applies the cluster's deferred bumps of a footprint's read-write keys.
func (c *Cluster) FlushWritableBumps(f Footprint) error {
	return c.between(func() error { return c.flushWritable(f) })
}

// FlushAllBumps applies every deferred bump.
func (l *Ledger) FlushAllBumps() error { return l.between(l.flushAll) }

// FlushAllBumps applies every deferred bump of the cluster.
func (c *Cluster) FlushAllBumps() error { return c.between(c.flushAll) }

// flushWritable lets a transaction that writes an entry see its true TTL, and so pay the right rent.
func (s *scope) flushWritable(f Footprint) error {
	for name, level := range f {
		if level != readWrite || ledgerkey.Type([]byte(name)) != xdr.LedgerEntryTypeTtl {
			continue
		}
		key := []byte(name)
		bump, _, err := s.layer.get(kv.Bump, key)
		if err == nil {
			err = s.flush(key, bump)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scope) flushAll() error { return s.layer.each(kv.Bump, s.flush) }

func (s *scope) flush(key, bump []byte) error {
	if len(bump) == 0 {
		return nil
	}
	if err := s.raise(key, binary.BigEndian.Uint32(bump)); err != nil {
		return err
	}
	return s.layer.set(kv.Bump, key, nil)
}

// joinBump adds a cluster's flushed bump to the ledger. Other clusters may have bumped the same TTL: the highest wins.
func (l *Ledger) joinBump(key, ttl []byte) error { return l.raise(key, rawxdr.LiveUntil(ttl)) }

// raise writes a bump, unless the ledger has since removed the TTL or raised it further. If no layer has the TTL, the
// committed one need not be read again: it was there, and lower, when the bump was made.
func (s *scope) raise(key []byte, liveUntil uint32) error {
	value, written, err := s.layer.find(kv.Live, key)
	now := slotOf(value)
	if err != nil || written && (now.entry == nil || rawxdr.LiveUntil(now.entry) >= liveUntil) {
		return err
	}
	return s.layer.put(key, rawxdr.NewTTL(ledgerkey.KeyHash(key), liveUntil, s.sequence), now.existed || !written)
}

// ExtendTTL raises a TTL, and does nothing if it is missing or that high already. If the transaction has declared the
// entry read-only, the raise is a bump.
func (t *Tx) ExtendTTL(keyHash xdr.Hash, liveUntil uint32) error {
	if t.footprint[string(ledgerkey.TTL(keyHash))] == readOnly {
		return t.RecordROTTLBumpForMeta(keyHash, liveUntil)
	}
	if raises, err := t.raises(keyHash, liveUntil); !raises {
		return err
	}
	return t.putTTL(keyHash, liveUntil)
}

// DeleteTTL removes a TTL, if there is one, and its deferred bump.
func (t *Tx) DeleteTTL(keyHash xdr.Hash) error { return t.Delete(ledgerkey.TTL(keyHash)) }

// dropBump is part of every deletion of a TTL, so that its bump cannot land on a later TTL of the same key.
func (t *Tx) dropBump(touch *Touch) error {
	touch.bump, touch.hasBump = 0, true
	return t.layer.set(kv.Bump, touch.Key, nil)
}

// A ttlTouch is the part of a Touch that makes a TTL's change records differ from what was written.
type ttlTouch struct {
	silent  []byte // the last value from UpdateTTLNoDelta
	bump    uint32 // the bump to show, or zero after a deletion
	hasBump bool   // if not, the bump of the enclosing transaction stands
}

func (t *ttlTouch) adoptTTL(later *Touch) {
	if later.silent != nil {
		t.silent = later.silent
	}
	if later.hasBump {
		t.bump, t.hasBump = later.bump, true
	}
}

// shownBump returns the bump that this savepoint or the transaction around it shows, or zero.
func (t *Tx) shownBump(key []byte) uint32 {
	for ; t != nil; t = t.parent {
		if touch := t.touches[string(key)]; touch != nil && touch.hasBump {
			return touch.bump
		}
	}
	return 0
}

// showTTL returns a touch as the change records show it. A recorded bump shows as a write, and a silent write does not.
// A TTL that the transaction created has no Before, so it shows once, with its final value.
func (t *Tx) showTTL(touch Touch) Touch {
	if touch.bump != 0 && touch.After != nil && touch.bump > rawxdr.LiveUntil(touch.After) {
		touch.After, touch.Written = rawxdr.NewTTL(ledgerkey.KeyHash(touch.Key), touch.bump, t.scope.sequence), true
	}
	if touch.silent != nil && touch.Before != nil && !t.ShowsRestored(touch) {
		touch.Before, touch.Written = touch.silent, !bytes.Equal(touch.silent, touch.After)
	}
	return touch
}
