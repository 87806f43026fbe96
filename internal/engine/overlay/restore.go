package overlay

import (
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// Restore brings back an expired or archived persistent entry, and reports whether there was one.
// An expired entry stays as it is and only its TTL is written.
func (t *Tx) Restore(key, rawKey []byte, liveUntil uint32) (bool, error) {
	if !ledgerkey.HasTTL(key) || ledgerkey.IsTemporary(key) {
		return false, fmt.Errorf("%s cannot be restored: only contract code and persistent data can", ledgerkey.Describe(key))
	}
	ttlKey := ledgerkey.TTLOfKey(rawKey)
	wasLiveUntil, hasTTL, err := t.GetTTL(ledgerkey.KeyHash(ttlKey))
	if err != nil || hasTTL && wasLiveUntil >= t.scope.sequence {
		return false, err
	}
	read := t.GetArchived
	if hasTTL {
		read = t.Get
	}
	entry, err := read(key)
	if entry == nil {
		return false, err
	}
	ttl := rawxdr.NewTTL(ledgerkey.KeyHash(ttlKey), liveUntil, t.scope.sequence)
	// One write is checked for the size of all three records, so that a full ledger refuses all or none.
	err = t.write(key, len(entry)+len(key)+len(rawKey)+len(ttlKey)+len(ttl), func(touch *Touch) error {
		ttlTouch, err := t.touch(ttlKey)
		if err != nil {
			return err
		}
		touch.Restored, ttlTouch.Restored = entry, ttl
		if err := t.put(ttlTouch, ttl); err != nil || hasTTL {
			return err
		}
		if err := t.put(touch, entry); err != nil {
			return err
		}
		return t.layer.unarchive(key, rawKey)
	})
	return err == nil, err
}

// ShowsRestored reports whether a touch's change records start with RESTORED, which exists from protocol 23.
func (t *Tx) ShowsRestored(touch Touch) bool {
	return touch.Restored != nil && t.scope.protocol >= protocol.HotArchive
}
