//go:build linux

package main

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

const mebibyte = 1 << 20

// A resource is something that must level off. Its level may rise by the share plus the slack, which cover its noise.
type resource struct {
	name, series string
	unit         float64
	share, slack float64
}

// fileCount is no metric: the soak counts the store's files itself.
const fileCount = "files"

// filesOfLeases is about what the ledgers that a server keeps for paged queries add. They take half a minute to build up
// after a jump or a repair, which in a short soak looks like growth.
const filesOfLeases = 100

var resources = []resource{
	{"memory MiB", "process_resident_memory_bytes", mebibyte, 0.1, 8},
	{"descriptors", "process_open_fds", 1, 0, 8},
	{"goroutines", "go_goroutines", 1, 0, 8},
	{"Pebble MiB", `ledgerstore_disk_bytes{part="pebble"}`, mebibyte, 0.2, 4},
	// The protocol makes the buckets grow in a step whenever a deeper level fills. A leak shows in their number.
	{"buckets MiB", `ledgerstore_disk_bytes{part="buckets"}`, mebibyte, 1, 4},
	{"files", fileCount, 1, 0, 24},
}

func (r resource) levelsOff(before, after float64) bool { return after <= before*(1+r.share)+r.slack }

// A usage is the amount of each resource at one moment.
type usage struct {
	at      time.Duration
	amounts []float64
}

func (s *soak) sample(held *soaked, l *life) error {
	values, err := l.metrics()
	if err != nil {
		return err
	}
	_ = filepath.WalkDir(held.dir, func(string, fs.DirEntry, error) error { // files come and go meanwhile
		values[fileCount]++
		return nil
	})
	now := usage{time.Since(s.began), make([]float64, len(resources))}
	for i, r := range resources {
		if values[r.series] == 0 {
			return fmt.Errorf("there is no figure for %s", r.series)
		}
		now.amounts[i] = values[r.series] / r.unit
	}
	held.samples = append(held.samples, now)
	return nil
}

// level returns a resource's lower quartile over a span of time, or NaN if there is no sample in it.
// A leak raises that, and a command that happens to be running does not.
func level(samples []usage, resource int, from, to time.Duration) float64 {
	var amounts []float64
	for _, sample := range samples {
		if from <= sample.at && sample.at < to {
			amounts = append(amounts, sample.amounts[resource])
		}
	}
	if len(amounts) == 0 {
		return math.NaN()
	}
	slices.Sort(amounts)
	return amounts[len(amounts)/4]
}

// stillRising compares the last sixth of a soak with the fourth, which is the first after the last restart has settled.
func stillRising(samples []usage, length time.Duration) (faults []string) {
	for i, r := range resources {
		if r.series == fileCount && length < 10*time.Minute {
			r.slack += filesOfLeases
		}
		before, after := level(samples, i, length*3/6, length*4/6), level(samples, i, length*5/6, length)
		if !r.levelsOff(before, after) {
			faults = append(faults, fmt.Sprintf("%s went from %.1f to %.1f", r.name, before, after))
		}
	}
	return faults
}

func TestALeakDoesNotLevelOff(t *testing.T) {
	const length = 30 * time.Minute
	rising := func(leakPerSecond float64) []string {
		var samples []usage
		for second := range int(length.Seconds()) {
			amount := float64(min(second, 60)+second%7) + leakPerSecond*float64(second)
			samples = append(samples, usage{time.Duration(second) * time.Second, slices.Repeat([]float64{amount}, len(resources))})
		}
		return stillRising(samples, length)
	}
	if faults := rising(0); len(faults) > 0 {
		t.Errorf("without a leak: %q", faults)
	}
	if faults := rising(0.1); len(faults) != len(resources)-1 { // all but the size of the buckets
		t.Errorf("with a leak, only %q", faults)
	}
	if faults := stillRising(nil, length); len(faults) != len(resources) {
		t.Errorf("without samples, only %q", faults)
	}
}

// closeTimes are a part of the primary's histogram of close times, whose bounds double from a millisecond.
type closeTimes struct {
	count, seconds float64
	within         [15]float64
}

// measure adds the ledgers that the primary closes during work, unless it is killed meanwhile.
func (s *soak) measure(into *closeTimes, work func(*life)) {
	const histogram = "ledgerstore_ledger_close_seconds"
	l := s.primary.current.Load()
	before, _ := l.metrics()
	work(l)
	after, _ := l.metrics()
	if len(before) == 0 || len(after) == 0 || l.killed.Load() {
		return
	}
	added := func(suffix string) float64 { return after[histogram+suffix] - before[histogram+suffix] }
	into.count += added("_count")
	into.seconds += added("_sum")
	for i := range into.within {
		into.within[i] += added(fmt.Sprintf(`_bucket{le="%g"}`, float64(int(1)<<i)/1000))
	}
}

// bound returns the histogram's first bound that the share of the closes is within.
func (c *closeTimes) bound(share float64) string {
	i := slices.IndexFunc(c.within[:], func(n float64) bool { return n >= share*c.count })
	if i < 0 {
		return "over 16 s"
	}
	return fmt.Sprint("≤ ", time.Millisecond<<i)
}

func (s *soak) report() {
	published, _ := filepath.Glob(filepath.Join(s.target, "history", "*", "*", "*", "*.json"))
	fmt.Printf("\n%v: %d ledgers of %d transactions on %d keys, %d kills, %d outages, %d queries, %d of %d checkpoints published\n",
		s.length, len(s.chain.Metas), soakTxs, soakKeys, s.kills.Load(), s.outages.Load(), s.queries.Load(), len(published), len(s.chain.Metas)/64+1)
	fmt.Printf("%d compacts, %d verifies and %d backups\n\n", s.chores["compact"], s.chores["verify"], s.chores["backup"])

	const spans = 6
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(out, "lower quartile, up to")
	for span := range time.Duration(spans) {
		fmt.Fprintf(out, "\t%v", (s.length * (span + 1) / spans).Round(time.Second))
	}
	for _, held := range []*soaked{&s.primary, &s.replica} {
		for i, r := range resources {
			fmt.Fprintf(out, "\n%s %s", held.name, r.name)
			for span := range time.Duration(spans) {
				figure := fmt.Sprintf("\t%.1f", level(held.samples, i, s.length*span/spans, s.length*(span+1)/spans))
				fmt.Fprint(out, strings.Replace(figure, "NaN", "-", 1))
			}
		}
		for _, fault := range stillRising(held.samples, s.length) {
			s.t.Errorf("the %s does not level off: %s", held.name, fault)
		}
	}
	fmt.Fprint(out, "\n\nclose time of a ledger\tcommits\tmean\tmedian\t99%\tworst\n")
	row := func(name string, c *closeTimes) {
		fmt.Fprintf(out, "%s\t%.0f\t%.1fms\t%s\t%s\t%s\n", name, c.count, 1000*c.seconds/c.count, c.bound(0.5), c.bound(0.99), c.bound(1))
	}
	row("under queries alone", &s.resting)
	row("with compact running", &s.compacting)
	_ = out.Flush()
}
