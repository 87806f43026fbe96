package store

import (
	"slices"
	"time"
)

type watcher struct {
	committed func(ledger uint32, took time.Duration)
}

// OnCommit calls committed whenever a ledger becomes the store's last, until stop is called. The ledger is durable by
// then, and the next one waits for the call, so a [Store.Snapshot] taken in it is of that very ledger. While [Store.Follow]
// catches up, only the last ledger of each group is announced. took is the time from the start of sealing, for each
// ledger of the group.
//
// The function must be quick, and must not change or close the store, nor call Pending or Compact: those calls would
// wait for it. A call that is under way may outlast stop.
func (s *Store) OnCommit(committed func(ledger uint32, took time.Duration)) (stop func()) {
	w := &watcher{committed}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(slices.Clip(s.watchers), w)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchers = slices.DeleteFunc(slices.Clone(s.watchers), func(other *watcher) bool { return other == w })
	}
}

func (s *Store) announce(ledger uint32, took time.Duration) {
	s.mu.Lock()
	watchers := s.watchers
	s.mu.Unlock()
	for _, w := range watchers {
		w.committed(ledger, took)
	}
}
