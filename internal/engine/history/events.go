package history

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// A Question asks which entries the ledgers after Since changed, up to Until. Both ledgers can be read.
type Question struct {
	Since, Until uint32
	// Prefixes start the ordered keys that are wanted. They are sorted, and none starts another. A whole key is one too.
	Prefixes [][]byte
	// TTLs start the keys of the TTL entries that may belong to those. A change of a TTL counts as one of its entry.
	TTLs [][]byte
	// Proceed is called now and then during a long read, which its error ends.
	Proceed func() error
}

// An Event says that a ledger changed an entry, in either list, or its TTL.
type Event struct {
	Ledger  uint32
	Key     []byte
	Evicted bool
}

// A pass keeps this many events in memory: few at first, since a reader may want only a page.
const firstPass, largestPass = 1 << 12, 1 << 17

// Events lists a question's events by ledger and then by key. The records are sorted by key, so it makes passes over a
// period's, each of which keeps the earliest events that are left.
type Events struct {
	history  History
	question Question // its Since rises with each pass
	room     int
	ready    []Event
}

// Events returns the list, of which nothing is read yet.
func (h History) Events(q Question) *Events {
	return &Events{history: h, question: q, room: firstPass}
}

// Next returns the next event, whose key is the caller's, and reports whether there is one.
func (e *Events) Next() (Event, bool, error) {
	for len(e.ready) == 0 {
		if e.question.Since >= e.question.Until {
			return Event{}, false, nil
		}
		p := pass{history: e.history, Question: e.question, room: e.room}
		if err := p.run(); err != nil {
			return Event{}, false, err
		}
		e.ready, e.question.Since, e.room = p.events, p.Until, min(4*e.room, largestPass)
	}
	next := e.ready[0]
	e.ready = e.ready[1:]
	return next, true, nil
}

// A pass finds the events after Since in one period. It lowers Until when they do not fit its room.
type pass struct {
	Question
	history History
	room    int
	events  []Event
	ttls    []Event // under the TTL entry's key, until its owner is found
	read    int
}

func (p *pass) run() error {
	within := p.history.State.periodOf(p.Since + 1)
	p.Until = min(p.Until, within.last)
	for _, prefix := range p.Prefixes {
		if err := p.collect(&p.events, within, kv.Live, prefix); err != nil {
			return err
		}
		if !ledgerkey.HasTTL(prefix) {
			continue
		}
		if err := p.collect(&p.events, within, kv.Archived, prefix); err != nil {
			return err
		}
	}
	for _, prefix := range p.TTLs {
		if err := p.collect(&p.ttls, within, kv.Live, prefix); err != nil {
			return err
		}
	}
	if err := p.addOwners(); err != nil {
		return err
	}
	// Of the events that one ledger has for one key, an eviction stands for all.
	slices.SortFunc(p.events, func(a, b Event) int {
		return cmp.Or(cmp.Compare(a.Ledger, b.Ledger), bytes.Compare(a.Key, b.Key), cmp.Compare(b.rank(), a.rank()))
	})
	p.events = slices.CompactFunc(p.events, func(a, b Event) bool { return a.Ledger == b.Ledger && bytes.Equal(a.Key, b.Key) })
	return p.Proceed()
}

func (e Event) rank() int {
	if e.Evicted {
		return 1
	}
	return 0
}

// step counts one record that has been read.
func (p *pass) step() error {
	if p.read++; p.read%1024 != 0 {
		return nil
	}
	return p.Proceed()
}

func (p *pass) collect(events *[]Event, within period, space kv.Space, prefix []byte) error {
	return p.history.View.Each(append(appendPeriod(nil, within.first), space.Key(prefix)...), func(key, value []byte) error {
		c, err := parseChange(p.history.View.DB(), key, value)
		if err != nil {
			return err
		}
		if p.Since < c.ledger && c.ledger <= p.Until {
			*events = append(*events, Event{Ledger: c.ledger, Key: bytes.Clone(c.spaced[1:]), Evicted: c.evicted})
			p.makeRoom()
		}
		return p.step()
	})
}

// makeRoom leaves the later ledgers to the next pass. One ledger's events always stay together.
func (p *pass) makeRoom() {
	if len(p.events)+len(p.ttls) < 2*p.room || p.Until == p.Since+1 {
		return
	}
	var ledgers []uint32
	for _, event := range slices.Concat(p.events, p.ttls) {
		ledgers = append(ledgers, event.Ledger)
	}
	slices.Sort(ledgers)
	p.Until = max(ledgers[p.room]-1, p.Since+1)
	isLater := func(event Event) bool { return event.Ledger > p.Until }
	p.events, p.ttls = slices.DeleteFunc(p.events, isLater), slices.DeleteFunc(p.ttls, isLater)
}

// addOwners turns each change of a TTL into an event of its entry, if that is wanted. A TTL's key is a hash of its
// entry's, so the only way back is to hash the entries: first those that changed, and then the others if need be.
func (p *pass) addOwners() error {
	unowned := map[string][]uint32{}
	for _, ttl := range p.ttls {
		unowned[string(ttl.Key)] = append(unowned[string(ttl.Key)], ttl.Ledger)
	}
	claim := func(key, entry []byte) error {
		ttlKey, err := ledgerkey.TTLOfEntry(entry)
		for _, ledger := range unowned[string(ttlKey)] {
			p.events = append(p.events, Event{Ledger: ledger, Key: bytes.Clone(key)})
		}
		delete(unowned, string(ttlKey))
		return cmp.Or(err, p.step())
	}
	for _, event := range p.events {
		if len(unowned) == 0 || !ledgerkey.HasTTL(event.Key) {
			continue
		}
		entry, err := p.history.Get(event.Ledger-1, kv.Live, event.Key)
		if entry == nil && err == nil {
			entry, err = p.history.Get(event.Ledger, kv.Live, event.Key)
		}
		if entry != nil {
			err = claim(event.Key, entry)
		}
		if err != nil {
			return err
		}
	}
	// An entry that this pass has no change of was the same all through it.
	state := p.history.NewSeeker(p.Since)
	defer state.Close()
	for _, prefix := range p.Prefixes {
		from := kv.Live.Key(prefix)
		for end := kv.PrefixEnd(from); len(unowned) > 0 && ledgerkey.HasTTL(prefix); {
			key, entry, err := state.First(from, end)
			if key != nil {
				err = claim(key[1:], entry)
			}
			if err != nil {
				return err
			}
			if key == nil {
				break
			}
			from = kv.JustAfter(from, key)
		}
	}
	return nil
}

// AllTTLs is the Question.TTLs of prefixes that are not whole keys.
func AllTTLs(prefixes [][]byte) [][]byte {
	if !slices.ContainsFunc(prefixes, ledgerkey.HasTTL) {
		return nil
	}
	return [][]byte{ledgerkey.TypePrefix(xdr.LedgerEntryTypeTtl)}
}
