package txn

import (
	"iter"

	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// A Record is a key and a value of the node's own, such as its consensus state. Records are outside the bucket list hash
// and outside a transaction's changes, so followers never see them. Otherwise they go with the entries: they roll back
// with a transaction, are durable once the ledger is sealed, and commit in the same write as the ledger.
// Store.PutRecord writes one outside a ledger.
type Record struct{ Key, Value []byte }

// GetRecord returns a record's value, or nil if there is none. An empty value is not nil. The bytes are the caller's.
func (t *Tx) GetRecord(key []byte) ([]byte, error) { return t.raw().GetRecord(key) }

// PutRecord creates or replaces a record, and copies the bytes. They count towards [MaxLedgerSize], and a key of more
// than 4,096 bytes gives store.ErrTooLarge. A cluster's transaction gets store.ErrOutsideFootprint.
func (t *Tx) PutRecord(key, value []byte) error { return t.raw().PutRecord(key, value) }

// DeleteRecord removes a record, if there is one. Its errors are those of PutRecord.
func (t *Tx) DeleteRecord(key []byte) error { return t.raw().DeleteRecord(key) }

// ScanRecords yields the records whose keys start with prefix, in the order of their keys' bytes. They are the caller's.
// The loop may write, as that of [Tx.Scan] may.
func (t *Tx) ScanRecords(prefix []byte) iter.Seq2[Record, error] {
	return scan.NodeRecords(t.raw().State, prefix, func(key, value []byte) Record { return Record{key, value} })
}
