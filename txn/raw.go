package txn

import (
	"bytes"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// GetRaw is Get from a key's XDR to an entry's. The bytes are the caller's, and nil if the entry is absent.
func (t *Tx) GetRaw(key xdr.LedgerKeyView) (xdr.LedgerEntryView, error) {
	entry, err := ledgerkey.ReadView(key, t.raw().Get)
	return bytes.Clone(entry), err
}

// GetArchivedRaw is GetRaw for the hot archive.
func (t *Tx) GetArchivedRaw(key xdr.LedgerKeyView) (xdr.LedgerEntryView, error) {
	entry, err := ledgerkey.ReadView(key, t.raw().GetArchived)
	return bytes.Clone(entry), err
}

// LookupRaw is Lookup from a key's XDR to an entry's. The bytes are the caller's.
func (t *Tx) LookupRaw(key xdr.LedgerKeyView) (RawItem, error) {
	item, err := ledgerkey.ReadView(key, t.raw().Lookup)
	return RawItem{Entry: bytes.Clone(item.Entry), Status: Status(item.Status), LiveUntil: item.LiveUntil}, err
}

// PutRaw is Put for exactly one entry's XDR, which it copies.
func (t *Tx) PutRaw(entry xdr.LedgerEntryView) error {
	if err := rawxdr.CheckEntry(entry); err != nil {
		return err
	}
	key, err := ledgerkey.AppendEntryKey(nil, entry)
	if err != nil {
		return err
	}
	return t.put(key, bytes.Clone(entry))
}

// ChangesRaw returns the XDR of the changes of this transaction or savepoint. Call it after the last write.
// Update, Nested or Commit then returns nil changes, and so cannot fail on an entry that the SDK's types cannot hold.
func (t *Tx) ChangesRaw() (xdr.LedgerEntryChangesView, error) {
	log, err := changesOf(t.raw())
	if err != nil {
		return nil, err
	}
	t.raw().TakeChanges()
	return log.encode(), nil
}
