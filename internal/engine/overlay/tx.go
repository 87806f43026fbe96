package overlay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A Tx is a transaction or a savepoint in one. Everything that it writes is in its own batch.
// The entries that it returns are the caller's to read, not to change.
type Tx struct {
	scope     *scope
	layer     *layer
	parent    *Tx
	child     *Tx
	footprint Footprint       // nil outside a cluster
	before    map[string]slot // reads from the scope, which cannot change while the transaction is open
	ended     bool
	managed   bool
	takenAt   int // the batch's length at TakeChanges
}

// Sequence returns the number of the open ledger.
func (t *Tx) Sequence() uint32 {
	if t.scope == nil {
		return 0
	}
	return t.scope.sequence
}

// Protocol returns the protocol that the transaction runs under.
func (t *Tx) Protocol() uint32 {
	if t.scope == nil {
		return 0
	}
	return t.scope.protocol
}

// Manage marks the transaction as one that a closure's result ends.
func (t *Tx) Manage() { t.managed = true }

// Managed reports whether Manage was called.
func (t *Tx) Managed() bool { return t.managed }

// TakeChanges notes that the caller has the changes so far.
func (t *Tx) TakeChanges() { t.takenAt = t.layer.batch.Len() }

// ChangesTaken reports whether nothing has been written since TakeChanges.
func (t *Tx) ChangesTaken() bool {
	return t.takenAt != 0 && !t.ended && t.takenAt == t.layer.batch.Len()
}

func (t *Tx) enter() error {
	switch {
	case t.scope == nil:
		return errNotBegun
	case t.ended:
		return fault.New(fault.ErrClosed, "ledger %d: the transaction has ended", t.scope.sequence)
	case t.child != nil:
		return fmt.Errorf("ledger %d: a savepoint is open; use the transaction that Nested gave you", t.scope.sequence)
	}
	return t.scope.view.DB().Enter()
}

func (t *Tx) leave() { t.scope.view.DB().Leave() }

// readFrom reads a key as the given layer of this transaction sees it.
func (t *Tx) readFrom(top *layer, key []byte) (slot, error) {
	value, found, err := top.find(kv.Live, key, t.scope.layer)
	if found || err != nil {
		return slotOf(value), err
	}
	before, known := t.before[string(key)]
	if !known {
		if before, err = t.scope.read(key); err != nil {
			return slot{}, err
		}
		t.before[string(key)] = before
	}
	return before, nil
}

// Get returns an entry of live state, or nil.
func (t *Tx) Get(key []byte) ([]byte, error) {
	if err := t.enter(); err != nil {
		return nil, err
	}
	defer t.leave()
	now, err := t.readFrom(t.layer, key)
	return now.entry, err
}

// GetArchived returns an entry of the hot archive, or nil if it is not there or this ledger has restored it.
func (t *Tx) GetArchived(key []byte) ([]byte, error) {
	if err := t.enter(); err != nil {
		return nil, err
	}
	defer t.leave()
	if _, restored, err := t.layer.find(kv.Archived, key, nil); restored || err != nil {
		return nil, err
	}
	return t.scope.view.Get(nil, kv.Archived, key)
}

// write runs change on the present state of a key that the transaction may write.
func (t *Tx) write(key []byte, change func(now slot) error) error {
	if err := t.enter(); err != nil {
		return err
	}
	defer t.leave()
	if t.footprint != nil && t.footprint[string(key)] != readWrite {
		return fmt.Errorf("ledger %d: %s is not in the transaction's read-write footprint", t.scope.sequence, ledgerkey.Describe(key))
	}
	now, err := t.readFrom(t.layer, key)
	if err != nil {
		return err
	}
	return change(now)
}

// Put stamps entry, in place, with the ledger's number and writes it.
func (t *Tx) Put(key, entry []byte) error {
	return t.write(key, func(now slot) error {
		return t.layer.put(key, rawxdr.Stamp(entry, t.scope.sequence), now.existed)
	})
}

// PutSilently is Put, but the value becomes the one that the transaction's changes start from.
func (t *Tx) PutSilently(key, entry []byte) error {
	if err := t.Put(key, entry); err != nil {
		return err
	}
	return t.layer.set(kv.Silent, key, entry)
}

// Delete removes an entry, if there is one.
func (t *Tx) Delete(key []byte) error {
	return t.write(key, func(now slot) error {
		if now.entry == nil {
			return nil
		}
		rawKey, err := ledgerkey.AppendRawKey(nil, now.entry)
		if err != nil {
			return err
		}
		if ledgerkey.Type(key) == xdr.LedgerEntryTypeTtl {
			// A bump of this TTL must not land on a later one of the same key.
			err = errors.Join(t.layer.set(kv.Bump, key, nil), t.layer.set(kv.Reported, key, nil))
		}
		return errors.Join(err, t.layer.remove(key, rawKey, now.existed))
	})
}

// ReadsOnly reports whether the key is in the transaction's read-only footprint.
func (t *Tx) ReadsOnly(key []byte) bool { return t.footprint[string(key)] == readOnly }

// Bump defers raising a TTL, which the caller has read and found lower. If report is set, the transaction's changes
// show it as an update.
func (t *Tx) Bump(ttlKey []byte, liveUntil uint32, report bool) error {
	if err := t.enter(); err != nil {
		return err
	}
	defer t.leave()
	if t.footprint != nil && t.footprint[string(ttlKey)] == undeclared {
		return fmt.Errorf("ledger %d: the entry of %s is not in the transaction's footprint", t.scope.sequence, ledgerkey.Describe(ttlKey))
	}
	value := binary.BigEndian.AppendUint32(nil, liveUntil)
	if report {
		if err := t.keepHighest(kv.Reported, ttlKey, value, t.scope.layer); err != nil {
			return err
		}
	}
	return t.keepHighest(kv.Bump, ttlKey, value, nil)
}

func (t *Tx) keepHighest(space kv.Space, key, value []byte, stop *layer) error {
	held, _, err := t.layer.find(space, key, stop)
	if err != nil || bytes.Compare(held, value) >= 0 {
		return err
	}
	return t.layer.set(space, key, value)
}

// Nested opens a savepoint. The transaction is unusable until that ends.
func (t *Tx) Nested() (*Tx, error) {
	if err := t.enter(); err != nil {
		return nil, err
	}
	defer t.leave()
	t.child = &Tx{scope: t.scope, layer: t.scope.newLayer(t.layer), parent: t, footprint: t.footprint, before: t.before}
	return t.child, nil
}

// Commit applies the transaction's batch to the layer below, and ends the transaction.
func (t *Tx) Commit() error {
	if err := t.enter(); err != nil {
		return err
	}
	defer t.leave()
	defer t.Discard()
	return t.layer.below.batch.Apply(t.layer.batch, nil)
}

// Discard drops the transaction's batch. It does nothing to a nil or ended transaction.
func (t *Tx) Discard() {
	if t == nil || t.scope == nil || t.ended {
		return
	}
	t.child.Discard()
	t.ended = true
	t.layer.close()
	if t.parent != nil {
		t.parent.child = nil
	} else {
		t.scope.openTx = nil
	}
}
