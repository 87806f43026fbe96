package simulation

// The steps that damage a store and mend it.

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

const pebbleDir = storetest.Dir + "/pebble"

func (s *simulation) repair() {
	s.stop()
	s.mend()
}

// loseFile cuts the power and removes one of Pebble's logs or markers. No ledger of the history before it may be lost.
func (s *simulation) loseFile() {
	left := s.disk.Cut(0, 0)
	s.stop()
	s.disk = newDisk(left)
	names, err := s.disk.List(pebbleDir)
	s.check(err)
	kind := pick(s, ".log", ".log", "marker.")
	slices.Sort(names)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, kind) })
	lost := names[len(names)-1-s.IntN(2)%len(names)]
	s.note("%s", lost)
	s.check(s.disk.Remove(pebbleDir + "/" + lost))

	var allowed []store.Loss
	if kind == ".log" {
		allowed = []store.Loss{store.DropRecords, store.DropHistory}
	}
	stats := s.mend(allowed...)
	if stats.HistoryLost > 0 {
		// Only a history that began inside the lost log has no ledger before it.
		if s.past.oldest <= s.flushed && s.historySince <= s.flushed {
			s.Fatalf("the history from ledger %d is lost, although the tables had ledger %d", s.past.oldest, s.flushed)
		}
		s.past.oldest = stats.HistoryFrom
	}
	s.learnGaps(s.flushed)
}

// learnGaps takes from the store which ledgers a repair has cost, and checks that it has all up to the given one.
func (s *simulation) learnGaps(safe uint32) {
	last, err := s.subject.Snapshot()
	s.check(err)
	defer last.Close()
	var gaps []gap
	for after, ledger := s.past.oldest, s.past.oldest+1; ledger <= s.at; ledger++ {
		then, err := s.subject.SnapshotAt(ledger)
		if errors.Is(err, store.ErrNotKept) && (ledger > safe || !s.past.has(ledger)) {
			continue
		}
		s.check(err)
		s.compareSnapshot(then, s.chain[ledger])
		then.Close()
		err = firstError(last.Changes(s.Context(), store.ChangeFilter{Since: after, Until: ledger}))
		if errors.Is(err, store.ErrNotKept) && (ledger > safe || s.past.crossesGap(after, ledger)) {
			gaps = append(gaps, gap{after, ledger})
		}
		after = ledger
	}
	s.past.gaps = gaps
}

func (s *simulation) goBack() { s.goBackTo(s.checkpoint()) }

func (s *simulation) goBackTo(checkpoint uint32) {
	if checkpoint < s.subject.Sequence() {
		s.trust.confirmed, s.trust.own, s.trust.heardFrom = min(s.trust.confirmed, checkpoint), min(s.trust.own, checkpoint), checkpoint
	}
	s.stop()
	if maps.Equal(s.records[checkpoint], s.records[s.at]) {
		s.mend(store.ToCheckpoint)
	} else {
		s.mend(store.ToCheckpoint, store.DropRecords)
	}
	s.at, s.past.oldest, s.flushed = checkpoint, min(s.past.oldest, checkpoint), checkpoint
	s.past.gaps = slices.DeleteFunc(s.past.gaps, func(g gap) bool { return g.after >= checkpoint })
	for i := range s.past.gaps {
		s.past.gaps[i].until = min(s.past.gaps[i].until, checkpoint)
	}
}

func (s *simulation) mend(how ...store.Loss) store.RepairStats {
	stats, err := store.Repair(s.Context(), storetest.Dir, nil, s.options(), how...)
	s.note("%+v", stats)
	if s.check(err); stats.Rebuilt {
		s.draft = nil
	}
	if stats.RecordsDropped {
		s.records[stats.Ledger] = records{}
	}
	s.openSubject()
	s.resumeDraft()
	s.verify(s.subject)
	return stats
}
