package txn

import (
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// A Status says whether an entry can be used.
type Status uint8

// The statuses of an entry.
const (
	// Absent means that the entry never existed, was deleted, or was temporary and has been evicted.
	Absent = Status(scan.Absent)
	// Live means that the entry has no TTL, or that its TTL reaches the ledger of the snapshot or transaction.
	Live = Status(scan.Live)
	// Expired means that the TTL has run out but the entry is not evicted yet. Persistent data and code can be restored.
	Expired = Status(scan.Expired)
	// Archived means that the entry has been evicted to the hot archive, and can be restored.
	Archived = Status(scan.Archived)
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
	// LiveUntil is the last ledger of the entry's TTL. It is zero for an entry without one, such as an archived entry.
	LiveUntil uint32
}

// A RawItem is an [Item] whose entry is still XDR. It can hold entries that are newer than the SDK's types.
type RawItem struct {
	// Entry is nil if the status is Absent.
	Entry     xdr.LedgerEntryView
	Status    Status
	LiveUntil uint32
}
