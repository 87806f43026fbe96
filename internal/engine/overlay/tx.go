package overlay

import (
	"cmp"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// A Tx is a transaction or a savepoint in one. Everything that it writes is in its own batch.
// It keeps the entries that it is given, and those that it returns are the caller's to read, not to change.
type Tx struct {
	scope     *scope
	layer     *layer
	parent    *Tx
	child     *Tx
	depth     int       // 0 for a transaction, 1 for a savepoint in it
	footprint Footprint // nil outside a cluster
	touches   map[string]*Touch
	ended     bool
	managed   bool
	taken     bool // whether the caller has the changes so far
	unwanted  bool // whether the caller wants no changes at all
}

// noScope stands in for the scope of a zero Tx, which a caller of package txn can make. It is only read.
var noScope = new(scope)

// Sequence returns the number of the open ledger.
func (t *Tx) Sequence() uint32 { return cmp.Or(t.scope, noScope).sequence }

// Protocol returns the protocol that the transaction runs under.
func (t *Tx) Protocol() uint32 { return cmp.Or(t.scope, noScope).protocol }

// LastHeader returns the header of the ledger before.
func (t *Tx) LastHeader() rawxdr.Header { return cmp.Or(t.scope, noScope).last }

// Manage marks the transaction as one that a closure's result ends.
func (t *Tx) Manage() { t.managed = true }

// Managed reports whether Manage was called.
func (t *Tx) Managed() bool { return t.managed }

// TakeChanges notes that the caller has the changes so far.
func (t *Tx) TakeChanges() { t.taken = true }

// SkipChanges notes that the caller wants no changes of this transaction, nor of its later savepoints.
func (t *Tx) SkipChanges() { t.unwanted = true }

// ChangesTaken reports whether the changes are unwanted, or nothing has been written since TakeChanges.
func (t *Tx) ChangesTaken() bool { return (t.taken || t.unwanted) && !t.ended }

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

// enterToRead is enter for a key that a cluster's transaction must have declared. It need not declare the settings.
func (t *Tx) enterToRead(key []byte) error {
	err := t.enter()
	if err == nil && t.footprint != nil && t.footprint[string(key)] == undeclared && ledgerkey.Type(key) != xdr.LedgerEntryTypeConfigSetting {
		t.leave()
		err = fault.New(fault.ErrOutsideFootprint, "ledger %d: %s is not in the transaction's footprint", t.scope.sequence, ledgerkey.Describe(key))
	}
	return err
}

// Get returns an entry of live state, or nil.
func (t *Tx) Get(key []byte) ([]byte, error) {
	if err := t.enterToRead(key); err != nil {
		return nil, err
	}
	defer t.leave()
	now, err := t.read(key)
	if err != nil {
		return nil, err
	}
	return now.After, nil
}

// GetArchived returns an entry of the hot archive, or nil if it is not there or this ledger has restored it.
func (t *Tx) GetArchived(key []byte) ([]byte, error) {
	if err := t.enterToRead(key); err != nil {
		return nil, err
	}
	defer t.leave()
	return t.archived(key)
}

// Lookup returns an entry of either list, with its status in the open ledger.
func (t *Tx) Lookup(key []byte) (scan.Item, error) {
	return scan.LookUp(key, t.Sequence(), func(space kv.Space, key []byte) ([]byte, error) {
		if space == kv.Archived {
			return t.GetArchived(key)
		}
		return t.Get(key)
	})
}

func (t *Tx) archived(key []byte) ([]byte, error) {
	if _, restored, err := t.layer.find(kv.Archived, key); restored || err != nil {
		return nil, err
	}
	return t.scope.recent.GetOnce(t.scope.view, kv.Archived, key)
}

// write checks that the transaction may write size bytes under a key, then lets change do so.
func (t *Tx) write(key []byte, size int, change func(*Touch) error) error {
	if err := t.enter(); err != nil {
		return err
	}
	defer t.leave()
	if t.footprint != nil && t.footprint[string(key)] != readWrite {
		return fault.New(fault.ErrOutsideFootprint,
			"ledger %d: %s is not in the transaction's read-write footprint", t.scope.sequence, ledgerkey.Describe(key))
	}
	if err := t.prepareToWrite(len(key) + size); err != nil {
		return err
	}
	touch, err := t.touch(key)
	if err != nil {
		return err
	}
	return change(touch)
}

// Put stamps entry, in place, with the ledger's number and writes it.
func (t *Tx) Put(key, entry []byte) error {
	return t.write(key, len(entry), func(touch *Touch) error {
		if err := t.checkNotArchived(touch); err != nil {
			return err
		}
		return t.put(touch, entry)
	})
}

// checkNotArchived keeps a key out of live state while it is in the hot archive. On the network, only a restore touches it.
func (t *Tx) checkNotArchived(touch *Touch) error {
	if touch.After != nil || t.scope.protocol < protocol.HotArchive || !ledgerkey.HasTTL(touch.Key) || ledgerkey.IsTemporary(touch.Key) {
		return nil
	}
	entry, err := t.archived(touch.Key)
	if entry != nil {
		return fault.New(fault.ErrArchived, "ledger %d: %s is in the hot archive; restore it before you write or delete it", t.scope.sequence, ledgerkey.Describe(touch.Key))
	}
	return err
}

func (t *Tx) put(touch *Touch, entry []byte) error {
	if err := t.writeTerms(touch, entry); err != nil {
		return err
	}
	touch.After, touch.Written = rawxdr.Stamp(entry, t.scope.sequence), true
	return t.layer.put(touch.Key, entry, touch.existed)
}

// Delete removes an entry, if there is one.
func (t *Tx) Delete(key []byte) error {
	return t.write(key, len(key), func(touch *Touch) error {
		if touch.After == nil {
			return t.checkNotArchived(touch)
		}
		rawKey, err := ledgerkey.AppendRawKey(nil, touch.After)
		if err == nil && ledgerkey.Type(key) == xdr.LedgerEntryTypeTtl {
			err = t.dropBump(touch)
		}
		if err == nil {
			err = t.writeTerms(touch, nil)
		}
		if err != nil {
			return err
		}
		touch.After, touch.Written = nil, true
		return t.layer.remove(key, rawKey, touch.existed)
	})
}

// Nested opens a savepoint. The transaction is unusable until that ends.
func (t *Tx) Nested() (*Tx, error) {
	if err := t.enter(); err != nil {
		return nil, err
	}
	defer t.leave()
	if t.depth == MaxDepth {
		return nil, fault.New(fault.ErrTooLarge, "ledger %d: savepoints cannot nest more than %d deep", t.scope.sequence, MaxDepth)
	}
	if err := t.scope.compactIfDue(t.layer); err != nil {
		return nil, err
	}
	t.child = &Tx{scope: t.scope, layer: t.scope.newLayer(t.layer), parent: t, depth: t.depth + 1, footprint: t.footprint, unwanted: t.unwanted}
	return t.child, nil
}

// Commit applies the transaction's batch to the layer below, and ends the transaction.
func (t *Tx) Commit() error {
	if err := t.enter(); err != nil {
		return err
	}
	defer t.leave()
	if err := t.layer.below.batch.Apply(t.layer.batch, nil); err != nil {
		return err
	}
	if t.parent != nil {
		t.parent.adopt(t.touches)
	}
	t.end()
	return nil
}

// Discard drops the transaction's batch. It does nothing to a nil or ended transaction.
func (t *Tx) Discard() {
	if t == nil || t.scope == nil || t.ended {
		return
	}
	t.child.Discard()
	t.layer.gaps.undo(t.layer)
	t.end()
}

func (t *Tx) end() {
	t.ended, t.touches = true, nil
	t.layer.close()
	if t.parent != nil {
		t.parent.child = nil
	} else {
		t.scope.openTx = nil
	}
}
