package store

import (
	"bytes"
	"iter"
	"sync/atomic"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A Snapshot is the state of one committed ledger, unchanged by later ones. It is safe for concurrent use.
// Damage gives ErrCorrupt, never an absent entry, and a ledger that may be forged gives ErrSuspect. Close it soon: the
// disk space of its ledger's files, and of entries that have changed since, cannot be reclaimed while it is open.
type Snapshot struct {
	version *version.Version
	writer  *writer.Writer
	later   *history.History // nil unless the ledger is a past one, whose view holds a later state
	closed  atomic.Bool
}

// Snapshot returns the state of the last committed ledger. With [Options.ConfirmedOnly] it is that of the last confirmed
// one, if the store has kept it.
func (s *Store) Snapshot() (*Snapshot, error) {
	return s.snapshotOf(func(h history.History) (uint32, error) {
		if confirmed := s.writer().Trust().Confirmed; s.writer().Storage().ConfirmedOnly && checkKept(h, confirmed) == nil {
			return confirmed, nil
		}
		return h.Last.Ledger(), nil
	})
}

// Close releases the snapshot. Closing it again, or after the store, does nothing.
func (s *Snapshot) Close() {
	if !s.closed.Swap(true) {
		s.version.View.Unref()
	}
}

// Header returns the ledger's true hash and every field of its header that the SDK's type can hold. From protocol 30
// that leaves out the close time in milliseconds, so to hash, store or send a header, use HeaderRaw.
func (s *Snapshot) Header() xdr.LedgerHeaderHistoryEntry { return s.version.Last.Entry() }

// HeaderRaw returns the XDR of the ledger's hash and header, exactly as they were committed. The bytes are the caller's.
func (s *Snapshot) HeaderRaw() xdr.LedgerHeaderHistoryEntryView {
	return bytes.Clone(s.version.Last.Raw())
}

// Sequence returns the ledger's number.
func (s *Snapshot) Sequence() uint32 { return s.version.Ledger() }

// Protocol returns the protocol in the ledger's header.
func (s *Snapshot) Protocol() uint32 { return s.version.Protocol() }

// Passphrase returns the network's passphrase. It is empty if the store came from an archive that does not name it.
func (s *Snapshot) Passphrase() string { return s.version.Passphrase }

// enter keeps the store and the view open until leave, even if either is closed meanwhile.
func (s *Snapshot) enter() error {
	if err := s.writer.CheckReadable(s.Sequence()); err != nil {
		return err
	}
	view := s.version.View
	if err := view.DB().Enter(); err != nil {
		return err
	}
	if s.closed.Load() || !view.Ref() {
		view.DB().Leave()
		return fault.New(ErrClosed, "the snapshot of ledger %d is closed", s.Sequence())
	}
	return nil
}

func (s *Snapshot) leave() {
	s.version.View.Unref()
	s.version.View.DB().Leave()
}

// Get returns an entry of the live list, expired or not. TTL entries have keys of their own.
// An entry that the SDK's types cannot hold gives ErrUnsupported: GetRaw reads it.
func (s *Snapshot) Get(key xdr.LedgerKey) (entry xdr.LedgerEntry, found bool, err error) {
	entry, found, err = rawxdr.Entry(ledgerkey.Read(key, s.getLive))
	return entry, found, rawxdr.NameRawTwin(err, "Snapshot.GetRaw")
}

// GetRaw is Get from a key's XDR to an entry's, without the cost of decoding. The bytes are the caller's, and nil if
// the entry is absent. As in the SDK's views, other bytes may follow the key. A malformed key is an error.
func (s *Snapshot) GetRaw(key xdr.LedgerKeyView) (xdr.LedgerEntryView, error) {
	return ledgerkey.ReadView(key, s.getLive)
}

func (s *Snapshot) getLive(key []byte) ([]byte, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.leave()
	return s.readLive(key)
}

// read returns an entry of kv.Live or kv.Archived, or nil. It is called between enter and leave.
func (s *Snapshot) read(space kv.Space, key []byte) ([]byte, error) {
	if s.later != nil {
		return s.later.Get(s.Sequence(), space, key)
	}
	return s.version.View.Get(nil, space, key)
}

func (s *Snapshot) readLive(key []byte) ([]byte, error) { return s.read(kv.Live, key) }

// Lookup returns an entry from either list, with its status and TTL.
// An entry that the SDK's types cannot hold gives ErrUnsupported: LookupRaw reads it.
func (s *Snapshot) Lookup(key xdr.LedgerKey) (Item, error) {
	item, err := ledgerkey.Read(key, s.lookup)
	if err != nil {
		return Item{}, err
	}
	return decodeItem(item, "Snapshot.LookupRaw")
}

// LookupRaw is Lookup from a key's XDR to an entry's. The bytes are the caller's.
func (s *Snapshot) LookupRaw(key xdr.LedgerKeyView) (RawItem, error) {
	item, err := ledgerkey.ReadView(key, s.lookup)
	return rawItem(item), err
}

func (s *Snapshot) lookup(key []byte) (scan.Item, error) {
	if err := s.enter(); err != nil {
		return scan.Item{}, err
	}
	defer s.leave()
	return scan.LookUp(key, s.Sequence(), s.read)
}

// StateSize returns the bytes in all contract data and code of the live list, with the memory that the code is estimated
// to take. From protocol 23 the network samples this size to set the price of rent. A past ledger gives ErrNotKept.
func (s *Snapshot) StateSize() (uint64, error) {
	if s.later != nil {
		return 0, fault.New(ErrNotKept, "the state size is not kept for ledger %d, only for the last one", s.Sequence())
	}
	if err := s.enter(); err != nil {
		return 0, err
	}
	defer s.leave()
	return s.version.Sizes.Data + s.version.Sizes.Code, nil
}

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
	return overlay.CommittedRecord(s.version.View, key)
}

// ScanRecords yields the node's own records whose keys start with prefix, in the order of their keys' bytes. They are
// the caller's. An error ends the iteration.
func (s *Snapshot) ScanRecords(prefix []byte) iter.Seq2[txn.Record, error] {
	if s.later != nil {
		return func(yield func(txn.Record, error) bool) { yield(txn.Record{}, s.errPastRecords()) }
	}
	return scan.NodeRecords(s.state, prefix, func(key, value []byte) txn.Record { return txn.Record{Key: key, Value: value} })
}

// errPastRecords is the error of reading the node's records at a past ledger.
func (s *Snapshot) errPastRecords() error {
	return fault.New(ErrNotKept, "the node's own records are not kept for ledger %d, only for the last one", s.Sequence())
}

// A Status says whether an entry can be used.
type Status = txn.Status

// The statuses of an entry. [txn.Status] says what each means.
const (
	Absent   Status = txn.Absent
	Live     Status = txn.Live
	Expired  Status = txn.Expired
	Archived Status = txn.Archived
)

// An Item is an entry with its status and TTL.
type Item = txn.Item

// A RawItem is an [Item] whose entry is still XDR. It can hold entries that are newer than the SDK's types.
type RawItem = txn.RawItem

func decodeItem(item scan.Item, rawTwin string) (Item, error) {
	entry, err := item.Decode(rawTwin)
	if err != nil {
		return Item{}, err
	}
	return Item{Entry: entry, Status: Status(item.Status), LiveUntil: item.LiveUntil}, nil
}

func rawItem(item scan.Item) RawItem {
	return RawItem{Entry: item.Entry, Status: Status(item.Status), LiveUntil: item.LiveUntil}
}
