package overlay

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// Restore brings back an expired or archived persistent entry, and reports whether there was one.
// An expired entry stays as it is and only its TTL is written.
func (t *Tx) Restore(key, rawKey []byte, liveUntil uint32) (bool, error) {
	if !ledgerkey.HasTTL(key) || ledgerkey.IsTemporary(key) {
		return false, fmt.Errorf("%s cannot be restored: only contract code and persistent data can", ledgerkey.Describe(key))
	}
	ttlKey := ledgerkey.TTLOfKey(rawKey)
	ttl, err := t.Get(ttlKey)
	if err != nil || ttl != nil && rawxdr.LiveUntil(ttl) >= t.scope.sequence {
		return false, err
	}
	var entry []byte
	if ttl != nil {
		entry, err = t.Get(key)
	} else {
		entry, err = t.GetArchived(key)
	}
	if entry == nil {
		return false, err
	}
	newTTL := rawxdr.NewTTL(ledgerkey.KeyHash(ttlKey), liveUntil, t.scope.sequence)
	if err := t.Put(ttlKey, newTTL); err != nil {
		return false, err
	}
	if ttl == nil {
		entry = bytes.Clone(entry)
		err = errors.Join(t.Put(key, entry), t.layer.unarchive(key, rawKey))
	}
	return true, errors.Join(err, t.layer.set(kv.Restored, key, entry), t.layer.set(kv.Restored, ttlKey, newTTL))
}
