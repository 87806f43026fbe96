package query

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/lowest"
	"github.com/ledgerstore/ledgerstore/store"
)

// Stats says what a ledger holds, archived entries included. Its JSON fields are a promise to users.
type Stats struct {
	Ledger uint32 `json:"ledger"`
	// Types has every entry type, in key order.
	Types []Group `json:"types"`
	// Contracts has contracts by address, with their storage and instance. Wasm belongs to no one contract.
	Contracts []Group `json:"contracts"`
	// Expiry has contract data and code by the time that they have left, the least first.
	Expiry []Group `json:"expiry"`
}

// A Group is some entries, with the size of their XDR. Its JSON fields are a promise to users.
type Group struct {
	Name    string `json:"name"`
	Entries int64  `json:"entries"`
	Bytes   int64  `json:"bytes"`
}

func (g *Group) add(other Group) {
	g.Entries += other.Entries
	g.Bytes += other.Bytes
}

// A Tally is the Stats of one page of keys. Its Contracts are all those on the page, in key order, so the last one may
// go on in the next page. Its JSON fields are a promise to users.
type Tally struct {
	Stats
	// Cursor is the key after which the next page starts, and is nil on the last page.
	Cursor Cursor `json:"cursor,omitempty"`
}

// Position implements Answer.
func (t *Tally) Position() Position { return Position{Ledger: t.Ledger, Cursor: t.Cursor} }

const day = 24 * time.Hour

// expiryGroups follow the two groups of the entries that have no time left.
var expiryGroups = []struct {
	name   string
	within time.Duration
}{
	{"within 1 day", day}, {"1 to 7 days", 7 * day}, {"7 to 30 days", 30 * day},
	{"30 to 90 days", 90 * day}, {"90 to 180 days", 180 * day}, {"later", math.MaxInt64},
}

func newStats() Stats {
	stats := Stats{Contracts: []Group{}, Expiry: []Group{{Name: store.Archived.String()}, {Name: store.Expired.String()}}}
	for _, name := range TypeNames() {
		stats.Types = append(stats.Types, Group{Name: name})
	}
	for _, group := range expiryGroups {
		stats.Expiry = append(stats.Expiry, Group{Name: group.name})
	}
	return stats
}

// expiryGroup returns an entry's place in Stats.Expiry.
func expiryGroup(item store.RawItem, clock Clock) int {
	switch item.Status {
	case store.Archived:
		return 0
	case store.Expired:
		return 1
	}
	i := 0
	for i+1 < len(expiryGroups) && int64(item.LiveUntil-clock.Ledger) > int64(expiryGroups[i].within/clock.Interval) {
		i++
	}
	return 2 + i
}

func (l Local) tally(ctx context.Context, q Query, send func(Answer) error) error {
	const entriesPerClockCheck = 256
	tally := Tally{Stats: newStats()}
	tally.Ledger = l.Snapshot.Sequence()
	clock, err := ReadClock(ctx, l)
	if err != nil {
		return err
	}
	deadline, seen := time.Now().Add(pageTime), 0
	var key []byte
	var contract xdr.ContractId
	for item, err := range l.Snapshot.ScanRawItems(store.Filter{Contract: q.Contract, AfterRaw: xdr.LedgerKeyView(q.Cursor)}) {
		if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			key, err = ledgerkey.AppendRawKey(key[:0], item.Entry)
		}
		if err != nil {
			return err
		}
		one, t := Group{Entries: 1, Bytes: int64(len(item.Entry))}, Row{Key: key}.Type()
		tally.Types[t].add(one)
		if HasTTL(t) {
			tally.Expiry[expiryGroup(item, clock)].add(one)
		}
		if id := contractOf(t, key); id != nil {
			if len(tally.Contracts) == 0 || contract != xdr.ContractId(id) {
				contract = xdr.ContractId(id)
				tally.Contracts = append(tally.Contracts, Group{Name: ContractAddress(contract)})
			}
			tally.Contracts[len(tally.Contracts)-1].add(one)
		}
		if seen++; len(tally.Contracts) >= MaxRows || seen%entriesPerClockCheck == 0 && time.Now().After(deadline) {
			tally.Cursor = key
			break
		}
	}
	return send(&tally)
}

// contractOf returns the ID of the contract whose storage a key is in, or nil. Accounts have storage too: their nonces.
func contractOf(t xdr.LedgerEntryType, key []byte) (id []byte) {
	if t == xdr.LedgerEntryTypeContractData {
		id, _ = keyType.At(key).Field("ContractData", "Contract", "ContractId").Bytes()
	}
	return id
}

// ReadStats adds up the tallies of the whole state, or of one contract if that is not nil. It keeps the top contracts
// by bytes, the largest first.
func ReadStats(ctx context.Context, source Source, contract *xdr.ContractId, top int) (Stats, error) {
	// Of contracts of one size, the first in key order stays in front.
	type ranked struct {
		Group
		place int
	}
	largest := lowest.New(top, func(a, b ranked) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), a.place-b.place) })
	stats := newStats()
	var open ranked // the last contract seen, which may have more entries
	var entries int64
	for tally, err := range Answers[*Tally](ctx, source, Query{Kind: TallyKind, Filter: store.Filter{Contract: contract}}) {
		if err != nil {
			return stats, err
		}
		stats.Ledger = tally.Ledger
		entries += addGroups(&stats.Types, tally.Types)
		addGroups(&stats.Expiry, tally.Expiry)
		for _, group := range tally.Contracts {
			if group.Name != open.Name {
				largest.Add(open)
				open = ranked{Group{Name: group.Name}, open.place + 1}
			}
			open.add(group)
		}
		if tally.Cursor != nil {
			ReportEntries(ctx, "counting", entries)
		}
	}
	largest.Add(open)
	for _, contract := range largest.Sorted() {
		if contract.Entries > 0 { // open starts empty
			stats.Contracts = append(stats.Contracts, contract.Group)
		}
	}
	return stats, nil
}

// addGroups adds each of more to the group of the same name, and returns the number of entries added.
func addGroups(groups *[]Group, more []Group) (entries int64) {
	for _, group := range more {
		if i := slices.IndexFunc(*groups, func(g Group) bool { return g.Name == group.Name }); i >= 0 {
			(*groups)[i].add(group)
		} else {
			*groups = append(*groups, group) // from a newer server
		}
		entries += group.Entries
	}
	return entries
}
