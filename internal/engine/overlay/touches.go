package overlay

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// A Touch is all that a transaction did to one key. An entry that does not exist is nil.
type Touch struct {
	Key      []byte
	Before   []byte
	After    []byte
	Written  bool   // if not, After is Before
	Silent   []byte // the last value written silently
	Restored []byte // the entry as it was restored
	Bump     uint32 // the highest reported bump
}

// Touches returns what the transaction has done, in key order.
func (t *Tx) Touches() ([]Touch, error) {
	if err := t.enter(); err != nil {
		return nil, err
	}
	defer t.leave()
	var touches []Touch
	err := t.layer.eachFrom(kv.Live, kv.Restored+1, func(spacedKey, value []byte) error {
		space, key := kv.Space(spacedKey[0]), spacedKey[1:]
		at, found := slices.BinarySearchFunc(touches, key, func(t Touch, key []byte) int { return bytes.Compare(t.Key, key) })
		if !found {
			before, err := t.readFrom(t.layer.below, key)
			if err != nil {
				return err
			}
			touches = slices.Insert(touches, at, Touch{Key: bytes.Clone(key), Before: before.entry, After: before.entry})
		}
		switch touch := &touches[at]; {
		case space == kv.Live:
			touch.After, touch.Written = bytes.Clone(slotOf(value).entry), true
		case space == kv.Silent:
			touch.Silent = bytes.Clone(value)
		case space == kv.Restored:
			touch.Restored = bytes.Clone(value)
		case space == kv.Reported && len(value) > 0:
			touch.Bump = binary.BigEndian.Uint32(value)
		}
		return nil
	})
	return touches, err
}
