package query

import (
	"context"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
)

// MaxContracts is the most contracts that one Expiry takes, since each page looks them all up.
const MaxContracts = 1000

// An Expiry picks the live entries whose last ledger is at most Within after the current one.
type Expiry struct {
	// Contracts, unless empty, narrows it to their storage, instances, Wasm and token balances. It then also picks what
	// has lapsed and can be restored, so that a contract that no longer runs never looks healthy.
	Contracts []xdr.ContractId
	Within    uint32
	// ExtendTo, unless zero, adds to each row the rent that an ExtendFootprintTTL of that one key would pay in the next ledger.
	ExtendTo uint32
	// Soonest lists by last ledger instead of by key, with Listing.Place as its cursor.
	Soonest bool
}

// SetSpans sets Within and ExtendTo, at the pace of the source's network.
func (e *Expiry) SetSpans(ctx context.Context, source Source, within, extendTo Span) error {
	if e.Within, e.ExtendTo = within.Ledgers, extendTo.Ledgers; within.Duration == 0 && extendTo.Duration == 0 {
		return nil
	}
	clock, err := ReadClock(ctx, source)
	if err != nil {
		return err
	}
	if e.Within, e.ExtendTo = clock.Ledgers(within), clock.Ledgers(extendTo); extendTo.Duration == 0 {
		return nil
	}
	// The largest extendTo is one ledger short of the network's maximum, since it counts from the next ledger.
	rules, err := ops.NetworkRules(StateOf(ctx, source, clock.Protocol))
	if err == nil && e.ExtendTo == rules.MaxExtendTo()+1 {
		e.ExtendTo--
	}
	return err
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

func (l Local) expiring(ctx context.Context, listing Listing) (s selection, err error) {
	ledger, expiry := l.Snapshot.Sequence(), *listing.Expiry
	if s.advise, err = expiry.adviser(ctx, l); err != nil {
		return s, err
	}
	s.wants = func(item store.RawItem) bool {
		if item.Status == store.Live {
			return item.LiveUntil != 0 && item.LiveUntil-ledger <= expiry.Within
		}
		return len(expiry.Contracts) > 0 && !IsTemporary(item.Entry)
	}
	switch ofContracts := len(expiry.Contracts) > 0; {
	case ofContracts && expiry.Soonest:
		s.items, err = soonestOfContracts(l.Snapshot, listing, s.wants, sortBatch)
	case ofContracts:
		s.items, err = contractItems(l.Snapshot, expiry.Contracts, listing.AfterRaw, listing.Passed)
	case expiry.Soonest:
		s.items, err = soonestItems(l.Snapshot, listing)
	default:
		withTTL := []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeContractCode}
		s.items = l.Snapshot.ScanRawItems(store.Filter{Types: withTTL, AfterRaw: listing.AfterRaw})
	}
	return s, err
}

// adviser returns the function that adds to a row when it expires, what it needs, and its rent.
func (e Expiry) adviser(ctx context.Context, source Source) (func(*Row, store.RawItem) error, error) {
	clock, err := ReadClock(ctx, source)
	if err != nil {
		return nil, err
	}
	var rules ops.Rules
	if e.ExtendTo != 0 {
		if rules, err = ops.NetworkRules(StateOf(ctx, source, clock.Protocol)); err != nil {
			return nil, err
		}
		if most := rules.MaxExtendTo(); e.ExtendTo > most {
			return nil, invalid("cannot extend to %s: this network allows at most %d, which keeps an entry for %s",
				clock.Describe(e.ExtendTo), most, clock.Describe(most+1))
		}
	}
	return func(row *Row, item store.RawItem) error {
		if item.LiveUntil != 0 {
			row.ExpiresAt, row.SecondsLeft = new(clock.TimeOf(item.LiveUntil)), new(clock.SecondsTo(item.LiveUntil))
		}
		if row.Action = actionFor(item, clock.Ledger); row.Action != Extend || e.ExtendTo == 0 {
			return nil
		}
		basis, err := RentBasisOf(item.Entry)
		if err != nil {
			return err
		}
		target := clock.Ledger + 1 + e.ExtendTo
		rent, err := ops.Rent(rules, basis.Extension(target-min(target, item.LiveUntil)))
		row.Rent = &rent
		return err
	}, nil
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
