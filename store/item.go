package store

import (
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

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

// A RawItem is an [Item] whose entry is still XDR. It can hold entries that are newer than the SDK's types.
type RawItem struct {
	// Entry is nil if the status is Absent.
	Entry     xdr.LedgerEntryView
	Status    Status
	LiveUntil uint32
}

func (r RawItem) decode(key []byte, rawTwin string) (Item, error) {
	entry, _, err := rawxdr.Entry(r.Entry, nil)
	if err != nil {
		return Item{}, fmt.Errorf("%s: %w", ledgerkey.Describe(key), rawxdr.NameRawTwin(err, rawTwin))
	}
	return Item{Entry: entry, Status: r.Status, LiveUntil: r.LiveUntil}, nil
}
