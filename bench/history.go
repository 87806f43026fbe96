package main

import (
	"fmt"
	"os"
)

// graft is 20 recorded ledgers of the public network, where the tests look for them too.
const graft = "../shared/vectors/pubnet/graft"

func (b *bench) historyFollowRow() []line {
	return []line{b.withHistory("`follow` with history, a ledger, with ledgers waiting", "follow", 1.8)}
}

func (b *bench) historyDurableRow() []line {
	return []line{b.withHistory("`follow` with history, each ledger durable before the next", "follow-durable", 1.6)}
}

func (b *bench) withHistory(work, job string, ratio float64) line {
	return b.followingWith(work, job, ratio, "without history", []string{"-history"}, nil)
}

// historyReadsRow reads a small state, since its subject is the distance and not the size.
func (b *bench) historyReadsRow() (lines []line) {
	s := scale{b.entries, 5 * b.smallLedgers, b.ledgers * b.transactions, b.memoryMiB}
	past := b.cachedStore(s, fmt.Sprint("past-", s.ledgers), func() *side { return b.worker(s, "make-past", "") })
	run := b.worker(s, "past-reads", "").on(past).profiledAsIs()
	for _, read := range []struct {
		name, work string
		units      int
		ratio      float64
	}{
		{"hot", "A look-up of a hot key", s.transactions, 3},
		{"cold", "A look-up of a key that never changed", s.transactions, 3},
		{"absent", "A look-up of an absent key", s.transactions, 0},
		{"scan", "A scan of a contract's 1,000 entries, a tenth of which have changed", 1 + s.transactions/1000, 3},
	} {
		lines = append(lines, line{
			work: fmt.Sprintf("%s, %d ledgers back", read.work, s.ledgers), ours: run.reading("past " + read.name).per(read.units),
			against: "a present one", baseline: run.reading("present " + read.name).per(read.units), ratio: read.ratio,
		})
	}
	return lines
}

// historyDiskRow has its result in a note. It is empty without the recorded ledgers.
func (b *bench) historyDiskRow() []line {
	if _, err := os.Stat(graft); err != nil {
		return nil
	}
	return []line{{work: "Measuring the disk of history on recorded ledgers (see the note)", ours: b.worker(b.scale, "history-disk", graft).job()}}
}
