package workload

import "github.com/stellar/go-stellar-sdk/xdr"

const hotEntries = 200

// A Picker draws keys of a State. Two pickers of one State draw the same keys.
type Picker struct {
	State
	*dice
}

// Picker returns a new Picker.
func (s State) Picker() Picker { return Picker{s, s.dice("picker", 0)} }

// busy returns a slot of the state. One time in four it is a hot one.
func (p Picker) busy(t xdr.LedgerEntryType) int {
	if p.percent(25) {
		return p.hot(t)
	}
	return p.below(p.slots(t)) &^ 1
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

// Payment returns two accounts and two trust lines that exist, with some hot ones among them.
func (p Picker) Payment() []xdr.LedgerKey {
	return []xdr.LedgerKey{
		p.key(account, p.busy(account)), p.key(trustLine, p.busy(trustLine)), p.key(trustLine, p.busy(trustLine)), p.key(account, p.busy(account)),
	}
}

// Footprint returns n distinct keys of live contract data, with some hot ones among them.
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
