package main

import (
	"fmt"
	"os"
	"path/filepath"
)

var mainRows = []string{"follow", "follow-durable", "transactions", "merge", "verify", "export", "import", "extend", "reads"}

// rows make the data that they need, and return their lines of the table.
var rows = map[string]func(*bench) []line{
	"follow":         (*bench).followRow,
	"follow-durable": (*bench).followDurableRow,
	"follow-command": (*bench).followCommandRow,
	"follow-confirmed": func(b *bench) []line {
		return []line{b.followingWith("`follow`, confirming each ledger", "follow", 1.1, "without validators", nil, []string{"-unconfirmed"})}
	},
	"transactions": func(b *bench) []line {
		return b.ledgerRow("transactions", "A transaction of 4 reads and 3 writes", 1.25)
	},
	"transactions-prefetch": func(b *bench) []line {
		return b.ledgerRow("transactions", "The same, with the keys prefetched on both sides", 0, "-prefetch")
	},
	"transactions-changes": func(b *bench) []line {
		return b.ledgerRow("transactions", "The same, with its changes decoded", 0, "-changes")
	},
	"extend":        func(b *bench) []line { return b.ledgerRow("extend", "`ExtendFootprintTTL` on 10 keys", 2) },
	"merge":         (*bench).mergeRow,
	"merge-sdk":     (*bench).mergeSDKRow,
	"verify":        (*bench).verifyRow,
	"export":        (*bench).exportRow,
	"import":        (*bench).importRow,
	"jump":          (*bench).jumpRow,
	"reads":         (*bench).readsRow,
	"small-ledgers": (*bench).smallLedgersRow,

	"history-follow":  (*bench).historyFollowRow,
	"history-durable": (*bench).historyDurableRow,
	"history-reads":   (*bench).historyReadsRow,
	"history-disk":    (*bench).historyDiskRow,

	"scale-import": (*bench).scaleImportRow,
	"scale-verify": (*bench).scaleVerifyRow,
	"scale-open":   (*bench).scaleOpenRow,
	"scale-follow": (*bench).scaleFollowRow,
	"scale-reads":  (*bench).scaleReadsRow,
	"scale-closes": (*bench).scaleClosesRow,

	"scale-everything": (*bench).scaleEverythingRow,
}

func (b *bench) importing(s scale) *side {
	return b.ledgerstore(s, "import", b.archive(s), "import", "--archive", b.archive(s))
}

func (b *bench) verifying(s scale) *side {
	return b.ledgerstore(s, "verify", "", "verify").on(b.settled(s))
}

// following is one of the worker's jobs that call Store.Follow.
func (b *bench) following(s scale, job, store string) *side {
	return b.worker(s, job, b.traffic(s)).on(store).profiledAsIs()
}

func (b *bench) followCommand(s scale, args ...string) *side {
	return b.ledgerstore(s, "follow", b.traffic(s), append([]string{"follow", "--from", filepath.Join(b.traffic(s), "ledgers.xdr")}, args...)...)
}

// againstBare compares a run over the traffic with bare Pebble's, which must end with the same entries.
func (b *bench) againstBare(work string, ours reading, ratio float64) line {
	ours.witnessedBy(b.worker(b.scale, "digest-store", ""))
	return line{
		work: work, ours: ours.per(b.ledgers), against: "SDK decoding and a synced batch a ledger", baseline: b.followingBare("follow-bare"),
		ratio: ratio, peakMiB: b.memoryMiB, same: sameWork,
	}
}

func (b *bench) followingBare(job string) reading {
	s := b.scale
	return b.worker(s, job, b.traffic(s)).on(b.bare(s)).witnessedBy(b.worker(s, "digest-bare", "")).job().per(s.ledgers)
}

// followRow has ledgerstore as its first side, so its groups are known before a baseline needs them.
func (b *bench) followRow() []line {
	waiting := b.againstBare("`follow`, a ledger, with ledgers waiting, straight after `import`", b.following(b.scale, "follow", b.imported(b.scale)).job(), 0.85)
	return []line{waiting, {
		work: "The same", ours: waiting.ours, against: "the same, syncing in our groups", baseline: b.followingBare("follow-bare-grouped"), same: sameWork,
	}}
}

// followingWith compares a job that follows under two sets of flags. It starts from settled merges, which would
// otherwise add the same time to both sides.
func (b *bench) followingWith(work, job string, ratio float64, against string, ours, theirs []string) line {
	following := func(flags []string) reading {
		run := b.following(b.scale, job, b.settled(b.scale)).witnessedBy(b.worker(b.scale, "digest-store", ""))
		run.command = append(run.command, flags...)
		return run.job().per(b.ledgers)
	}
	return line{work: work, ours: following(ours), against: "the same " + against, baseline: following(theirs), ratio: ratio, same: sameWork}
}

func (b *bench) followDurableRow() []line {
	return []line{b.againstBare("`follow`, each ledger durable before the next, merges settled", b.following(b.scale, "follow-durable", b.settled(b.scale)).job(), 1.1)}
}

func (b *bench) followCommandRow() []line {
	return []line{b.againstBare("The `follow` command, a ledger, straight after `import`", b.followCommand(b.scale, "--validators", filepath.Join(b.traffic(b.scale), "validators.cfg")).on(b.imported(b.scale)).process(), 0.85)}
}

// library returns both sides of a job that calls the library.
func (b *bench) library(s scale, job string) (ours, bare *side) {
	return b.worker(s, job, "").on(b.settled(s)).profiledAsIs(), b.worker(s, job+"-bare", "").on(b.bare(s))
}

func (b *bench) ledgerRow(job, work string, ratio float64, flags ...string) []line {
	s := b.scale
	s.ledgers = max(1, s.ledgers/5)
	ours, bare := b.library(s, job)
	ours.command, bare.command = append(ours.command, flags...), append(bare.command, flags...)
	transactions := s.ledgers * s.transactions
	return []line{{
		work: work + ", with `Seal` and `Commit`", ours: ours.reading("ledgers").per(transactions),
		against: "a bare indexed batch each, a sync a ledger", baseline: bare.reading("ledgers").per(transactions), ratio: ratio, same: sameWork,
	}}
}

// merging compares the command's merge with the worker's job.
func (b *bench) merging(job, against string) line {
	dir, readBack := b.buckets(b.scale), b.worker(b.scale, "hash-merged", "")
	older, newer := filepath.Join(dir, "old.xdr"), filepath.Join(dir, "new.xdr")
	ours := b.ledgerstore(b.scale, "merge", dir, "bucket", "merge", older, newer, "--out", filepath.Join(b.work(), "merged.xdr")).besideStore()
	return line{
		work: fmt.Sprintf("`bucket merge`, %d MB", (fileSize(older)+fileSize(newer))/1e6), ours: ours.witnessedBy(readBack).process(),
		against: against, baseline: b.worker(b.scale, job, dir).witnessedBy(readBack).job(),
	}
}

func fileSize(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

func (b *bench) mergeRow() []line {
	l := b.merging("merge-limit", "read, hash, write and sync")
	l.ratio, l.same = 1.1, sameWork
	return []line{l}
}

func (b *bench) mergeSDKRow() []line {
	l := b.merging("merge-sdk", "a merge with the SDK's types")
	l.same = sameHash
	return []line{l}
}

// verifyRow compares the entries that verify counts with those that the SDK finds in the imported archive.
func (b *bench) verifyRow() []line {
	s := b.scale
	return []line{{
		work: "`verify`", ours: b.verifying(s).process(),
		against: "`import` of the same state", baseline: b.importing(s).witnessedBy(b.worker(s, "import-sdk", b.archive(s))).process(),
		ratio: 0.7, peakMiB: b.memoryMiB, same: sameEntries,
	}}
}

func (b *bench) exportRow() []line {
	s := b.scale
	exporting := func(format string) *side {
		command := b.ledgerstore(s, "export", filepath.Join(b.work(), "store"), "export", "--format", format, "--out", filepath.Join(b.work(), "exported")).besideStore()
		command.copies = map[string]string{"store": b.settled(s)}
		return command.witnessedBy(b.worker(s, "count-"+format, ""))
	}
	plain := exporting("xdr")
	plain.profiled = nil
	return []line{{
		work: "`export --format jsonl`", ours: exporting("jsonl").process(), against: "`export --format xdr`", baseline: plain.process(), ratio: 5, same: sameWork,
	}}
}

func (b *bench) importRow() []line {
	s := b.scale
	return []line{
		{
			work: "`import`", ours: b.importing(s).witnessedBy(b.worker(s, "verify", "")).process(),
			against: "the SDK only reading", baseline: b.worker(s, "import-sdk", b.archive(s)).job(), ratio: 0.5, peakMiB: b.memoryMiB, same: sameWork,
		},
		{work: "The merges that an import leaves to run", ours: b.worker(s, "settle", "").on(b.imported(s)).profiledAsIs().job()},
	}
}

func (b *bench) jumpRow() []line {
	s := scale{b.entries, 5 * b.smallLedgers, 5, b.memoryMiB}
	later := b.cached(s, fmt.Sprint("archive-after-", s.ledgers), func() *side { return b.worker(s, "make-later-archive", b.archive(s)) })
	digest := b.worker(s, "digest-store", "")
	return []line{{
		work: fmt.Sprintf("A jump over %d small ledgers", s.ledgers), ours: b.worker(s, "jump", later).on(b.settled(s)).profiledAsIs().witnessedBy(digest).job(),
		against: "an import of the same checkpoint", baseline: b.worker(s, "import-later", later).witnessedBy(digest).job(), ratio: 1, peakMiB: b.memoryMiB, same: sameWork,
	}}
}

func (b *bench) readsRow() (lines []line) {
	ours, bare := b.library(b.scale, "reads")
	oursRaw, bareRaw := b.library(b.scale, "reads-raw")
	reads := b.ledgers * b.transactions
	for _, kind := range []string{"hits", "misses"} {
		compare := func(method string, ours *side, against string, bare *side) line {
			return line{
				work: method + ", " + kind, ours: ours.reading(kind).per(reads), against: against, baseline: bare.reading(kind).per(reads), ratio: 1.2, same: sameWork,
			}
		}
		lines = append(lines, compare("`GetRaw`", oursRaw, "a seek in bare Pebble", bareRaw), compare("`Get`", ours, "a seek and the same XDR work", bare))
	}
	return lines
}

// smallLedgersRow uses a small state, in which growth on disk would stand out.
func (b *bench) smallLedgersRow() (lines []line) {
	s := scale{max(2000, b.entries/20), b.smallLedgers, 5, b.memoryMiB}
	run := b.following(s, "small-ledgers", b.settled(s))
	for _, figure := range []string{"median", "mean"} {
		lines = append(lines, line{
			work: fmt.Sprintf("Closing the last %d of %d small ledgers, %s", max(1, s.ledgers/20), s.ledgers, figure), ours: run.reading("last " + figure),
			against: "as many of the first", baseline: run.reading("first " + figure),
		})
	}
	return lines
}
