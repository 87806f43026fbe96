package overlay

// The node's own records lie in the same layers as the entries, so they roll back and are saved with them. Below the
// layers they are read from Pebble's newest state, since a node can also write one outside the ledger.

import (
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// maxRecordKey keeps Pebble's indexes, which hold whole keys, small.
const maxRecordKey = 4096

// CheckRecord refuses a record that is too large.
func CheckRecord(key, value []byte) error {
	switch {
	case len(key) > maxRecordKey:
		return fault.New(fault.ErrTooLarge, "a record's key has %d bytes, and the limit is %d", len(key), maxRecordKey)
	case len(value) > MaxSize:
		return fault.New(fault.ErrTooLarge, "a record's value has %d bytes, and the limit is %d MiB", len(value), MaxSize>>20)
	default:
		return nil
	}
}

// GetRecord returns a copy of a record's value, or nil.
func (t *Tx) GetRecord(key []byte) ([]byte, error) {
	if err := t.enter(); err != nil {
		return nil, err
	}
	defer t.leave()
	return t.scope.readRecord(t.layer, key)
}

// GetRecord returns a copy of a record's value as the ledger leaves it, or nil.
func (r *Run) GetRecord(key []byte) ([]byte, error) { return r.scope.readRecord(r.scope.layer, key) }

func (s *scope) readRecord(top *layer, key []byte) ([]byte, error) {
	if value, found, err := top.find(kv.Record, key); found || err != nil {
		return slotOf(value).entry, err
	}
	return s.view.DB().Get(kv.Record.Key(key))
}

// CommittedRecord returns a copy of a record's value in a view, or nil. An empty value is not nil.
func CommittedRecord(view *kv.View, key []byte) ([]byte, error) {
	return view.Get([]byte{}, kv.Record, key)
}

// PutRecord writes a copy of a record.
func (t *Tx) PutRecord(key, value []byte) error {
	return t.writeRecord(key, xdr.BucketEntryTypeLiveentry, value)
}

// DeleteRecord removes a record, if there is one.
func (t *Tx) DeleteRecord(key []byte) error {
	return t.writeRecord(key, xdr.BucketEntryTypeDeadentry, nil)
}

func (t *Tx) writeRecord(key []byte, kind xdr.BucketEntryType, value []byte) error {
	if err := t.enter(); err != nil {
		return err
	}
	defer t.leave()
	if t.footprint != nil {
		return fault.New(fault.ErrOutsideFootprint,
			"ledger %d: a cluster's transaction cannot write a record, because a footprint cannot declare one", t.scope.sequence)
	}
	if err := CheckRecord(key, value); err != nil {
		return fmt.Errorf("ledger %d: %w", t.scope.sequence, err)
	}
	if err := t.prepareToWrite(len(key) + len(value)); err != nil {
		return err
	}
	return t.layer.setRecord(kv.Record, key, kind, value)
}

// RecordChanges visits each record that the run writes, in key order. A value is nil where there is no record.
// The bytes are lent.
func (r *Run) RecordChanges(visit func(key, before, after []byte)) error {
	return r.Each(kv.Record, func(rec buckets.Record) error {
		before, err := r.scope.view.DB().Get(kv.Record.Key(rec.Key))
		if err == nil {
			visit(rec.Key, before, slotOf(rec.Raw).entry)
		}
		return err
	})
}

// firstRecord is First among the records. It keeps no gaps, which a write outside the ledger could fill.
func (s txState) firstRecord(from, end []byte) (key, value []byte, err error) {
	for deleted := true; deleted; from = kv.JustAfter(nil, key) {
		if key, value, deleted, err = s.firstWritten(s.scope.view.DB().First, from, end); err != nil {
			return nil, nil, err
		}
	}
	return key, value, nil
}
