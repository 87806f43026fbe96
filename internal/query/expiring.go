package query

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
)

// An Expiry picks the live entries whose last ledger is at most Within after the current one. For one contract it also
// picks what has lapsed and can be restored, so that a contract that no longer runs never looks healthy.
type Expiry struct {
	Within uint32
	// ExtendTo, unless zero, prices each extension as an ExtendFootprintTTL of its own in the next ledger.
	ExtendTo uint32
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
	s.wants = func(item store.Item) bool {
		if item.Status == store.Live {
			return item.LiveUntil != 0 && item.LiveUntil-ledger <= expiry.Within
		}
		return listing.Contract != nil && !IsTemporary(item.Entry)
	}
	s.advise = func(row *Row, item store.Item) error {
		if row.Action = actionFor(item, ledger); row.Action != Extend || expiry.ExtendTo == 0 {
			return nil
		}
		target := ledger + 1 + expiry.ExtendTo
		rent, err := ops.Rent(rules, ops.Extension{Entry: item.Entry, Ledgers: target - min(target, item.LiveUntil)})
		row.Rent = &rent
		return err
	}
	if listing.Contract != nil {
		s.items, err = contractItems(snapshot, *listing.Contract, listing.After)
		return s, err
	}
	withTTL := []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeContractCode}
	s.items = snapshot.Scan(store.Filter{Types: withTTL, After: listing.After})
	return s, nil
}

func actionFor(item store.Item, ledger uint32) Action {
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
func IsTemporary(entry xdr.LedgerEntry) bool {
	data := entry.Data.ContractData
	return data != nil && data.Durability == xdr.ContractDataDurabilityTemporary
}
