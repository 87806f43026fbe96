package history

// This file keeps the writes of the last ledgers in memory while anyone listens, so that their changes can be listed
// even without history. A ledger costs only a copy: what it replaced is read later, and only if a listener wants it.

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

const (
	// tailTime is how long a ledger stays in the tail, and how long the tail goes on after its last listener.
	tailTime = 2 * time.Minute
	// chainLength is about how many ledgers share one view of Pebble. A read may search each of them.
	chainLength = 16
	// A step and each of its writes take about this much memory besides their keys and entries.
	stepOverhead, writeOverhead = 1024, 48
)

// A Tail is safe for concurrent use. The zero value is empty, and has no listener.
type Tail struct {
	mu        sync.Mutex
	listeners int
	leftAt    time.Time // when a listener last left
	steps     []*Step   // of consecutive ledgers, each with a reference to its base
	size      int64
}

// A Step is what one ledger wrote. It lies on the steps before it in its chain, and those on a committed state.
type Step struct {
	header         rawxdr.Header
	live, archived []write // in key order
	evicted        map[string]bool
	earlier        *Step
	length         int // of the chain
	base           *kv.View
	size           int64
	made           time.Time

	finding sync.Mutex
	owners  map[string][]byte // the owner of each TTL that it wrote, or nil while that is not known
}

// A write has a nil entry for a deletion.
type write struct{ key, entry []byte }

// Listen counts one more listener until stop is called. It reports whether the tail was taking ledgers already.
func (t *Tail) Listen() (stop func(), wasOn bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	wasOn = t.isOn() && len(t.steps) > 0
	t.listeners++
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.listeners, t.leftAt = t.listeners-1, time.Now()
	}), wasOn
}

func (t *Tail) isOn() bool { return t.listeners > 0 || time.Since(t.leftAt) < tailTime }

// Record returns a group's steps with one more. It starts a group only while the tail is on, and only if first says
// that Pebble holds the ledger before.
func (t *Tail) Record(group []*Step, first bool, db *kv.DB, l Ledger) ([]*Step, error) {
	s := &Step{header: l.Header, made: time.Now(), size: stepOverhead, evicted: map[string]bool{}}
	t.mu.Lock()
	on, n := t.isOn(), len(t.steps)
	if len(group) > 0 {
		s.earlier = group[len(group)-1]
	} else if n > 0 && t.steps[n-1].length < chainLength && t.steps[n-1].header.Hash == l.Header.Header.PreviousLedgerHash {
		s.earlier = t.steps[n-1]
	}
	t.mu.Unlock()
	if len(group) == 0 && (!on || !first) {
		return nil, nil
	}
	if err := s.copy(l); err != nil {
		return group, err
	}
	if s.earlier == nil {
		s.base = db.NewView()
	} else {
		s.base, s.length = s.earlier.base, s.earlier.length+1
		s.base.Ref()
	}
	return append(group, s), nil
}

func (s *Step) copy(l Ledger) error {
	for _, raw := range l.Evicted {
		key, err := ledgerkey.OfView(raw)
		if err != nil {
			return err
		}
		s.evicted[string(key)] = true
	}
	for space, writes := range map[kv.Space]*[]write{kv.Live: &s.live, kv.Archived: &s.archived} {
		err := l.Run.Each(space, func(rec buckets.Record) error {
			both := slices.Concat(rec.Key, rec.Body())
			next := write{key: both[:len(rec.Key):len(rec.Key)]}
			if !rec.IsTombstone() {
				next.entry = both[len(rec.Key):]
			}
			*writes, s.size = append(*writes, next), s.size+int64(len(both))+writeOverhead
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Add takes the steps of a group that has become durable, which may be none. Older ones go, to keep within a size.
func (t *Tail) Add(group []*Step, size int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := len(t.steps)
	continues := n > 0 && len(group) > 0 && t.steps[n-1].header.Ledger()+1 == group[0].header.Ledger()
	for _, s := range group {
		t.steps, t.size = append(t.steps, s), t.size+s.size
	}
	dropped := 0
	for ; dropped < n && (!continues || t.size > size || time.Since(t.steps[dropped].made) > tailTime); dropped++ {
		t.size -= t.steps[dropped].size
		t.steps[dropped].base.Unref()
	}
	t.steps = slices.Delete(t.steps, 0, dropped)
}

// Excerpt returns the ledgers after since, up to until, or nil unless the tail has them all. It must be closed.
func (t *Tail) Excerpt(since, until uint32) Excerpt {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.steps) == 0 || since >= until {
		return nil
	}
	before := t.steps[0].header.Ledger() - 1
	if since < before || until > before+uint32(len(t.steps)) {
		return nil
	}
	excerpt := Excerpt(slices.Clone(t.steps[since-before : until-before]))
	for _, s := range excerpt {
		s.base.Ref()
	}
	return excerpt
}

// find returns the first of a step's writes whose key is not below the given one.
func (s *Step) find(space kv.Space, key []byte) (rest []write, found bool) {
	writes := s.live
	if space == kv.Archived {
		writes = s.archived
	}
	i, found := slices.BinarySearchFunc(writes, key, func(w write, key []byte) int { return bytes.Compare(w.key, key) })
	return writes[i:], found
}

// under returns a step's writes whose keys have a prefix.
func (s *Step) under(space kv.Space, prefix []byte) []write {
	rest, _ := s.find(space, prefix)
	n := 0
	for n < len(rest) && bytes.HasPrefix(rest[n].key, prefix) {
		n++
	}
	return rest[:n]
}
