package main

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/bench/cost"
)

func tiny(t *testing.T) *bench {
	return &bench{
		scale:        scale{entries: 2000, ledgers: 4, transactions: 20, memoryMiB: 64},
		largeEntries: 20_000, seed: 1, runs: 1, smallLedgers: 20, baselines: true, data: t.TempDir(),
	}
}

// run fails unless the two sides of each comparison did the same work.
func TestEveryRowAtTinyScale(t *testing.T) {
	b := tiny(t)
	var out strings.Builder
	if err := b.run(&out, slices.Sorted(maps.Keys(rows))); err != nil {
		t.Fatal(err)
	}
	want := []string{`[1-9]\d* keys evicted`, `4 ledgers became durable in [1-4] groups`, `disk use, buckets`, `level 10 was merging`}
	for _, name := range mainRows {
		want = append(want, "- "+name+`, on both sides: \D*[1-9]`)
	}
	for _, pattern := range want {
		if !regexp.MustCompile(pattern).MatchString(out.String()) {
			t.Errorf("the report lacks %q:\n%s", pattern, &out)
		}
	}
	if _, err := os.Stat(b.home(b.large())); err == nil {
		t.Error("the large state was not deleted")
	}
}

func TestUnequalWorkFails(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and shorter tests start the same goroutines")
	}
	b := tiny(t)
	if err := b.build(); err != nil {
		t.Fatal(err)
	}
	for name, spoil := range map[string]func(baseline *side){
		// The limit writes as many bytes as this file has.
		"merge":          func(*side) { _ = os.Truncate(filepath.Join(b.buckets(b.scale), "merged.xdr"), 1000) },
		"transactions":   func(baseline *side) { baseline.command = append(baseline.command, "-transactions=19") },
		"reads":          func(baseline *side) { baseline.command = append(baseline.command, "-ledgers=3") },
		"export":         func(baseline *side) { baseline.command = append(baseline.command, "--type", "account") },
		"follow-durable": func(baseline *side) { baseline.copies = nil },
	} {
		lines := rows[name](b)[:1]
		spoil(lines[0].baseline.side)
		if _, err := b.measure(name, lines); err == nil || !strings.Contains(err.Error(), "is not the baseline's") {
			t.Errorf("%s with a spoiled baseline: got %v (making data: %v)", name, err, b.err)
		}
	}
}

func TestScaleThatDoesNotFitIsRefused(t *testing.T) {
	b := tiny(t)
	b.largeEntries = 1 << 50
	if err := b.checkScale(); err == nil || !strings.Contains(err.Error(), "would fit") {
		t.Errorf("got %v", err)
	}
}

func TestSummary(t *testing.T) {
	s := &side{}
	for _, took := range []time.Duration{30, 10, 20} {
		spent := cost.Cost{Wall: took * time.Second, CPU: 2 * took * time.Second}
		s.results = append(s.results, result{Costs: map[string]cost.Cost{"process": spent}, Peak: int64(took) << 20})
	}
	if got, want := s.process().per(1000).summarize().String(), "20.00 ms ±50% | 40.00 ms | 30 MiB"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
