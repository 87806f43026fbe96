package overlay

import (
	"bytes"
	"slices"
)

// A Touch is all that one transaction or savepoint did to one key of live state. Its change records are made from it.
// An entry that does not exist is nil.
type Touch struct {
	Key      []byte
	Before   []byte // when the transaction or savepoint began
	After    []byte
	Written  bool   // if not, After is Before
	Restored []byte // the entry as it was restored

	existed bool // when the ledger began
	ttlTouch
}

// Touches returns what the transaction has changed, in key order, as its change records must show it.
func (t *Tx) Touches() ([]Touch, error) {
	if err := t.enter(); err != nil {
		return nil, err
	}
	defer t.leave()
	touches := make([]Touch, 0, len(t.touches))
	for _, touch := range t.touches {
		if shown := t.showTTL(*touch); shown.Written || shown.Restored != nil {
			touches = append(touches, shown)
		}
	}
	slices.SortFunc(touches, func(a, b Touch) int { return bytes.Compare(a.Key, b.Key) })
	return touches, nil
}

// nearest returns the innermost touch of a key, from this savepoint outwards, or nil.
func (t *Tx) nearest(key []byte) *Touch {
	for ; t != nil; t = t.parent {
		if touch := t.touches[string(key)]; touch != nil {
			return touch
		}
	}
	return nil
}

// read returns a touch whose After is the key's present value. A key is read from the scope only once, since the scope
// cannot change while the transaction is open.
func (t *Tx) read(key []byte) (*Touch, error) {
	if touch := t.nearest(key); touch != nil {
		return touch, nil
	}
	now, err := t.scope.read(key)
	if err != nil {
		return nil, err
	}
	for t.parent != nil {
		t = t.parent
	}
	return t.keep(&Touch{Key: key, Before: now.entry, After: now.entry, existed: now.existed}), nil
}

// touch returns this savepoint's own touch of a key, for the caller to change.
func (t *Tx) touch(key []byte) (*Touch, error) {
	t.taken = false
	now, err := t.read(key)
	if err != nil || t.parent == nil || t.touches[string(key)] == now {
		return now, err
	}
	return t.keep(&Touch{Key: now.Key, Before: now.After, After: now.After, existed: now.existed}), nil
}

func (t *Tx) keep(touch *Touch) *Touch {
	if t.touches == nil {
		t.touches = map[string]*Touch{}
	}
	t.touches[string(touch.Key)] = touch
	return touch
}

// adopt takes over the touches of a savepoint that commits. It costs the same at any depth.
func (t *Tx) adopt(touches map[string]*Touch) {
	for key, later := range touches {
		t.taken = false
		touch := t.touches[key]
		if touch == nil {
			t.keep(later)
			continue
		}
		touch.After, touch.Written = later.After, touch.Written || later.Written
		if later.Restored != nil {
			touch.Restored = later.Restored
		}
		touch.adoptTTL(later)
	}
}
