package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

func (b *bench) printHeading(out io.Writer) {
	fmt.Fprintf(out, "Machine: %s, %d cores, %s of memory, %s/%s, %s %s; load at the start %s.\n",
		describe("/proc/cpuinfo", `model name\s*: (.*)`), runtime.NumCPU(), describe("/proc/meminfo", `MemTotal:\s*(.*)`),
		runtime.GOOS, runtime.GOARCH, runtime.Version(), strings.Join(b.buildEnv, " "), describe("/proc/loadavg", `(\S+)`))
	fmt.Fprintf(out, "Generated workload: seed %d, %d entries, %d ledgers of %d transactions. Memory budget: %d MiB.\n",
		b.seed, b.entries, b.ledgers, b.transactions, b.memoryMiB)
	fmt.Fprintf(out, "Runs: %d. Times are medians ± half the range; memory is the highest peak.\n\n", b.runs)
	fmt.Fprintln(out, "| Work | ledgerstore | Peak memory | Baseline | Its time | Its memory | Ratio | Target |\n|---|--:|--:|---|--:|--:|--:|---|")
}

// describe finds a fact about the machine in one of Linux's files.
func describe(path, pattern string) string {
	text, _ := os.ReadFile(path)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

// A summary is a reading over all runs. Its median is zero if some run had no such time.
type summary struct {
	median, spread float64 // in seconds
	peakMiB        int64
}

func (r reading) summarize(per int) (s summary) {
	if r.side == nil {
		return s
	}
	var times []float64
	for _, result := range r.results {
		times = append(times, result.Times[r.time].Seconds()/float64(max(per, 1)))
		s.peakMiB = max(s.peakMiB, (result.Peak+1<<20-1)>>20)
	}
	slices.Sort(times)
	if n := len(times); times[0] > 0 {
		s.median, s.spread = (times[(n-1)/2]+times[n/2])/2, (times[n-1]-times[0])/2
	}
	return s
}

// String gives the cells of time and memory.
func (s summary) String() string {
	if s.median == 0 {
		return " | "
	}
	unit, name := time.Second, "s"
	if s.median < 1e-3 {
		unit, name = time.Microsecond, "µs"
	} else if s.median < 1 {
		unit, name = time.Millisecond, "ms"
	}
	return fmt.Sprintf("%.2f %s ±%.0f%% | %d MiB", s.median/unit.Seconds(), name, 100*s.spread/s.median, s.peakMiB)
}

func (l line) print(out io.Writer) {
	ours, baseline := l.ours.summarize(l.per), l.baseline.summarize(l.per)
	verdict := map[bool]string{true: "met", false: "**missed**"}
	var ratio string
	var targets []string
	if ours.median > 0 && baseline.median > 0 {
		ratio = fmt.Sprintf("%.2f", ours.median/baseline.median)
	}
	if l.ratio > 0 {
		targets = append(targets, fmt.Sprintf("%g %s", l.ratio, verdict[ratio != "" && ours.median <= l.ratio*baseline.median]))
	}
	if l.peakMiB > 0 {
		targets = append(targets, fmt.Sprintf("%d MiB %s", l.peakMiB, verdict[ours.peakMiB <= l.peakMiB]))
	}
	fmt.Fprintf(out, "| %s | %v | %s | %v | %s | %s |\n", l.work, ours, l.against, baseline, ratio, strings.Join(targets, "; "))
}
