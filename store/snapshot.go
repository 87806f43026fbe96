package store

import (
	"fmt"
	"sync/atomic"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/fault"
	"github.com/ledgerstore/ledgerstore/internal/keyspace"
	"github.com/ledgerstore/ledgerstore/internal/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/rawentry"
	"github.com/ledgerstore/ledgerstore/internal/xdrcodec"
)

// A Snapshot is the state of one committed ledger, unchanged by later ones. It is safe for concurrent use.
// Damage gives ErrCorrupt, never an absent entry. Close it soon: until then the disk keeps what it can see.
type Snapshot struct {
	head   *head
	closed atomic.Bool
}

// A Status says whether an entry can be used.
type Status uint8

// The statuses of an entry.
const (
	// Absent: it never existed, was deleted, or was temporary and has been evicted.
	Absent Status = iota
	// Live: it has no TTL, or its TTL reaches the snapshot's ledger.
	Live
	// Expired: its TTL has run out but it is not evicted yet. Persistent data and code can be restored.
	Expired
	// Archived: it has been evicted to the hot archive, and can be restored.
	Archived
)

// String returns the status in lower case.
func (s Status) String() string {
	if names := [...]string{"absent", "live", "expired", "archived"}; int(s) < len(names) {
		return names[s]
	}
	return fmt.Sprintf("Status(%d)", uint8(s))
}

// An Item is an entry with its status.
type Item struct {
	// Entry is the zero value if the status is Absent.
	Entry  xdr.LedgerEntry
	Status Status
	// LiveUntil is the last ledger of the entry's TTL, or zero if it has none, as an archived entry does not.
	LiveUntil uint32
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

// Header returns the ledger's header and its hash.
func (s *Snapshot) Header() xdr.LedgerHeaderHistoryEntry { return cloneHeader(s.head.Last) }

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
func (s *Snapshot) Get(key xdr.LedgerKey) (entry xdr.LedgerEntry, found bool, err error) {
	ordered, _, err := ledgerkey.Encode(key)
	if err != nil {
		return entry, false, err
	}
	return xdrcodec.Entry(s.getLive(ordered))
}

// GetRaw is Get from a key's XDR to an entry's, without the cost of decoding. The bytes are the caller's, and nil if
// the entry is absent. As in the SDK's views, other bytes may follow the key. A malformed key is an error.
func (s *Snapshot) GetRaw(key xdr.LedgerKeyView) (xdr.LedgerEntryView, error) {
	raw, err := key.Raw()
	if err != nil {
		return nil, fmt.Errorf("malformed ledger key: %w", err)
	}
	ordered, err := ledgerkey.AppendKey(make([]byte, 0, len(raw)), raw)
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
	return s.head.getLive(key)
}

// Lookup returns an entry from either list, with its status and TTL.
func (s *Snapshot) Lookup(key xdr.LedgerKey) (Item, error) {
	ordered, _, err := ledgerkey.Encode(key)
	if err == nil {
		err = s.enter()
	}
	if err != nil {
		return Item{}, err
	}
	defer s.leave()
	space := keyspace.Live
	raw, err := s.head.getLive(ordered)
	if raw == nil && err == nil && ledgerkey.HasTTL(ordered) {
		space = keyspace.Archived
		raw, err = s.head.view.Get(nil, space, ordered)
	}
	if raw == nil {
		return Item{}, err
	}
	return s.item(space, ordered, raw)
}

func (s *Snapshot) item(space keyspace.Space, key, raw []byte) (Item, error) {
	item := Item{Status: Live}
	if err := xdrcodec.Decode(raw, &item.Entry); err != nil {
		return Item{}, fmt.Errorf("%s: %w", ledgerkey.Describe(key), err)
	}
	if space == keyspace.Archived {
		item.Status = Archived
	}
	if space == keyspace.Archived || !ledgerkey.HasTTL(key) {
		return item, nil
	}
	ttlKey, err := ledgerkey.TTLOfEntry(raw)
	if err != nil {
		return Item{}, err
	}
	ttl, err := s.head.getLive(ttlKey)
	if err != nil {
		return Item{}, err
	}
	if ttl != nil {
		if item.LiveUntil = rawentry.LiveUntil(ttl); item.LiveUntil < s.Sequence() {
			item.Status = Expired
		}
	}
	return item, nil
}
