package store

import (
	"iter"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A Filter picks entries by type, account, contract, asset, signer, sponsor or claimant. The zero value picks all.
type Filter = txn.Filter

// Scan yields the entries of both lists in key order, each with its status and TTL. An error ends the iteration.
// An entry that the SDK's types cannot hold gives ErrUnsupported: ScanRawItems reads it.
func (s *Snapshot) Scan(f Filter) iter.Seq2[Item, error] {
	return scan.Items(s.source(), scan.Filter(f), func(item scan.Item) (Item, error) { return decodeItem(item, "Snapshot.ScanRawItems") })
}

// ScanRawItems is Scan without decoding. An item's bytes are valid until the next item.
func (s *Snapshot) ScanRawItems(f Filter) iter.Seq2[RawItem, error] {
	return scan.Items(s.source(), scan.Filter(f), func(item scan.Item) (RawItem, error) { return rawItem(item), nil })
}

// ScanRaw yields the XDR of the live list's entries in key order. The bytes are valid until the next entry.
// An error ends the iteration.
func (s *Snapshot) ScanRaw(f Filter) iter.Seq2[xdr.LedgerEntryView, error] {
	return scan.Entries(s.source(), scan.Filter(f))
}

func (s *Snapshot) state() scan.State {
	if s.later != nil {
		return snapshotState{s.later.NewSeeker(s.Sequence()), s}
	}
	return snapshotState{s.head.view.NewSeeker(), s}
}

// A seeker finds keys in the present state or in a past one.
type seeker interface {
	First(from, end []byte) (key, value []byte, err error)
	Close()
}

// A snapshotState is a snapshot as one scan reads it. The seeker gives it First and Close.
type snapshotState struct {
	seeker
	snapshot *Snapshot
}

func (s snapshotState) Enter() error                   { return s.snapshot.enter() }
func (s snapshotState) Leave()                         { s.snapshot.leave() }
func (s snapshotState) Get(key []byte) ([]byte, error) { return s.snapshot.readLive(key) }
func (s snapshotState) Sequence() uint32               { return s.snapshot.Sequence() }
