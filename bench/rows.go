package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/ledgerstore/ledgerstore/bench/workload"
)

var (
	mainRows   = []string{"merge", "import", "follow", "transactions", "extend", "reads"}
	growthRows = []string{"grow-import", "grow-verify", "grow-follow", "grow-open", "small-ledgers", "deep-merge"}
)

// rows make the data that they need, and return their lines of the table.
var rows = map[string]func(*bench) []line{
	"merge":  (*bench).mergeRow,
	"import": (*bench).importRow,
	"follow": (*bench).followRow,
	"transactions": func(b *bench) []line {
		return b.ledgerRow("transactions", "A transaction of 4 reads and 3 writes", 1.5)
	},
	"extend": func(b *bench) []line { return b.ledgerRow("extend", "`ExtendFootprintTTL` on 10 keys", 2) },
	"reads":  (*bench).readsRow,

	"grow-import":   func(b *bench) []line { return b.tenfold("`import`", 13, 1, b.importing) },
	"grow-verify":   func(b *bench) []line { return b.tenfold("`verify`", 13, 1, b.verifying) },
	"grow-follow":   (*bench).growFollowRow,
	"grow-open":     (*bench).growOpenRow,
	"small-ledgers": (*bench).smallLedgersRow,
	"deep-merge":    (*bench).deepMergeRow,
}

func (b *bench) importing(s scale) *side {
	return b.ledgerstore("import", b.archive(s), "import", "--archive", b.archive(s))
}

func (b *bench) verifying(s scale) *side {
	return b.ledgerstore("verify", "", "verify").on(b.settled(s))
}

func (b *bench) following(s scale, args ...string) *side {
	return b.ledgerstore("follow", b.traffic(s), append([]string{"follow", "--from", filepath.Join(b.traffic(s), "ledgers.xdr")}, args...)...)
}

func (b *bench) mergeRow() []line {
	size := b.worker(b.scale, "size-merged", "")
	merging := func(dir string) (*side, string) {
		older, newer := filepath.Join(dir, "old.xdr"), filepath.Join(dir, "new.xdr")
		return b.ledgerstore("merge", dir, "bucket", "merge", older, newer, "--out", filepath.Join(b.work(), "merged.xdr")).witnessedBy(size),
			fmt.Sprintf("`bucket merge`, %d MB", (fileSize(older)+fileSize(newer))/1e6)
	}
	dir := b.buckets(b.scale)
	ours, work := merging(dir)
	quarter, quarterWork := merging(b.buckets(scale{entries: max(2000, b.entries/4)}))
	baseline := func(job string) reading { return b.worker(b.scale, job, dir).witnessedBy(size).job() }
	return []line{
		{work: work, ours: ours.process(), against: "read, hash, write and sync", baseline: baseline("merge-limit"), ratio: 1.25, same: true},
		{work: work, ours: ours.process(), against: "a merge with the SDK's types", baseline: baseline("merge-sdk"), same: true},
		{work: quarterWork + ", for its memory", ours: quarter.process()},
	}
}

func fileSize(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

func (b *bench) importRow() []line {
	return []line{
		{
			work: "`import`", ours: b.importing(b.scale).witnessedBy(b.worker(b.scale, "verify", "")).process(),
			against: "the SDK only reading", baseline: b.worker(b.scale, "import-sdk", b.archive(b.scale)).job(),
			ratio: 0.5, peakMiB: b.memoryMiB, same: true,
		},
		{work: "The merges that an import leaves to run", ours: b.worker(b.scale, "settle", "").on(b.imported(b.scale)).profiledAsIs().job()},
	}
}

func (b *bench) followRow() []line {
	s := b.scale
	bare := b.worker(s, "follow-bare", b.traffic(s)).on(b.bare(s)).witnessedBy(b.worker(s, "digest-bare", ""))
	from := func(when, store string) line {
		return line{
			work: "`follow`, a ledger, " + when, ours: b.following(s).on(store).witnessedBy(b.worker(s, "digest-store", "")).process(),
			against: "SDK decoding into bare Pebble", baseline: bare.job(), ratio: 1.25, peakMiB: b.memoryMiB, per: s.ledgers, same: true,
		}
	}
	return []line{from("straight after `import`", b.imported(s)), from("with the import's merges done", b.settled(s))}
}

// library returns both sides of a job that calls the library.
func (b *bench) library(s scale, job string) (ours, bare *side) {
	return b.worker(s, job, "").on(b.settled(s)).profiledAsIs(), b.worker(s, job+"-bare", "").on(b.bare(s))
}

func (b *bench) ledgerRow(job, work string, ratio float64) []line {
	s := scale{b.entries, max(1, b.ledgers/5), b.transactions}
	ours, bare := b.library(s, job)
	per := s.ledgers * s.transactions
	return []line{
		{work: work, ours: ours.reading("alone"), against: "a bare indexed batch", baseline: bare.reading("alone"), ratio: ratio, per: per, same: true},
		{
			work: "The same with `Seal` and `Commit`", ours: ours.reading("committed"),
			against: "the same with a sync each ledger", baseline: bare.reading("committed"), ratio: ratio, per: per,
		},
	}
}

func (b *bench) readsRow() (lines []line) {
	ours, bare := b.library(b.scale, "reads")
	oursRaw, bareRaw := b.library(b.scale, "reads-raw")
	for _, kind := range []string{"hits", "misses"} {
		compare := func(method string, ours *side, against string, bare *side) line {
			return line{
				work: method + ", " + kind, ours: ours.reading(kind), against: against, baseline: bare.reading(kind),
				ratio: 1.2, per: b.ledgers * b.transactions, same: true,
			}
		}
		lines = append(lines, compare("`GetRaw`", oursRaw, "bare `Get`", bareRaw), compare("`Get`", ours, "bare `Get` and the same XDR work", bare))
	}
	return append(lines, line{
		work: "`Get`, hits, for the cost of its XDR", ours: ours.reading("hits"),
		against: "bare `Get`", baseline: bareRaw.reading("hits"), per: b.ledgers * b.transactions,
	})
}

func (b *bench) large() scale { return scale{10 * b.entries, b.ledgers, b.transactions} }

// tenfold compares a command on ten times the entries with itself.
func (b *bench) tenfold(work string, ratio float64, per int, command func(scale) *side) []line {
	return []line{{
		work: fmt.Sprintf("%s, %d entries", work, b.large().entries), ours: command(b.large()).process(),
		against: fmt.Sprint(b.entries, " entries"), baseline: command(b.scale).process(), ratio: ratio, peakMiB: b.memoryMiB, per: per,
	}}
}

func (b *bench) growFollowRow() []line {
	return b.tenfold("`follow`, a ledger", 1.5, b.ledgers, func(s scale) *side { return b.following(s).on(b.settled(s)) })
}

func (b *bench) growOpenRow() []line {
	reading := b.tenfold("Opening to read (`info`)", 0, 1, func(s scale) *side { return b.ledgerstore("settle", "", "info").on(b.settled(s)) })
	return append(reading, b.tenfold("Opening to write (`follow` of no ledgers)", 0, 1, func(s scale) *side {
		opening := b.following(s, "--until", fmt.Sprint(workload.Checkpoint)).on(b.settled(s))
		opening.profiled = nil
		return opening
	})...)
}

// smallLedgersRow uses a small state, in which growth on disk would stand out.
func (b *bench) smallLedgersRow() (lines []line) {
	s := scale{max(2000, b.entries/20), b.smallLedgers, 5}
	run := b.worker(s, "small-ledgers", b.traffic(s)).on(b.settled(s)).profiledAsIs()
	for _, figure := range []string{"median", "mean"} {
		lines = append(lines, line{
			work: fmt.Sprintf("Closing the last %d of %d small ledgers, %s", max(1, s.ledgers/20), s.ledgers, figure), ours: run.reading("last " + figure),
			against: "as many of the first", baseline: run.reading("first " + figure),
		})
	}
	return lines
}

func (b *bench) deepMergeRow() (lines []line) {
	s := b.large()
	run := b.worker(s, "deep-merge", b.traffic(s)).profiledAsIs()
	run.copies = map[string]string{"busy": b.imported(s), "quiet": b.settled(s), "archive": b.archive(s)}
	for _, figure := range []string{"median", "p99", "worst"} {
		lines = append(lines, line{
			work: "Closing beside a deep merge, " + figure, ours: run.reading("busy " + figure),
			against: "the same ledgers with none", baseline: run.reading("quiet " + figure),
		})
	}
	return lines
}
