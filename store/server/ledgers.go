package server

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ledgerstore/ledgerstore/store"
)

const (
	// recentLedgers is stellar-core's default: the last ledger and five before it.
	recentLedgers = 6
	// An older ledger stays for a lease's time after each page that is not a query's last, so that a long scan can finish.
	lease     = time.Minute
	maxLeased = 16
)

var errLedgerGone = errors.New("ledger not found")

// ledgers are the snapshots that requests read. There is always at least one.
// Their numbers have gaps where the store committed several ledgers at once.
type ledgers struct {
	mu     sync.Mutex
	held   []*heldLedger // oldest first
	closed bool
}

type heldLedger struct {
	*store.Snapshot
	readers     int
	leasedUntil time.Time
	// replaced is set once a newer snapshot of its ledger has its place. Its last reader closes it.
	replaced bool
}

// add holds the store's last ledger. If it has that one, it takes it again, since its history or indexes may be new.
func (l *ledgers) add(s *store.Store) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return store.ErrClosed
	}
	snapshot, err := s.Snapshot()
	if err != nil {
		return err
	}
	next, confirmed := &heldLedger{Snapshot: snapshot}, s.Confirmation().Ledger
	if n := len(l.held); n > 0 && l.held[n-1].Sequence() == snapshot.Sequence() {
		old := l.held[n-1]
		if l.held, next.leasedUntil, old.replaced = l.held[:n-1], old.leasedUntil, true; old.readers == 0 {
			old.Close()
		}
	}
	l.held = append(l.held, next)
	older := slices.Clone(l.held[:len(l.held)-len(l.recent())])
	slices.SortFunc(older, func(a, b *heldLedger) int { return b.leasedUntil.Compare(a.leasedUntil) })
	for rank, h := range older {
		if confirmed != 0 && h.Sequence() >= confirmed && h.Sequence()+maxLeased >= snapshot.Sequence() {
			continue // a query may ask for the last confirmed ledger
		}
		if h.readers == 0 && (rank >= maxLeased || time.Now().After(h.leasedUntil)) {
			h.Close()
			l.held = slices.DeleteFunc(l.held, func(other *heldLedger) bool { return other == h })
		}
	}
	return nil
}

func (l *ledgers) recent() []*heldLedger { return l.held[max(len(l.held)-recentLedgers, 0):] }

// span returns the newest ledger, and the oldest of the recent ones that no gap parts from it, for their headers alone.
func (l *ledgers) span() (oldest, newest *store.Snapshot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	recent := l.recent()
	first := len(recent) - 1
	for first > 0 && recent[first-1].Sequence()+1 == recent[first].Sequence() {
		first--
	}
	return recent[first].Snapshot, recent[len(recent)-1].Snapshot
}

// acquire returns a recent ledger, the newest if sequence is nil, which stays open until release.
// A reader of pages can also reach the older ledgers that have a lease. It returns nil for any other.
func (l *ledgers) acquire(sequence *uint32, paging bool) (ledger *heldLedger, release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	reachable := l.recent()
	if paging {
		reachable = l.held
	}
	for _, h := range slices.Backward(reachable) {
		if sequence == nil || *sequence == h.Sequence() {
			h.readers++
			return h, func() { l.release(h) }
		}
	}
	return nil, nil
}

// renew starts an acquired ledger's lease afresh.
func (l *ledgers) renew(h *heldLedger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, held := range l.held {
		if held.Sequence() == h.Sequence() { // it may have replaced h
			held.leasedUntil = time.Now().Add(lease)
		}
	}
}

func (l *ledgers) release(h *heldLedger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h.readers--; h.replaced && h.readers == 0 {
		h.Close()
	}
}

func (l *ledgers) isClosed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}

func (l *ledgers) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, h := range l.held {
		h.Close()
	}
}
