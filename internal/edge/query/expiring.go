package query

import (
	"context"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
)

// MaxContracts is the most contracts that one query takes, since each page looks them all up.
const MaxContracts = 1000

// CountLedgers turns Within and ExtendTo into numbers of ledgers, at the pace of the source's network.
func (q *Query) CountLedgers(ctx context.Context, source Source) error {
	extendsForDuration := q.ExtendTo.Duration != 0
	if q.Within.Duration == 0 && !extendsForDuration {
		return nil
	}
	clock, err := ReadClock(ctx, source)
	if err != nil {
		return err
	}
	if q.Within, q.ExtendTo = (Span{Ledgers: clock.Ledgers(q.Within)}), (Span{Ledgers: clock.Ledgers(q.ExtendTo)}); !extendsForDuration {
		return nil
	}
	// The largest extendTo is one ledger short of the network's maximum, since it counts from the next ledger.
	rules, err := ops.NetworkRules(StateOf(ctx, source, clock.Protocol))
	if err == nil && q.ExtendTo.Ledgers == rules.MaxExtendTo()+1 {
		q.ExtendTo.Ledgers--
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

func (l Local) expiring(ctx context.Context, q Query, send func(Answer) error) error {
	if err := q.CountLedgers(ctx, l); err != nil {
		return err
	}
	advise, err := adviser(ctx, l, q.ExtendTo.Ledgers)
	if err != nil {
		return err
	}
	list, ofContracts := l.newListing(ctx, q, send), len(q.Contracts) > 0
	list.advise = advise
	list.wants = func(item store.RawItem) bool {
		if item.Status == store.Live {
			return item.LiveUntil != 0 && item.LiveUntil-l.Snapshot.Sequence() <= q.Within.Ledgers
		}
		return ofContracts && !IsTemporary(item.Entry)
	}
	switch after := xdr.LedgerKeyView(q.Cursor); {
	case ofContracts && q.Soonest:
		err = list.eachSoonest(ctx, sortBatch, list.take)
	case ofContracts:
		err = l.eachNeeded(ctx, q.Contracts, after, list.passed, list.take)
	case q.Soonest:
		err = each(ctx, list.soonest(), list.take)
	default:
		err = each(ctx, l.Snapshot.ScanRawItems(store.Filter{Types: TypesWithTTL, AfterRaw: after}), list.take)
	}
	return list.end(err)
}

// TypesWithTTL are the types of the entries that can expire.
var TypesWithTTL = []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeContractCode}

// HasTTL reports whether a type is one of TypesWithTTL.
func HasTTL(t xdr.LedgerEntryType) bool { return slices.Contains(TypesWithTTL, t) }

// adviser returns the function that adds to a row when it expires, what it needs, and its rent.
func adviser(ctx context.Context, source Source, extendTo uint32) (func(*Row, store.RawItem) error, error) {
	clock, err := ReadClock(ctx, source)
	if err != nil {
		return nil, err
	}
	var rules ops.Rules
	if extendTo != 0 {
		if rules, err = ops.NetworkRules(StateOf(ctx, source, clock.Protocol)); err != nil {
			return nil, err
		}
		if most := rules.MaxExtendTo(); extendTo > most {
			return nil, invalid("cannot extend to %s: this network allows at most %d, which keeps an entry for %s",
				clock.Describe(extendTo), most, clock.Describe(most+1))
		}
	}
	return func(row *Row, item store.RawItem) error {
		if item.LiveUntil != 0 {
			row.ExpiresAt, row.SecondsLeft = new(clock.TimeOf(item.LiveUntil)), new(clock.SecondsTo(item.LiveUntil))
		}
		if row.Action = actionFor(item, clock.Ledger); row.Action != Extend || extendTo == 0 {
			return nil
		}
		basis, err := RentBasisOf(item.Entry)
		if err != nil {
			return err
		}
		target := clock.Ledger + 1 + extendTo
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
