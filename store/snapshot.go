package store

import (
	"bytes"
	"sync/atomic"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// A Snapshot is the state of one committed ledger, unchanged by later ones. It is safe for concurrent use.
// Damage gives ErrCorrupt, never an absent entry. Close it soon: the disk space of
// entries that have changed since cannot be reclaimed while it is open.
type Snapshot struct {
	head   *head
	later  *history.History // nil unless the ledger is a past one, whose view holds a later state
	closed atomic.Bool
}

// Snapshot returns the state of the last committed ledger.
func (s *Store) Snapshot() (*Snapshot, error) {
	if err := s.db.Enter(); err != nil {
		return nil, err
	}
	defer s.db.Leave()
	return &Snapshot{head: s.acquireHead()}, nil
}

// Close releases the snapshot. Closing it again, or after the store, does nothing.
func (s *Snapshot) Close() {
	if !s.closed.Swap(true) {
		s.head.view.Unref()
	}
}

// Header returns the ledger's true hash and every field of its header that the SDK's type can hold. From protocol 30
// that leaves out the close time in milliseconds, so to hash, store or send a header, use HeaderRaw.
func (s *Snapshot) Header() xdr.LedgerHeaderHistoryEntry { return s.head.Last.Entry() }

// HeaderRaw returns the XDR of the ledger's hash and header, exactly as they were committed. The bytes are the caller's.
func (s *Snapshot) HeaderRaw() xdr.LedgerHeaderHistoryEntryView {
	return bytes.Clone(s.head.Last.Raw())
}

// Sequence returns the ledger's number.
func (s *Snapshot) Sequence() uint32 { return s.head.Ledger() }

// Protocol returns the protocol in the ledger's header.
func (s *Snapshot) Protocol() uint32 { return s.head.Protocol() }

// Passphrase returns the network's passphrase. It is empty if the store came from an archive that does not name it.
func (s *Snapshot) Passphrase() string { return s.head.Passphrase }

// enter keeps the store and the view open until leave, even if either is closed meanwhile.
func (s *Snapshot) enter() error {
	view := s.head.view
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
	s.head.view.Unref()
	s.head.view.DB().Leave()
}

// Get returns an entry of the live list, expired or not. TTL entries have keys of their own.
// An entry that the SDK's types cannot hold gives ErrUnsupported: GetRaw reads it.
func (s *Snapshot) Get(key xdr.LedgerKey) (entry xdr.LedgerEntry, found bool, err error) {
	ordered, _, err := ledgerkey.Encode(key)
	if err != nil {
		return entry, false, err
	}
	entry, found, err = rawxdr.Entry(s.getLive(ordered))
	return entry, found, rawxdr.NameRawTwin(err, "Snapshot.GetRaw")
}

// GetRaw is Get from a key's XDR to an entry's, without the cost of decoding. The bytes are the caller's, and nil if
// the entry is absent. As in the SDK's views, other bytes may follow the key. A malformed key is an error.
func (s *Snapshot) GetRaw(key xdr.LedgerKeyView) (xdr.LedgerEntryView, error) {
	ordered, err := ledgerkey.OfView(key)
	if err != nil {
		return nil, err
	}
	return s.getLive(ordered)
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
	return s.head.view.Get(nil, space, key)
}

func (s *Snapshot) readLive(key []byte) ([]byte, error) { return s.read(kv.Live, key) }

// Lookup returns an entry from either list, with its status and TTL.
// An entry that the SDK's types cannot hold gives ErrUnsupported: LookupRaw reads it.
func (s *Snapshot) Lookup(key xdr.LedgerKey) (Item, error) {
	ordered, _, err := ledgerkey.Encode(key)
	if err != nil {
		return Item{}, err
	}
	item, err := s.lookup(ordered)
	if err != nil {
		return Item{}, err
	}
	return decodeItem(item, "Snapshot.LookupRaw")
}

// LookupRaw is Lookup from a key's XDR to an entry's. The bytes are the caller's.
func (s *Snapshot) LookupRaw(key xdr.LedgerKeyView) (RawItem, error) {
	ordered, err := ledgerkey.OfView(key)
	if err != nil {
		return RawItem{}, err
	}
	item, err := s.lookup(ordered)
	return rawItem(item), err
}

func (s *Snapshot) lookup(key []byte) (scan.Item, error) {
	if err := s.enter(); err != nil {
		return scan.Item{}, err
	}
	defer s.leave()
	return lookUp(key, s.Sequence(), s.read)
}

// lookUp finds an entry in either list of the ledger that read reads.
func lookUp(key []byte, ledger uint32, read func(kv.Space, []byte) ([]byte, error)) (scan.Item, error) {
	space := kv.Live
	entry, err := read(space, key)
	if entry == nil && err == nil && ledgerkey.HasTTL(key) {
		space = kv.Archived
		entry, err = read(space, key)
	}
	if entry == nil {
		return scan.Item{}, err
	}
	readLive := func(key []byte) ([]byte, error) { return read(kv.Live, key) }
	return scan.ItemOf(scan.Record{Space: space, Key: key, Value: entry}, readLive, ledger)
}
