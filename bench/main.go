// Bench runs ledgerstore and its baselines in turn on generated workloads, and prints the comparison as Markdown.
// docs/performance.md describes the method.
//
//	go run ./bench                       the main table
//	go run ./bench -scale 60 -runs 1     60 million entries against 2 million
//	go run ./bench -rows follow -runs 1 -baselines=false -profile profiles
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A scale is the size of one workload, and the memory that ledgerstore gets for it.
type scale struct {
	entries, ledgers, transactions int
	memoryMiB                      int64
}

// A bench is one run of the comparison.
type bench struct {
	scale
	largeEntries             int // in the scale rows
	seed                     uint64
	runs, smallLedgers       int
	baselines, prepare, keep bool
	data, profile            string
	buildEnv                 []string

	scratch string // this run's programs and working copies
	engine  string // names this build of ledgerstore
	err     error  // the first failure to make data, after which none is made
}

func main() {
	log.SetFlags(log.Ltime)
	b := new(bench)
	cgo := flag.Bool("cgo", false, "build both sides with cgo, as `go install` does where there is a C compiler")
	flag.IntVar(&b.entries, "entries", 2_000_000, "entries in the state")
	flag.IntVar(&b.ledgers, "ledgers", 500, "ledgers of traffic")
	flag.IntVar(&b.transactions, "transactions", 260, "transactions in a ledger")
	flag.IntVar(&b.smallLedgers, "small-ledgers", 20_000, "ledgers in the row small-ledgers")
	flag.Uint64Var(&b.seed, "seed", 1, "the workloads' seed")
	flag.IntVar(&b.runs, "runs", 5, "runs of each side")
	flag.Int64Var(&b.memoryMiB, "memory", 512, "the memory budget in `MiB`, except in the scale rows")
	flag.StringVar(&b.data, "data", filepath.Join(os.TempDir(), "benchdata"), "the `directory` that keeps generated data, on the disk to measure")
	flag.StringVar(&b.profile, "profile", "", "a `directory` for CPU profiles of ledgerstore, taken in extra runs")
	flag.BoolVar(&b.baselines, "baselines", true, "run the baselines too")
	flag.BoolVar(&b.prepare, "prepare", false, "generate and keep the rows' data, and measure nothing")
	flag.BoolVar(&b.keep, "keep", false, "keep the large state of -scale for another run")
	millions := flag.Float64("scale", 0, "run the scale rows, which compare this many `million` entries with -entries")
	chosen := flag.String("rows", "", "the `rows` to run, with commas between them: "+rowNames())
	flag.Parse()
	if flag.NArg() > 0 || b.entries < 2000 || min(b.ledgers, b.transactions, b.smallLedgers, b.runs) < 1 {
		log.Fatal("give only flags, with at least 2000 entries and at least 1 of everything else")
	}
	if b.buildEnv = []string{"CGO_ENABLED=0"}; *cgo {
		b.buildEnv = []string{"CGO_ENABLED=1"}
	}
	b.largeEntries = int(*millions * 1e6)
	names := mainRows
	if *chosen != "" {
		names = strings.Split(*chosen, ",")
	} else if b.largeEntries != 0 {
		names = scaleRows
	}
	if err := b.run(os.Stdout, names); err != nil {
		log.Fatal(err)
	}
}

func rowNames() string { return strings.Join(slices.Sorted(maps.Keys(rows)), ", ") }

func (b *bench) run(out io.Writer, names []string) (err error) {
	if i := slices.IndexFunc(names, func(name string) bool { return rows[name] == nil }); i >= 0 {
		return fmt.Errorf("there is no row %q; choose from %s", names[i], rowNames())
	}
	defer func() { _ = os.RemoveAll(b.scratch) }()
	if err := b.build(); err != nil {
		return err
	}
	if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(scaleRows, name) }) {
		if err := b.checkScale(); err != nil {
			return err
		}
		if !b.keep && !b.prepare {
			defer func() { err = errors.Join(err, os.RemoveAll(b.home(b.large()))) }()
		}
	}
	if b.prepare {
		for _, name := range names {
			rows[name](b)
		}
		return b.err
	}
	b.printHeading(out)
	var notes []string
	for _, name := range names {
		found, err := b.runRow(out, name)
		if err != nil {
			return fmt.Errorf("row %s: %w", name, err)
		}
		notes = append(notes, found...)
	}
	fmt.Fprintf(out, "\n%s", strings.Join(notes, ""))
	return nil
}

func (b *bench) runRow(out io.Writer, name string) (notes []string, err error) {
	lines := rows[name](b)
	if b.err != nil {
		return nil, b.err
	}
	if !b.baselines {
		for i, l := range lines {
			lines[i] = line{work: l.work, ours: l.ours, peakMiB: l.peakMiB}
		}
	}
	if notes, err = b.measure(name, lines); err != nil {
		return nil, err
	}
	for _, l := range lines {
		l.print(out)
	}
	return notes, nil
}
