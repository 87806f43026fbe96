package workload

import (
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"
)

const hotEntries = 200

// Of the keys that a ledger of the public network writes, 41% were written by the ledger before, and 70% by one of the
// last ten. These odds of drawing such a key, in percent, give the generated traffic the same figures.
const fromLastLedger, fromLastTen = 34, 42

// A Picker draws keys of a State. Two pickers of one State draw the same keys.
type Picker struct {
	State
	*dice
	// drawn has the slots of this ledger and of the ten before, by type, less those that a later ledger has drawn again.
	drawn *[11]map[xdr.LedgerEntryType][]int
}

// Picker returns a new Picker.
func (s State) Picker() Picker {
	p := Picker{s, s.dice("picker", 0), new([11]map[xdr.LedgerEntryType][]int)}
	p.NextLedger()
	return p
}

// NextLedger makes the keys that have been drawn one ledger older.
func (p Picker) NextLedger() {
	copy(p.drawn[1:], p.drawn[:])
	p.drawn[0] = map[xdr.LedgerEntryType][]int{}
}

// busy returns a slot to write, which most often a recent ledger has written too.
func (p Picker) busy(t xdr.LedgerEntryType) int {
	return p.recentOr(t, func() int { return p.below(p.slots(t)) &^ 1 })
}

// recentOr draws a slot of a recent ledger, or else a fresh one.
func (p Picker) recentOr(t xdr.LedgerEntryType, fresh func() int) (slot int) {
	var from map[xdr.LedgerEntryType][]int
	if roll := p.below(100); roll < fromLastLedger {
		from = p.drawn[1]
	} else if roll < fromLastLedger+fromLastTen {
		from = p.drawn[2+p.below(len(p.drawn)-2)]
	}
	if slots := from[t]; len(slots) > 0 {
		i := p.below(len(slots))
		slot, from[t] = slots[i], slices.Delete(slots, i, i+1)
	} else {
		slot = fresh()
	}
	if !slices.Contains(p.drawn[0][t], slot) {
		p.drawn[0][t] = append(p.drawn[0][t], slot)
	}
	return slot
}

// bystander returns an account that is only named or read. One time in four it is a hot one.
func (p Picker) bystander() int {
	if p.percent(25) {
		return p.hot(account)
	}
	return p.below(p.slots(account)) &^ 1
}

// hot returns one of a few slots of the state, which are spread over the keys.
func (p Picker) hot(t xdr.LedgerEntryType) int {
	return p.State.dice("hot", p.skewed(hotEntries)).below(p.slots(t)) &^ 1
}

// vacant returns a slot that neither list has ever held.
func (p Picker) vacant(t xdr.LedgerEntryType) int { return p.below(p.slots(t)/4)*4 + 3 }

// unexpired returns the first slot of contract data, from the given one on, that is live.
func (p Picker) unexpired(slot int) int {
	for slot %= p.slots(storage); p.liveUntil(storage, slot) < Checkpoint; {
		slot = (slot + 2) % p.slots(storage)
	}
	return slot
}

// Payment returns two accounts and two trust lines that exist, of which the first three are written.
func (p Picker) Payment() []xdr.LedgerKey {
	return []xdr.LedgerKey{
		p.key(account, p.busy(account)), p.key(trustLine, p.busy(trustLine)), p.key(trustLine, p.busy(trustLine)), p.key(account, p.bystander()),
	}
}

// Footprint returns n distinct keys of live contract data.
func (p Picker) Footprint(n int) (keys []xdr.LedgerKey) {
	for taken := map[int]bool{}; len(keys) < n; {
		if slot := p.unexpired(p.busy(storage)); !taken[slot] {
			taken[slot], keys = true, append(keys, p.key(storage, slot))
		}
	}
	return keys
}

// Lookup returns a key that the state holds, or one that it lacks, evenly over the five common types' entries.
func (p Picker) Lookup(present bool) xdr.LedgerKey {
	for {
		t := xdr.LedgerEntryType(p.below(int(storage) + 1))
		switch {
		case t == dataEntry || t == pool || p.below(shares[trustLine]) >= shares[t]:
		case present:
			return p.key(t, p.below(p.slots(t))&^1)
		default:
			return p.key(t, p.vacant(t))
		}
	}
}

// Credit changes the amount in an account, trust line, offer, pool or contract balance.
func Credit(entry *xdr.LedgerEntry, amount xdr.Int64) {
	switch data := entry.Data; data.Type {
	case account:
		data.Account.Balance += amount
	case trustLine:
		data.TrustLine.Balance += amount
	case offer:
		data.Offer.Amount += amount
	case pool:
		data.LiquidityPool.Body.ConstantProduct.ReserveA += amount
	case storage:
		(**data.ContractData.Val.Map)[0].Val.I128.Lo += xdr.Uint64(amount)
	}
}
