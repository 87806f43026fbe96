// Package protocol names each Stellar protocol version at which the rules of ledger state changed, and
// reads the network settings that those rules depend on.
package protocol

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// Each constant is the first protocol that has the rule.
const (
	InitEntries     = 11 // buckets have a metadata record and INIT entries
	NoShadows       = 12 // a merge no longer drops records that higher levels hide
	SignedValues    = 14 // a header keeps the signature of the validator that proposed its transactions
	Soroban         = 20 // TTLs, eviction and the state size window
	HotArchive      = 23 // persistent entries are evicted; also stages, deferred bumps and RESTORED changes
	ArchiveNewest   = 24 // eviction archives a key's newest version rather than the scanned one
	RoundCodeRentUp = 26 // the third of the rent that code pays is rounded up instead of down
	Milliseconds    = 30 // a header has its close time in milliseconds; also muxed contract addresses
)

// Latest is the newest protocol whose rules are known.
const Latest = 30

// BucketMetadata returns the metadata of a bucket made under a protocol. Before protocol 11 a bucket has none, and
// the result is the zero value.
func BucketMetadata(version uint32, list xdr.BucketListType) xdr.BucketMetadata {
	switch {
	case version < InitEntries:
		return xdr.BucketMetadata{}
	case version < HotArchive:
		return xdr.BucketMetadata{LedgerVersion: xdr.Uint32(version)}
	default:
		return xdr.BucketMetadata{LedgerVersion: xdr.Uint32(version), Ext: xdr.BucketMetadataExt{V: 1, BucketListType: &list}}
	}
}

// RefuseNewer returns the error for a ledger whose protocol is past Latest. why is a clause that says what went wrong.
func RefuseNewer(ledger, version uint32, why string) error {
	return fault.New(fault.ErrUnsupported, "ledger %d is at protocol %d, this ledgerstore knows protocols up to %d, and %s; upgrade ledgerstore",
		ledger, version, Latest, why)
}
