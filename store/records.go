package store

import (
	"context"
	"iter"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
	"github.com/ledgerstore/ledgerstore/txn"
)

// GetRecord returns the value of one of the node's own records, or nil if there is none: see [txn.Record].
// The bytes are the caller's.
func (s *Snapshot) GetRecord(key []byte) ([]byte, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.leave()
	if s.later != nil {
		return nil, s.errPastRecords()
	}
	return overlay.CommittedRecord(s.head.view, key)
}

// ScanRecords yields the node's own records whose keys start with prefix, in the order of their keys' bytes. They are
// the caller's. An error ends the iteration.
func (s *Snapshot) ScanRecords(prefix []byte) iter.Seq2[txn.Record, error] {
	if s.later != nil {
		return func(yield func(txn.Record, error) bool) { yield(txn.Record{}, s.errPastRecords()) }
	}
	return scan.NodeRecords(s.state, prefix, func(key, value []byte) txn.Record { return txn.Record{Key: key, Value: value} })
}

// GetRecord is [Snapshot.GetRecord] for the records as the sealed ledger leaves them. Once the ledger is committed or
// aborted, the error is ErrClosed.
func (p *Sealed) GetRecord(key []byte) (value []byte, err error) {
	err = p.whileSealed(func() error {
		value, err = p.run.GetRecord(key)
		return err
	})
	return value, err
}

// sumRecords returns the manifest's sum of the records once the ledger has committed.
func (p *Sealed) sumRecords() (storedir.Records, error) {
	sum := p.base.Records
	err := p.run.RecordChanges(func(key, before, after []byte) {
		if before != nil {
			sum.Remove(key, before)
		}
		if after != nil {
			sum.Add(key, after)
		}
	})
	return sum, err
}

func checkRecords(ctx context.Context, view *kv.View, m *storedir.Manifest) error {
	return eachRecord(ctx, view, m, func(_, _ []byte) error { return nil })
}

// eachRecord visits a view's records, and then gives ErrCorrupt unless they were exactly those that m sums up.
func eachRecord(ctx context.Context, view *kv.View, m *storedir.Manifest, visit func(key, value []byte) error) error {
	var found storedir.Records
	err := view.Each(kv.Record.Key(nil), func(key, value []byte) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		found.Add(key[1:], value)
		return visit(key[1:], value)
	})
	if err == nil && found != m.Records {
		err = view.DB().Damaged("the %d records of the node's that it holds are not the %d that ledger %d committed", found.Count, m.Records.Count, m.Ledger())
	}
	return err
}
