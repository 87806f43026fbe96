package main

// The scale rows compare ledgerstore on a large state with itself on the usual one.

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/bench/workload"
)

var scaleRows = []string{"scale-import", "scale-verify", "scale-open", "scale-follow", "scale-reads", "scale-closes", "scale-everything"}

const (
	scaleMemoryMiB = 2048
	// diskPerEntry covers the archive, the store, its merges' outputs and one more copy of the deepest bucket.
	diskPerEntry = 700
)

func (b *bench) large() scale {
	return scale{b.largeEntries, b.ledgers, b.transactions, scaleMemoryMiB}
}
func (b *bench) usual() scale { return scale{b.entries, b.ledgers, b.transactions, scaleMemoryMiB} }

// checkScale refuses a size that would fill the disk. A state that an earlier run kept has passed already.
func (b *bench) checkScale() error {
	if b.largeEntries <= b.entries {
		return fmt.Errorf("the scale rows need -scale, with more than the %d entries of -entries", b.entries)
	}
	if _, err := os.Stat(b.home(b.large())); err == nil {
		return nil
	}
	disk, err := vfs.Default.GetDiskUsage(b.data)
	if need := uint64(b.largeEntries) * diskPerEntry; err == nil && disk.AvailBytes < need {
		return fmt.Errorf("%d entries need %d GB in %s, which has %d GB free; -scale %d would fit",
			b.largeEntries, need/1e9, b.data, disk.AvailBytes/1e9, disk.AvailBytes/diskPerEntry/1e6)
	}
	return err
}

// scaled compares one reading at the two sizes.
func (b *bench) scaled(work string, ratio float64, read func(scale) reading) line {
	return line{
		work: fmt.Sprintf("%s, at %d entries", work, b.largeEntries), ours: read(b.large()),
		against: fmt.Sprint("at ", b.entries), baseline: read(b.usual()), ratio: ratio, peakMiB: scaleMemoryMiB,
	}
}

// scaleImportRow leaves its stores to the other rows, which saves them a long import.
func (b *bench) scaleImportRow() []line {
	return []line{b.scaled("`import`, an entry", 1.3, func(s scale) reading {
		importing := b.importing(s)
		importing.keepAs = filepath.Join(b.home(s), b.storeName(s, "imported"))
		return importing.process().per(s.entries)
	})}
}

func (b *bench) scaleVerifyRow() []line {
	return []line{b.scaled("`verify`, an entry", 1.25, func(s scale) reading { return b.verifying(s).process().per(s.entries) })}
}

func (b *bench) scaleOpenRow() []line {
	unprofiled := func(command *side, s scale) reading {
		command.profiled = nil
		return command.on(b.settled(s)).process()
	}
	return []line{
		b.scaled("Opening to read (`info`)", 0, func(s scale) reading { return unprofiled(b.ledgerstore(s, "", "", "info"), s) }),
		b.scaled("Opening to write (`follow` of no ledgers)", 0, func(s scale) reading {
			return unprofiled(b.followCommand(s, "--until", fmt.Sprint(workload.Checkpoint)), s)
		}),
	}
}

func (b *bench) scaleFollowRow() []line {
	following := func(job string) func(scale) reading {
		return func(s scale) reading { return b.following(s, job, b.settled(s)).job().per(s.ledgers) }
	}
	return []line{
		b.scaled("`follow`, a ledger, with ledgers waiting", 1.5, following("follow")),
		b.scaled("`follow`, each ledger durable before the next", 1.5, following("follow-durable")),
	}
}

func (b *bench) scaleReadsRow() []line {
	hits := b.scaled("`GetRaw` at random, a hit", 0, func(s scale) reading {
		return b.worker(s, "reads-raw", "").on(b.settled(s)).profiledAsIs().reading("hits").per(s.ledgers * s.transactions)
	})
	misses := hits
	misses.work, misses.ours.name, misses.baseline.name = "The same, a miss", "misses", "misses"
	return []line{hits, misses}
}

func (b *bench) scaleClosesRow() (lines []line) {
	s := b.large()
	run := b.worker(s, "deep-merge", b.traffic(s)).profiledAsIs()
	run.copies = map[string]string{"busy": b.imported(s), "quiet": b.settled(s), "archive": b.archive(s)}
	for _, figure := range []string{"median", "p99", "worst"} {
		lines = append(lines, line{
			work: fmt.Sprintf("A close beside level 10's merge, %s, at %d entries", figure, s.entries), ours: run.reading("busy " + figure),
			against: "the same ledgers with no deep merge", baseline: run.reading("quiet " + figure),
		})
	}
	return lines
}

// scaleEverythingRow has the ordinary memory budget, where the other scale rows have a larger one.
func (b *bench) scaleEverythingRow() (lines []line) {
	large := b.large()
	run := b.worker(scale{large.entries, large.ledgers, large.transactions, b.memoryMiB}, "everything", b.traffic(large)).on(b.settled(large))
	run.command = append(run.command, "-history")
	for _, figure := range []string{"median", "p99", "worst"} {
		lines = append(lines, line{
			work: fmt.Sprintf("A close with history and every index, %s, at %d entries", figure, large.entries), ours: run.reading("close " + figure), peakMiB: b.memoryMiB,
		})
	}
	return append(lines, line{work: "Building those indexes", ours: run.reading("indexes")})
}
