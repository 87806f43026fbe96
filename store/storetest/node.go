// Package storetest helps to test a node that embeds the store. It has stores, archives and lakes in memory, builders
// for entries, and [CutPower], which crashes a node at each of its writes. docs/testing.md shows how to use it.
//
// A helper that has a [testing.TB] fails the test on an error, and releases what it has made when the test ends.
// Nothing here touches the disk or the network.
package storetest

import (
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/txn"
)

const (
	// Dir is where a store in memory is on its filesystem.
	Dir = "/store"
	// Passphrase names the network that [Genesis] starts.
	Passphrase = "test network"
)

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Options returns the options of a small store on a filesystem.
func Options(fs vfs.FS) *store.Options { return &store.Options{FS: fs, Memory: 16 << 20} }

// A Node is a store in memory. Reopen, Keep, With and Crash replace its Store.
type Node struct {
	*store.Store
	// FS holds the store's files, under [Dir].
	FS *vfs.MemFS
	t  testing.TB
}

func newNode(t testing.TB, open func(*store.Options) (*store.Store, error)) *Node {
	t.Helper()
	n := &Node{FS: vfs.NewCrashableMem(), t: t}
	var err error
	n.Store, err = open(Options(n.FS))
	Check(t, err)
	t.Cleanup(func() {
		if err := n.Close(); err != nil && !errors.Is(err, store.ErrClosed) {
			t.Error(err)
		}
	})
	return n
}

// Genesis starts a network in memory, with the entries as its ledger 1. Add [QuickEviction] to them to see evictions.
func Genesis(t testing.TB, protocol uint32, entries ...xdr.LedgerEntry) *Node {
	t.Helper()
	return newNode(t, func(o *store.Options) (*store.Store, error) {
		return store.Genesis(t.Context(), Dir, store.Network{Passphrase: Passphrase, Protocol: protocol, Entries: entries}, o)
	})
}

// Import makes a store in memory from a checkpoint, such as one that a node has published to an [Archive].
func Import(t testing.TB, from store.Checkpoint) *Node {
	t.Helper()
	return newNode(t, func(o *store.Options) (*store.Store, error) { return store.Import(t.Context(), Dir, from, o) })
}

// Reopen closes the store and opens it again.
func (n *Node) Reopen() {
	n.t.Helper()
	n.With(store.Options{})
}

// Keep closes the store and opens it again with a setting for its history.
func (n *Node) Keep(keep store.Retention) {
	n.t.Helper()
	n.With(store.Options{KeepHistory: &keep})
}

// With closes the store and opens it again with some options, and returns the node.
func (n *Node) With(o store.Options) *Node {
	n.t.Helper()
	o.FS, o.Memory = n.FS, Options(n.FS).Memory
	Check(n.t, n.Close())
	reopened, err := store.Open(Dir, &o)
	Check(n.t, err)
	n.Store = reopened
	return n
}

// Crash loses all that is not synced, and opens the store again.
func (n *Node) Crash() {
	n.t.Helper()
	n.FS = n.FS.CrashClone(vfs.CrashCloneCfg{})
	n.Reopen()
}

// Header returns the header of the last committed ledger.
func (n *Node) Header() xdr.LedgerHeader {
	n.t.Helper()
	snapshot, err := n.Snapshot()
	Check(n.t, err)
	defer snapshot.Close()
	return snapshot.Header().Header
}

// Lookup returns the entry with the same key as like, as of the last committed ledger.
func (n *Node) Lookup(like xdr.LedgerEntry) store.Item {
	n.t.Helper()
	snapshot, err := n.Snapshot()
	Check(n.t, err)
	defer snapshot.Close()
	item, err := snapshot.Lookup(Key(like))
	Check(n.t, err)
	return item
}

// Next begins the next ledger.
func (n *Node) Next() *txn.Ledger {
	n.t.Helper()
	ledger, err := n.Begin(n.Sequence() + 1)
	Check(n.t, err)
	return ledger
}

// Finish seals and commits a ledger.
func (n *Node) Finish(ledger *txn.Ledger) *store.Sealed {
	n.t.Helper()
	sealed, err := n.Seal(n.t.Context(), ledger, ledger.Protocol())
	Check(n.t, err)
	Check(n.t, sealed.Commit(sealed.Header()))
	return sealed
}

// Write closes a ledger that puts the entries.
func (n *Node) Write(entries ...xdr.LedgerEntry) *store.Sealed {
	n.t.Helper()
	ledger := n.Next()
	_, err := ledger.Update(Put(entries...))
	Check(n.t, err)
	return n.Finish(ledger)
}

// Idle closes a number of empty ledgers.
func (n *Node) Idle(ledgers uint32) {
	n.t.Helper()
	n.IdleUntil(n.Sequence() + ledgers)
}

// IdleUntil closes empty ledgers up to and including the given one.
func (n *Node) IdleUntil(ledger uint32) {
	n.t.Helper()
	for n.Sequence() < ledger {
		n.Write()
	}
}

// MustVerify fails the test unless Verify passes.
func (n *Node) MustVerify() {
	n.t.Helper()
	_, err := n.Verify(n.t.Context())
	Check(n.t, err)
}

// Put returns a transaction's work that puts the entries.
func Put(entries ...xdr.LedgerEntry) func(*txn.Tx) error {
	return func(tx *txn.Tx) (err error) {
		for _, entry := range entries {
			err = errors.Join(err, tx.Put(entry))
		}
		return err
	}
}
