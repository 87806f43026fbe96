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
	// TTLs likewise start the keys of the TTL entries that may belong to those. A change of one counts for its entry.
	TTLs [][]byte
	// From lets a list leave out the lower keys of its first ledger.
	From []byte
	// Proceed is called now and then during a long read, which its error ends.
	Proceed func() error
}

// An Event says that a ledger may have changed an entry, in either list, or its TTL. One without a key says that the
// ledger has no more events.
type Event struct {
	Ledger  uint32
	Key     []byte
	Evicted bool
}

// A pass keeps this many events in memory: few at first, since a reader may want only a page.
const firstPass, largestPass = 1 << 9, 1 << 17

// Events visits a question's events by ledger and then by key. The keys are the caller's. It makes passes over a few
// ledgers at a time, which share one search for the owners of TTLs.
func (h History) Events(q Question, visit func(Event) error) (err error) {
	var places []byte
	if q.Since < q.Until && q.isBroad() {
		places, err = h.placesRecord(q.Since + 1)
	}
	if places != nil {
		// The first ledger is listed key by key, so that a reader can stop and resume within a long search.
		first := q
		first.Until, q.Since = q.Since+1, q.Since+1
		if err = h.Candidates(first, visit); err == nil {
			err = visit(Event{Ledger: first.Until})
		}
	}
	for maxEvents := firstPass; q.Since < q.Until && err == nil; maxEvents = min(4*maxEvents, largestPass) {
		p := pass{history: h, Question: q, maxEvents: maxEvents}
		if err = p.run(); err == nil {
			q.Since, err = p.Until, visitLedgers(p.events, p.Until, visit)
		}
	}
	return err
}

// visitLedgers visits all the events of the ledgers up to one, and then the event that says so.
func visitLedgers(events []Event, until uint32, visit func(Event) error) error {
	for _, event := range events {
		if err := visit(event); err != nil {
			return err
		}
	}
	return visit(Event{Ledger: until})
}

// isBroad reports whether the question covers a whole type. Its records are then best found by ledger, not by key.
func (q Question) isBroad() bool {
	return slices.ContainsFunc(slices.Concat(q.Prefixes, q.TTLs), func(prefix []byte) bool { return len(prefix) == 1 })
}

// A pass finds the events after Since. It lowers Until when there are more than maxEvents.
type pass struct {
	Question
	history   History
	maxEvents int
	events    []Event
	ttls      []Event             // under the TTL entry's key
	unowned   map[string][]uint32 // the ledgers of those whose owner is not found yet
	read      int
}

func (p *pass) run() error {
	listed, err := p.collectByLedger()
	if err == nil && !listed {
		err = p.collectByKey()
	}
	if err == nil {
		err = p.claimKnown()
	}
	if err == nil {
		err = p.claimRest()
	}
	if err != nil {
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

// collectByLedger reads one ledger's places after another, and reports whether it could read any.
func (p *pass) collectByLedger() (bool, error) {
	// A ledger with nothing wanted counts as a few events, or a pass might never end.
	const eventsPerLedger = 16
	done := p.Since
	for ; p.isBroad() && done < p.Until && len(p.events)+len(p.ttls)+eventsPerLedger*int(done-p.Since) < p.maxEvents; done++ {
		places, listed, err := p.history.places(done, done+1)
		if listed {
			err = p.collectAt(places, done, done+1)
		}
		if err = cmp.Or(err, p.Proceed()); err != nil {
			return false, err
		}
		if !listed {
			break
		}
	}
	if done > p.Since {
		p.Until = done
	}
	return done > p.Since, nil
}

// collectAt adds the first change after since of each wanted key at some places, if it is not after until.
func (p *pass) collectAt(places [][]byte, since, until uint32) error {
	for _, key := range common(places, p.TTLs) {
		p.ttls = append(p.ttls, Event{Ledger: until, Key: key})
	}
	changed := changedKeys{history: p.history, since: since, until: until}
	for _, place := range common(places, p.Prefixes) {
		for _, space := range spacesOf(place) {
			from := space.Key(place)
			for end := kv.PrefixEnd(from); ; {
				c, err := changed.first(from, end)
				if err = cmp.Or(err, p.step()); err != nil {
					return err
				}
				if c == nil {
					break
				}
				if from = kv.JustAfter(from, c.spaced); c.ledger <= until {
					p.events = append(p.events, Event{Ledger: c.ledger, Key: bytes.Clone(c.spaced[1:]), Evicted: c.evicted})
				}
			}
		}
	}
	return nil
}

func spacesOf(prefix []byte) []kv.Space {
	if ledgerkey.HasTTL(prefix) {
		return []kv.Space{kv.Live, kv.Archived}
	}
	return []kv.Space{kv.Live}
}

// collectByKey reads all of one period's records under the prefixes, and keeps the earliest.
func (p *pass) collectByKey() error {
	within := p.history.State.periodOf(p.Since + 1)
	p.Until = min(p.Until, within.last)
	p.maxEvents = max(p.maxEvents, largestPass/32) // each pass reads the same records
	for _, prefix := range p.Prefixes {
		for _, space := range spacesOf(prefix) {
			if err := p.collect(&p.events, within, space, prefix); err != nil {
				return err
			}
		}
	}
	for _, prefix := range p.TTLs {
		if err := p.collect(&p.ttls, within, kv.Live, prefix); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) collect(events *[]Event, within period, space kv.Space, prefix []byte) error {
	return p.history.View.Each(append(appendPeriod(nil, within.first), space.Key(prefix)...), func(key, value []byte) error {
		c, err := parseChange(p.history.View.DB(), key, value)
		if err != nil {
			return err
		}
		if p.Since < c.ledger && c.ledger <= p.Until {
			*events = append(*events, Event{Ledger: c.ledger, Key: bytes.Clone(c.spaced[1:]), Evicted: c.evicted})
			p.deferLaterLedgers()
		}
		return p.step()
	})
}

// deferLaterLedgers leaves them to the next pass if this one holds too many events.
// One ledger's events always stay together.
func (p *pass) deferLaterLedgers() {
	if len(p.events)+len(p.ttls) < 2*p.maxEvents || p.Until == p.Since+1 {
		return
	}
	var ledgers []uint32
	for _, event := range slices.Concat(p.events, p.ttls) {
		ledgers = append(ledgers, event.Ledger)
	}
	slices.Sort(ledgers)
	p.Until = max(ledgers[p.maxEvents]-1, p.Since+1)
	isLater := func(event Event) bool { return event.Ledger > p.Until }
	p.events, p.ttls = slices.DeleteFunc(p.events, isLater), slices.DeleteFunc(p.ttls, isLater)
}

// AllTTLs is the Question.TTLs of prefixes that are not whole keys.
func AllTTLs(prefixes [][]byte) [][]byte {
	if !slices.ContainsFunc(prefixes, ledgerkey.HasTTL) {
		return nil
	}
	return [][]byte{ledgerkey.TypePrefix(xdr.LedgerEntryTypeTtl)}
}
