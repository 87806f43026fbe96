package store

import (
	"context"
	"iter"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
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

// nodeRecords are the node's own records as cargo.
type nodeRecords struct{}

func (nodeRecords) heldBy(m *storedir.Manifest) bool { return m.Records != storedir.Records{} }

func (nodeRecords) check(ctx context.Context, view *kv.View, m *storedir.Manifest) error {
	return eachRecord(ctx, view, m, func(_, _ []byte) error { return nil })
}

func (nodeRecords) carry(ctx context.Context, from *kv.View, to *kv.DB, m *storedir.Manifest) error {
	return to.Replace(ctx, kv.Load{Space: kv.Record, Produce: func(add func(key, value []byte) error) error {
		return eachRecord(ctx, from, m, add)
	}})
}

func (nodeRecords) lose(r *repairer, m *storedir.Manifest, cause error) error {
	switch {
	case r.how.DropRecords:
		m.Records, r.stats.RecordsDropped = storedir.Records{}, true
		return nil
	case r.stats.GivenUp > 0:
		return fault.New(fault.ErrRecordsLost, "cannot take %s back to ledger %d; nothing was changed:\nthe node's own records are not kept as they were at that ledger",
			r.dir.Path, m.Ledger())
	default:
		return fault.New(fault.ErrRecordsLost, "cannot repair %s without losing the node's own records; nothing was changed:\n%w", r.dir.Path, cause)
	}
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
