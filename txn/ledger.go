// Package txn is an open ledger and its transactions. Store.Begin opens a [Ledger] and Store.Seal ends it.
//
// Each transaction is one indexed Pebble batch. It reads its own batch, then the ledger's changes, then the committed
// state. Committing applies the batch to the ledger and rolling back drops it. Nothing here is durable until the
// store seals the ledger, and snapshots see nothing of it until the store commits it.
//
// Entries that are passed in are copied, and those returned belong to the caller. A value is used by one goroutine at
// a time. Any call can give store.ErrFailed or store.ErrCorrupt, and gives store.ErrClosed after its receiver has ended.
//
// A call that meets an entry which the SDK's types cannot hold, such as one with a muxed contract address, gives
// store.ErrUnsupported. The methods whose names end in Raw work on such entries as XDR.
package txn

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// The limits of an open ledger. A call that would pass one gives store.ErrTooLarge and changes nothing.
const (
	// MaxLedgerSize is the most bytes of keys and entries that one ledger can write, whether a node closes it or a
	// follower applies it. An overwritten value counts until it is dropped, which happens each time the ledger has doubled.
	MaxLedgerSize = overlay.MaxSize
	// MaxSavepointDepth is the most calls of [Tx.Nested] that can run inside one another.
	MaxSavepointDepth = overlay.MaxDepth
)

// A Ledger is an open ledger. It runs one transaction or one stage at a time.
type Ledger overlay.Ledger

func (l *Ledger) raw() *overlay.Ledger { return (*overlay.Ledger)(l) }

// Sequence returns the ledger's number.
func (l *Ledger) Sequence() uint32 { return l.raw().Sequence() }

// Protocol returns the protocol that the ledger's transactions run under: that of the ledger before it.
func (l *Ledger) Protocol() uint32 { return l.raw().Protocol() }

// LastHeader returns the hash and the header of the ledger before, whose base fee and base reserve the transactions run
// under. It decodes a copy for the caller each time.
func (l *Ledger) LastHeader() xdr.LedgerHeaderHistoryEntry { return l.raw().LastHeader().Entry() }

// Get returns an entry as the ledger's committed transactions have left it. Call it between transactions.
func (l *Ledger) Get(key xdr.LedgerKey) (entry xdr.LedgerEntry, found bool, err error) {
	entry, found, err = rawxdr.Entry(ledgerkey.Read(key, l.raw().Get))
	return entry, found, rawxdr.NameRawTwin(err, "Tx.GetRaw")
}

// Prefetch starts to read entries in the background, with the TTLs of contract data and code, so that the transactions
// find them in memory. Give the keys in the order of their use. It changes no result, and only a malformed key is an error.
func (l *Ledger) Prefetch(keys ...xdr.LedgerKey) error {
	ordered := make([][]byte, 0, len(keys))
	for _, key := range keys {
		next, raw, err := ledgerkey.Encode(key)
		if err != nil {
			return err
		}
		if ordered = append(ordered, next); ledgerkey.HasTTL(next) {
			ordered = append(ordered, ledgerkey.TTLOfKey(raw))
		}
	}
	l.raw().Prefetch(ordered)
	return nil
}

// Update runs work in a transaction and returns its changes. If work returns an error or panics, nothing is changed.
func (l *Ledger) Update(work func(*Tx) error) (xdr.LedgerEntryChanges, error) {
	tx, err := l.raw().Begin()
	if err != nil {
		return nil, err
	}
	return run(tx, work)
}

// Begin starts a transaction that the caller ends with Commit or Rollback.
func (l *Ledger) Begin() (*Tx, error) {
	tx, err := l.raw().Begin()
	return (*Tx)(tx), err
}

// Abort drops the ledger with all its changes, so that the store can begin it again. After Seal it does nothing,
// which makes it safe to defer. It fails only inside a stage.
func (l *Ledger) Abort() error { return l.raw().Abort() }
