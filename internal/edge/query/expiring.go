package query

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
)

// An Expiry picks the live entries whose last ledger is at most Within after the current one. For one contract it also
// picks what has lapsed and can be restored, so that a contract that no longer runs never looks healthy.
type Expiry struct {
	Within uint32
	// ExtendTo, unless zero, adds to each row the rent that an ExtendFootprintTTL of that one key would pay in the next ledger.
	ExtendTo uint32
	// Soonest lists the whole state by last ledger instead of by key, with Listing.Place as its cursor.
	Soonest bool
}

// An Action is what an entry needs in the next ledger.
type Action string

// The actions.
const (
	Extend  Action = "extend"
	Restore Action = "restore"
	// None is for temporary data in its last ledger, which nothing can save.
	None Action = "none"
)

func expiring(snapshot *store.Snapshot, listing Listing) (s selection, err error) {
	ledger, expiry := snapshot.Sequence(), *listing.Expiry
	var rules ops.Rules
	if expiry.ExtendTo != 0 {
		if rules, err = ops.NetworkRules(snapshot); err != nil {
			return s, err
		}
		if expiry.ExtendTo > rules.MaxExtendTo() {
			return s, invalid("cannot extend to %d ledgers: this network allows at most %d", expiry.ExtendTo, rules.MaxExtendTo())
		}
	}
	s.wants = func(item store.RawItem) bool {
		if item.Status == store.Live {
			return item.LiveUntil != 0 && item.LiveUntil-ledger <= expiry.Within
		}
		return listing.Contract != nil && !IsTemporary(item.Entry)
	}
	s.advise = func(row *Row, item store.RawItem) error {
		if row.Action = actionFor(item, ledger); row.Action != Extend || expiry.ExtendTo == 0 {
			return nil
		}
		target := ledger + 1 + expiry.ExtendTo
		rent, err := rentOf(rules, item.Entry, target-min(target, item.LiveUntil))
		row.Rent = &rent
		return err
	}
	if expiry.Soonest {
		s.items, err = soonestItems(snapshot, listing)
		return s, err
	}
	if listing.Contract != nil {
		s.items, err = contractItems(snapshot, *listing.Contract, listing.After)
		return s, err
	}
	withTTL := []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeContractCode}
	s.items = snapshot.ScanRawItems(store.Filter{Types: withTTL, After: listing.After})
	return s, nil
}

func actionFor(item store.RawItem, ledger uint32) Action {
	switch {
	case item.LiveUntil > ledger:
		return Extend
	case IsTemporary(item.Entry):
		return None
	default:
		return Restore
	}
}

// IsTemporary reports whether an entry is gone for good once its TTL runs out.
func IsTemporary(entry xdr.LedgerEntryView) bool {
	durability, _ := entryType.At(entry).Field("Data", "ContractData", "Durability").Arm()
	return durability != nil && durability.Value == int32(xdr.ContractDataDurabilityTemporary)
}

// rentOf prices the extension of one entry. The rent of contract data depends only on its durability and size, so an
// entry that the SDK cannot hold is priced as one of the same size that it can.
func rentOf(rules ops.Rules, raw xdr.LedgerEntryView, ledgers uint32) (int64, error) {
	var entry xdr.LedgerEntry
	if err := rawxdr.DecodeNearest(raw, &entry); err != nil {
		return 0, err
	}
	if data := entry.Data.ContractData; data != nil {
		var filler xdr.ScBytes
		data.Val = xdr.ScVal{Type: xdr.ScValTypeScvBytes, Bytes: &filler}
		bare, err := rawxdr.Append(nil, &entry)
		if err != nil {
			return 0, err
		}
		if len(bare) <= len(raw) {
			filler = make([]byte, len(raw)-len(bare))
		} else {
			data.Val = xdr.ScVal{Type: xdr.ScValTypeScvVoid}
		}
	}
	return ops.Rent(rules, ops.Extension{Entry: entry, Ledgers: ledgers})
}
