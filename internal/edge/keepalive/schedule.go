package keepalive

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/ops"
)

// This file packs entries into transactions. The network takes one transaction of an account in each ledger, so the
// nth transaction is priced for the nth ledger from now.

// The margin that each transaction's fee has beyond its expected cost. The network refunds what is not used.
const (
	// MarginDelay is how late a transaction can land. An extension counts from its own ledger, so a late one buys more.
	MarginDelay = 24 * time.Hour
	// MarginPercent is how far the price of rent can rise.
	MarginPercent = 15
	// MarginSignatures is how many signatures fit, which is the most that an envelope can have.
	MarginSignatures = 20
)

// terms are what a schedule must achieve, and under which rules.
type terms struct {
	*network
	ledger, liveUntil, extendTo uint32
	delay                       uint32 // MarginDelay in ledgers
	inclusionFee                int64
}

type entry struct {
	key       []byte
	basis     query.RentBasis
	liveUntil uint32 // 0 if it is archived
}

// A transaction restores its entries, or else extends them.
type transaction struct {
	restore  bool
	extendTo uint32
	ledger   uint32 // in which it should land
	entries  []entry

	keyBytes, entryBytes uint32
	decodedKeys          int
	lateRent             int64 // at least the rent if it lands MarginDelay late

	// These are set when it is complete.
	declared                        usage
	rent, fees, resourceFee, maxFee int64
}

type schedule struct {
	terms
	transactions []transaction
	leftOut      []Omission
	err          error // the first from pricing
}

// arrange puts the restores first, and then the extensions, the soonest to expire in front. But an extension skips an
// entry that has expired, so if one would expire while the restores run, the urgent entries go ahead of them.
func arrange(t terms, due []entry) (*schedule, error) {
	slices.SortStableFunc(due, bySoonest)
	lapsed, live := splitAfter(due, t.ledger)
	s := build(t, nil, lapsed, live)
	if start := s.startBy(); start != 0 && start <= t.ledger && len(lapsed) > 0 {
		urgent, rest := splitAfter(live, t.ledger+uint32(len(s.transactions))+1)
		s = build(t, urgent, lapsed, rest)
	}
	return s, s.err
}

func bySoonest(a, b entry) int { return cmp.Compare(a.liveUntil, b.liveUntil) }

// splitAfter parts sorted entries into those whose last ledger is at most the given one, and the others.
func splitAfter(sorted []entry, ledger uint32) (upTo, after []entry) {
	n := sort.Search(len(sorted), func(i int) bool { return sorted[i].liveUntil > ledger })
	return sorted[:n], sorted[n:]
}

func build(t terms, urgent, lapsed, live []entry) *schedule {
	s := &schedule{terms: t}
	s.pack(false, urgent)
	s.pack(true, lapsed)
	extend := slices.Clone(live)
	for _, tx := range s.transactions {
		if tx.restore && t.ledger+t.restoredFor < t.liveUntil {
			for _, e := range tx.entries {
				e.liveUntil = tx.ledger + t.restoredFor - 1
				extend = append(extend, e)
			}
		}
	}
	slices.SortStableFunc(extend, bySoonest)
	s.pack(false, extend)
	return s
}

// pack adds transactions for the entries, in their order, and fills each as far as it can.
func (s *schedule) pack(restore bool, entries []entry) {
	for len(entries) > 0 {
		tx := s.next(restore, s.extendTo)
		for len(tx.entries) < len(entries) {
			fuller := s.with(tx, entries[len(tx.entries)])
			if s.excess(fuller) != "" {
				break
			}
			tx = fuller
		}
		if len(tx.entries) > 0 {
			s.add(tx)
		} else {
			s.addAlone(restore, entries[0])
		}
		entries = entries[max(len(tx.entries), 1):]
	}
}

// addAlone handles an entry that is too much for one transaction. The rent of a large Wasm can exceed the largest fee,
// so that is extended in steps. Anything else is left out.
func (s *schedule) addAlone(restore bool, e entry) {
	for {
		step := func(extendTo uint32) transaction { return s.with(s.next(restore, extendTo), e) }
		reason := s.excess(step(s.extendTo))
		if reason == "" {
			s.add(step(s.extendTo))
			return
		}
		furthest := sort.Search(int(s.extendTo), func(n int) bool { return s.excess(step(uint32(n)+1)) != "" })
		tx := step(uint32(furthest))
		if restore || s.excess(tx) != "" || s.gain(tx, e, 0) <= s.delay {
			s.leftOut = append(s.leftOut, Omission{e.key, reason})
			return
		}
		s.add(tx)
		e.liveUntil = tx.ledger + tx.extendTo
	}
}

// next returns the empty transaction that would follow those so far.
func (s *schedule) next(restore bool, extendTo uint32) transaction {
	return transaction{restore: restore, extendTo: extendTo, ledger: s.ledger + 1 + uint32(len(s.transactions))}
}

func (s *schedule) with(tx transaction, e entry) transaction {
	tx.entries = append(tx.entries, e)
	tx.keyBytes += uint32(len(e.key))
	tx.decodedKeys += decodedSize(e.key)
	tx.entryBytes += e.basis.Size
	tx.lateRent += s.rent(e.basis.Extension(s.gain(tx, e, s.delay)))
	return tx
}

// gain returns the ledgers of rent that a transaction pays for an entry, if it lands that many ledgers late.
func (s *schedule) gain(tx transaction, e entry, late uint32) uint32 {
	if tx.restore {
		return s.restoredFor
	}
	target := tx.ledger + late + tx.extendTo
	return target - min(target, e.liveUntil)
}

func (s *schedule) rent(extensions ...ops.Extension) int64 {
	rent, err := ops.Rent(s.rules, extensions...)
	s.err = cmp.Or(s.err, err)
	return min(rent, unpayable)
}

func (s *schedule) usage(tx transaction, signatures uint32) usage {
	u := usage{size: envelopeSize(tx, signatures)}
	if tx.restore || !s.fees.liveInMemory {
		u.diskReadEntries, u.diskReadBytes = uint32(len(tx.entries)), tx.entryBytes
	}
	if tx.restore {
		u.writeEntries, u.writeBytes = uint32(len(tx.entries)), tx.entryBytes
	}
	return u
}

// resourceFee includes the margin.
func (s *schedule) resourceFee(tx transaction) int64 {
	return s.fees.nonRefundable(s.usage(tx, MarginSignatures)) + tx.lateRent + (tx.lateRent*MarginPercent+99)/100
}

// excess returns why a transaction cannot be sent, or nothing if it can.
func (s *schedule) excess(tx transaction) Reason {
	switch {
	case len(tx.entries) > int(s.maxFootprint) || tx.decodedKeys > maxDecodedKeys || !s.usage(tx, MarginSignatures).within(s.most):
		return TooLarge
	case s.resourceFee(tx)+s.inclusionFee > math.MaxUint32:
		return TooCostly
	default:
		return ""
	}
}

func (s *schedule) add(tx transaction) {
	extensions := make([]ops.Extension, len(tx.entries))
	for i, e := range tx.entries {
		extensions[i] = e.basis.Extension(s.gain(tx, e, 0))
	}
	tx.declared, tx.resourceFee = s.usage(tx, 1), s.resourceFee(tx)
	tx.rent, tx.fees, tx.maxFee = s.rent(extensions...), s.fees.nonRefundable(tx.declared)+s.inclusionFee, tx.resourceFee+s.inclusionFee
	s.transactions = append(s.transactions, tx)
}

// startBy returns Plan.StartBy.
func (s *schedule) startBy() uint32 {
	if len(s.transactions) == 0 {
		return 0
	}
	latest := int64(s.ledger) + 1 + int64(s.delay)
	for i, tx := range s.transactions {
		if !tx.restore {
			latest = min(latest, int64(tx.entries[0].liveUntil)-int64(i))
		}
	}
	return uint32(max(latest, 1))
}
