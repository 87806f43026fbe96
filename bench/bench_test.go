package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// run fails unless the two sides of each comparison did the same work.
func TestEveryRowAtTinyScale(t *testing.T) {
	b := &bench{scale: scale{entries: 2000, ledgers: 4, transactions: 20}, seed: 1, runs: 1, smallLedgers: 20, memoryMiB: 64, data: t.TempDir()}
	var out strings.Builder
	if err := b.run(&out, slices.Concat(mainRows, growthRows)); err != nil {
		t.Fatal(err)
	}
	want := []string{`[1-9]\d* keys evicted`, `disk use, buckets`, `level 10 was merging`}
	for _, name := range mainRows {
		want = append(want, "- "+name+`, on both sides: \D*[1-9]`)
	}
	for _, pattern := range want {
		if !regexp.MustCompile(pattern).MatchString(out.String()) {
			t.Errorf("the report lacks %q:\n%s", pattern, &out)
		}
	}
}

func TestSummary(t *testing.T) {
	s := &side{}
	for _, took := range []time.Duration{30, 10, 20} {
		s.results = append(s.results, result{Times: map[string]time.Duration{"process": took * time.Second}, Peak: int64(took) << 20})
	}
	if got, want := s.process().summarize(1000).String(), "20.00 ms ±50% | 30 MiB"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
