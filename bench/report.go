package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

func (b *bench) printHeading(out io.Writer) {
	fmt.Fprintf(out, "Machine: %s, %d cores, %s of memory, %s/%s, %s %s; load at the start %s.\n",
		describe("/proc/cpuinfo", `model name\s*: (.*)`), runtime.NumCPU(), describe("/proc/meminfo", `MemTotal:\s*(.*)`),
		runtime.GOOS, runtime.GOARCH, runtime.Version(), strings.Join(b.buildEnv, " "), describe("/proc/loadavg", `(\S+)`))
	fmt.Fprintf(out, "Generated workload: seed %d, %d entries, %d ledgers of %d transactions. Memory budget: %d MiB, and %d in the scale rows.\n",
		b.seed, b.entries, b.ledgers, b.transactions, b.memoryMiB, scaleMemoryMiB)
	fmt.Fprintf(out, "Runs: %d. Times are medians ± half the range, CPU is user and system time, and memory is the highest peak.\n\n", b.runs)
	fmt.Fprintln(out, "| Work | Time | CPU | Memory | Baseline | Its time | Its CPU | Its memory | Ratio | Target |\n|---|--:|--:|--:|---|--:|--:|--:|--:|---|")
}

// describe finds a fact about the machine in one of Linux's files.
func describe(path, pattern string) string {
	text, _ := os.ReadFile(path)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

// A summary is a reading over all runs. Its median is zero if some run had no such cost.
type summary struct {
	median, spread, cpu float64 // in seconds
	peakMiB             int64
}

func (r reading) summarize() (s summary) {
	if r.side == nil {
		return s
	}
	var walls, cpus []float64
	for _, result := range r.results {
		spent, units := result.Costs[r.name], float64(max(r.units, 1))
		walls, cpus = append(walls, spent.Wall.Seconds()/units), append(cpus, spent.CPU.Seconds()/units)
		s.peakMiB = max(s.peakMiB, (result.Peak+1<<20-1)>>20)
	}
	if least := slices.Min(walls); least > 0 {
		s.median, s.spread, s.cpu = median(walls), (slices.Max(walls)-least)/2, median(cpus)
	}
	return s
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// String gives the cells of time, CPU time and memory.
func (s summary) String() string {
	if s.median == 0 {
		return " | | "
	}
	return fmt.Sprintf("%s ±%.0f%% | %s | %d MiB", duration(s.median), 100*s.spread/s.median, duration(s.cpu), s.peakMiB)
}

func duration(seconds float64) string {
	switch {
	case seconds == 0:
		return ""
	case seconds < 1e-3:
		return fmt.Sprintf("%.2f µs", seconds*1e6)
	case seconds < 1:
		return fmt.Sprintf("%.2f ms", seconds*1e3)
	}
	return fmt.Sprintf("%.2f s", seconds)
}

func (l line) print(out io.Writer) {
	ours, baseline := l.ours.summarize(), l.baseline.summarize()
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
