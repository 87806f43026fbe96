// Bench runs ledgerstore and its baselines in turn on generated workloads, and prints the comparison as Markdown.
//
//	go run ./bench                       the main table
//	go run ./bench -growth               the growth table as well
//	go run ./bench -rows follow -runs 1 -profile profiles
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A scale is the size of one workload.
type scale struct{ entries, ledgers, transactions int }

// A bench is one run of the comparison.
type bench struct {
	scale
	seed               uint64
	runs, smallLedgers int
	memoryMiB          int64
	data, profile      string
	buildEnv           []string

	scratch string // this run's programs and working copies
	engine  string // names this build of ledgerstore
	err     error  // the first failure to make data, after which none is made
}

func main() {
	log.SetFlags(log.Ltime)
	b := &bench{buildEnv: []string{"CGO_ENABLED=0"}}
	flag.IntVar(&b.entries, "entries", 2_000_000, "entries in the state; growth compares ten times as many")
	flag.IntVar(&b.ledgers, "ledgers", 500, "ledgers of traffic")
	flag.IntVar(&b.transactions, "transactions", 300, "transactions in a ledger")
	flag.IntVar(&b.smallLedgers, "small-ledgers", 20_000, "ledgers in the row small-ledgers")
	flag.Uint64Var(&b.seed, "seed", 1, "the workloads' seed")
	flag.IntVar(&b.runs, "runs", 3, "runs of each side")
	flag.Int64Var(&b.memoryMiB, "memory", 512, "ledgerstore's memory budget in `MiB`")
	flag.StringVar(&b.data, "data", filepath.Join(os.TempDir(), "benchdata"), "the `directory` that keeps generated data, on the disk to measure")
	flag.StringVar(&b.profile, "profile", "", "a `directory` for CPU profiles of ledgerstore, taken in extra runs")
	chosen := flag.String("rows", strings.Join(mainRows, ","), "the rows to run; also "+strings.Join(growthRows, ","))
	growth := flag.Bool("growth", false, "add the growth rows")
	flag.Parse()
	if flag.NArg() > 0 || b.entries < 2000 || min(b.ledgers, b.transactions, b.smallLedgers, b.runs) < 1 {
		log.Fatal("give only flags, with at least 2000 entries and at least 1 of everything else")
	}
	names := strings.Split(*chosen, ",")
	if *growth {
		names = append(names, growthRows...)
	}
	if err := b.run(os.Stdout, names); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(out io.Writer, names []string) (err error) {
	if i := slices.IndexFunc(names, func(name string) bool { return rows[name] == nil }); i >= 0 {
		return fmt.Errorf("there is no row %q; choose from %s", names[i], strings.Join(slices.Concat(mainRows, growthRows), ","))
	}
	defer func() { _ = os.RemoveAll(b.scratch) }()
	if err := b.build(); err != nil {
		return err
	}
	b.printHeading(out)
	var notes []string
	for _, name := range names {
		lines := rows[name](b)
		if b.err != nil {
			return b.err
		}
		found, err := b.measure(name, lines)
		if err != nil {
			return fmt.Errorf("row %s: %w", name, err)
		}
		for _, l := range lines {
			l.print(out)
		}
		notes = append(notes, found...)
	}
	fmt.Fprintf(out, "\n%s", strings.Join(notes, ""))
	return nil
}
