package txn

import (
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// A Tx is a transaction, or a savepoint inside one.
type Tx overlay.Tx

func (t *Tx) raw() *overlay.Tx { return (*overlay.Tx)(t) }

// Sequence returns the number of the open ledger.
func (t *Tx) Sequence() uint32 { return t.raw().Sequence() }

// Protocol is [Ledger.Protocol]. With Get it lets ops.NetworkRules read the network's rules from a transaction.
func (t *Tx) Protocol() uint32 { return t.raw().Protocol() }

// LastHeader is [Ledger.LastHeader].
func (t *Tx) LastHeader() xdr.LedgerHeaderHistoryEntry { return t.raw().LastHeader().Entry() }

// Lookup returns an entry from either list, with its status in the open ledger and its TTL. A deferred bump does not
// show until it is flushed.
func (t *Tx) Lookup(key xdr.LedgerKey) (Item, error) {
	item, err := ledgerkey.Read(key, t.raw().Lookup)
	if err != nil {
		return Item{}, err
	}
	entry, err := item.Decode("Tx.LookupRaw")
	if err != nil {
		return Item{}, err
	}
	return Item{Entry: entry, Status: Status(item.Status), LiveUntil: item.LiveUntil}, nil
}

// Get returns an entry of live state. An expired entry is there until it is evicted; Lookup tells them apart.
func (t *Tx) Get(key xdr.LedgerKey) (entry xdr.LedgerEntry, found bool, err error) {
	entry, found, err = rawxdr.Entry(ledgerkey.Read(key, t.raw().Get))
	return entry, found, rawxdr.NameRawTwin(err, "Tx.GetRaw")
}

// GetArchived returns an entry of the hot archive. One that this ledger has restored is no longer there.
func (t *Tx) GetArchived(key xdr.LedgerKey) (entry xdr.LedgerEntry, found bool, err error) {
	entry, found, err = rawxdr.Entry(ledgerkey.Read(key, t.raw().GetArchived))
	return entry, found, rawxdr.NameRawTwin(err, "Tx.GetArchivedRaw")
}

// Put creates or replaces an entry, stamped as last modified in this ledger. Writing an equal value is still a write,
// as it is in stellar-core. Contract data and code need a TTL too: see package ttlstore.
//
// A key that is in the hot archive gives store.ErrArchived until it is restored. An entry is refused if it is malformed or
// the network could not hold it: a type that is newer than the protocol, a muxed address in a key, or a map out of order.
func (t *Tx) Put(entry xdr.LedgerEntry) error {
	key, raw, err := ledgerkey.EncodeEntry(entry)
	if err != nil {
		return err
	}
	return t.put(key, raw)
}

func (t *Tx) put(key, entry []byte) error {
	if err := protocol.CheckEntry(t.raw().Protocol(), key, entry); err != nil {
		return err
	}
	return t.raw().Put(key, entry)
}

// Delete removes an entry of live state, if there is one. It leaves the entry's TTL to the caller.
// A key that is in the hot archive gives store.ErrArchived.
func (t *Tx) Delete(key xdr.LedgerKey) error {
	ordered, _, err := ledgerkey.Encode(key)
	if err != nil {
		return err
	}
	return t.raw().Delete(ordered)
}

// Restore makes expired or archived contract code or persistent data live until the given ledger, and reports whether
// there was any to restore. An expired entry gets a new TTL; an archived one also leaves the hot archive.
// It checks no limits and charges no rent: ops.RestoreFootprint does. For a contract's call use ops.AutoRestore, which
// also writes an expired entry again, as the network does.
func (t *Tx) Restore(key xdr.LedgerKey, liveUntil uint32) (restored bool, err error) {
	ordered, raw, err := ledgerkey.Encode(key)
	if err != nil {
		return false, err
	}
	return t.raw().Restore(ordered, raw, liveUntil)
}

// Nested runs work in a savepoint and returns the savepoint's own changes, as an operation's meta needs.
// If work returns an error or panics, only the savepoint is undone. Until it returns, t cannot be used.
// Savepoints nest up to [MaxSavepointDepth] deep.
func (t *Tx) Nested(work func(*Tx) error) (xdr.LedgerEntryChanges, error) {
	savepoint, err := t.raw().Nested()
	if err != nil {
		return nil, err
	}
	return run(savepoint, work)
}

// Commit applies a transaction from [Ledger.Begin] to the ledger, and returns its changes in key order.
func (t *Tx) Commit() (xdr.LedgerEntryChanges, error) {
	if t.raw().Managed() {
		return nil, errors.New("this transaction commits when its function returns nil; do not call Commit")
	}
	return commit(t.raw())
}

// SkipChanges makes Update, Nested or Commit return nil changes for this transaction and its later savepoints. A node
// that writes no meta saves decoding them.
func (t *Tx) SkipChanges() { t.raw().SkipChanges() }

// Rollback drops the transaction. After the transaction has ended it does nothing, which makes it safe to defer.
func (t *Tx) Rollback() { t.raw().Discard() }

func run(tx *overlay.Tx, work func(*Tx) error) (xdr.LedgerEntryChanges, error) {
	defer tx.Discard()
	tx.Manage()
	if err := work((*Tx)(tx)); err != nil {
		return nil, err
	}
	return commit(tx)
}

func commit(tx *overlay.Tx) (changes xdr.LedgerEntryChanges, err error) {
	if !tx.ChangesTaken() {
		log, err := changesOf(tx)
		if err == nil {
			changes, err = log.decode()
		}
		if err != nil {
			return nil, err
		}
	}
	if err := tx.Commit(); err != nil {
		return nil, err
	}
	return changes, nil
}
