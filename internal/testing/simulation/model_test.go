package simulation

// The model: a map for each ledger, and which of those ledgers the store must keep.

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
)

// A held is an entry in the model. TTLs are part of their entries, and settings are left out.
type held struct {
	entry     xdr.LedgerEntry
	raw       []byte
	liveUntil uint32
	archived  bool
}

func (h held) item(ledger uint32) store.RawItem {
	item := store.RawItem{Entry: h.raw, Status: store.Live, LiveUntil: h.liveUntil}
	switch {
	case h.raw == nil:
		item.Status = store.Absent
	case h.archived:
		item.Status = store.Archived
	case hasTTL(h.entry) && h.liveUntil < ledger:
		item.Status = store.Expired
	}
	return item
}

// A state holds the entries by a key that sorts as a scan does.
type state map[string]held

func placeOf(key xdr.LedgerKey) string {
	place, _, _ := ledgerkey.Encode(key)
	return string(place)
}

func (s state) get(like xdr.LedgerEntry) held { return s[placeOf(sample.Key(like))] }
func (s state) remove(like xdr.LedgerEntry)   { delete(s, placeOf(sample.Key(like))) }
func (s state) set(h held)                    { s[placeOf(sample.Key(h.entry))] = h }

func (s state) write(entry xdr.LedgerEntry, ledger, liveUntil uint32) {
	entry.LastModifiedLedgerSeq = xdr.Uint32(ledger)
	s.set(held{entry: entry, raw: sample.XDR(entry), liveUntil: liveUntil})
}

func (s state) sorted(picks func(held) bool) (picked []held) {
	for _, place := range slices.Sorted(maps.Keys(s)) {
		if picks(s[place]) {
			picked = append(picked, s[place])
		}
	}
	return picked
}

// A ledger is one that the network has closed.
type ledger struct {
	sequence uint32
	state    state
	closedAt time.Time
	meta     []byte
	signer   int
}

// differences lists what Changes must give for the step from one ledger to another.
func differences(from, to *ledger) (changes []store.EntryChange) {
	both := maps.Clone(from.state)
	maps.Copy(both, to.state)
	for _, place := range slices.Sorted(maps.Keys(both)) {
		was, is := from.state[place], to.state[place]
		if !bytes.Equal(was.raw, is.raw) || was.liveUntil != is.liveUntil || was.archived != is.archived {
			changes = append(changes, store.EntryChange{
				Ledger: to.sequence, Key: sample.XDR(sample.Key(both[place].entry)), Before: was.item(from.sequence), After: is.item(to.sequence),
			})
		}
	}
	return changes
}

// A past is the model of a store's history.
type past struct {
	keep   store.Retention
	oldest uint32
	next   *store.Retention // a setting that waits for a commit
	gaps   []gap
}

// A gap hides the ledgers between two, and the changes of the second.
type gap struct{ after, until uint32 }

func (p *past) crossesGap(since, until uint32) bool {
	return slices.ContainsFunc(p.gaps, func(g gap) bool { return g.after < until && since < g.until })
}

func (p *past) has(ledger uint32) bool { return ledger >= p.oldest && !p.crossesGap(ledger, ledger) }

// moveWindow drops the ledgers that the setting gives up once the last of chain is committed.
func (p *past) moveWindow(chain []*ledger) {
	last := chain[len(chain)-1]
	if p.next != nil {
		p.keep, p.next = *p.next, nil
	}
	wanted := func(ledger uint32) bool {
		following := ledger + 1
		for !p.has(following) {
			following++
		}
		return p.keep.All || last.sequence-ledger <= p.keep.Ledgers || p.keep.Age > 0 && chain[following].closedAt.After(last.closedAt.Add(-p.keep.Age))
	}
	for !p.has(p.oldest) || !wanted(p.oldest) {
		p.oldest++
	}
}

// records are the node's own.
type records map[string]string
