package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/ledgerstore/ledgerstore/bench/cost"
)

// A side is one process to measure. It starts with an empty working directory, apart from its copies.
type side struct {
	command []string
	copies  map[string]string // from a name in the working directory to what is copied there
	// witness runs once after it, off the clock, to say what work it did.
	witness *side
	// profiled is the worker's job that does the same, if the side is ledgerstore's.
	profiled *side
	// keepAs, if set, is where the working directory goes afterwards, for later rows to use.
	keepAs  string
	results []result
}

// A result joins the JSON that a process and its timer print.
type result struct {
	Costs map[string]cost.Cost
	Peak  int64
	Work  string
	Hash  string
	Note  string
	// The verify command prints these.
	LiveEntries, ArchivedEntries int64
}

// A reading is one of a side's costs.
type reading struct {
	*side
	name string
	// units divides the cost, to give that of one ledger, transaction, entry or read.
	units int
}

func (r reading) per(units int) reading { r.units = units; return r }

// A line compares two readings. One without a baseline only reports.
type line struct {
	work     string
	ours     reading
	against  string
	baseline reading
	// ratio and peakMiB are the targets, if not zero.
	ratio   float64
	peakMiB int64
	// same, if set, gives what must be equal on both sides.
	same func(result) string
}

func sameWork(r result) string { return r.Work }
func sameHash(r result) string { return r.Hash }

func sameEntries(r result) string {
	if r.LiveEntries == 0 {
		return r.Work
	}
	return fmt.Sprintf("%d live and %d archived entries", r.LiveEntries, r.ArchivedEntries)
}

// agreement returns what both sides did, or an error if they differ.
func (l line) agreement() (string, error) {
	ours, theirs := l.same(l.ours.results[0]), l.same(l.baseline.results[0])
	if ours == "" || ours != theirs {
		return "", fmt.Errorf("%s: ledgerstore's work, %q, is not the baseline's, %q", l.work, ours, theirs)
	}
	return ours, nil
}

func (b *bench) work() string { return filepath.Join(b.scratch, "work") }

func (b *bench) worker(s scale, job, in string) *side {
	return &side{command: []string{
		"worker", "-job", job, "-in", in, "-out", b.work(), fmt.Sprint("-seed=", b.seed), fmt.Sprint("-memory=", s.memoryMiB<<20),
		"-groups", filepath.Join(b.scratch, "groups"),
		fmt.Sprint("-entries=", s.entries), fmt.Sprint("-ledgers=", s.ledgers), fmt.Sprint("-transactions=", s.transactions),
	}}
}

// ledgerstore is the real command. The worker's job makes the same library calls.
func (b *bench) ledgerstore(s scale, job, in string, args ...string) *side {
	command := append([]string{"ledgerstore", "--json", "--dir", b.work(), fmt.Sprintf("--memory=%dMiB", s.memoryMiB)}, args...)
	return &side{command: command, profiled: b.worker(s, job, in)}
}

func (s *side) on(dir string) *side         { s.copies = map[string]string{".": dir}; return s }
func (s *side) witnessedBy(w *side) *side   { s.witness = w; return s }
func (s *side) profiledAsIs() *side         { s.profiled = s; return s }
func (s *side) reading(name string) reading { return reading{side: s, name: name} }

// besideStore moves a command's store into a subdirectory, since no output may land inside it.
func (s *side) besideStore() *side {
	s.command[slices.Index(s.command, "--dir")+1] += "/store"
	return s
}

// process is the time from a command's start to its exit.
func (s *side) process() reading { return s.reading("process") }

// job leaves out the worker's start, which is slow because of libraries that most baselines do not use.
func (s *side) job() reading { return s.reading("job") }

// execute runs a side in a fresh working directory.
func (b *bench) execute(s *side) (result, error) {
	err := errors.Join(os.RemoveAll(b.work()), os.Mkdir(b.work(), 0o755))
	for name, from := range s.copies {
		err = errors.Join(err, clone(from, filepath.Join(b.work(), name)))
	}
	// The run before must not leave its writes and deletions for this one's first sync.
	if err = errors.Join(err, exec.Command("sync").Run()); err != nil {
		return result{}, err
	}
	return b.spawn(s.command)
}

func (b *bench) spawn(command []string) (r result, err error) {
	var stderr bytes.Buffer
	cmd := exec.Command(filepath.Join(b.scratch, "timed"), slices.Concat([]string{filepath.Join(b.scratch, command[0])}, command[1:])...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	for printed := json.NewDecoder(bytes.NewReader(output)); err == nil && printed.More(); {
		err = printed.Decode(&r)
	}
	if err != nil {
		err = fmt.Errorf("%v: %w\n%s", command, err, &stderr)
	}
	return r, err
}

// measure runs the lines' sides in turn, in the opposite order every other run, and returns their notes.
func (b *bench) measure(name string, lines []line) (notes []string, err error) {
	var sides []*side
	for _, l := range lines {
		for _, s := range []*side{l.ours.side, l.baseline.side} {
			if s != nil && !slices.Contains(sides, s) {
				sides = append(sides, s)
			}
		}
	}
	order := slices.Clone(sides)
	for run := range b.runs {
		log.Printf("%s: run %d of %d", name, run+1, b.runs)
		for _, s := range order {
			if err := b.sample(s); err != nil {
				return nil, err
			}
		}
		slices.Reverse(order)
	}
	for _, l := range lines {
		if l.same == nil {
			continue
		}
		work, err := l.agreement()
		if err != nil {
			return nil, err
		}
		notes = append(notes, fmt.Sprintf("- %s, on both sides: %s\n", name, work))
	}
	for i, s := range sides {
		if note := s.results[0].Note; note != "" {
			notes = append(notes, fmt.Sprintf("- %s: %s\n", name, note))
		}
		if b.profile != "" && s.profiled != nil {
			err = errors.Join(err, b.takeProfile(s, fmt.Sprintf("%s-%d.prof", name, i+1)))
		}
	}
	return slices.Compact(notes), err
}

func (b *bench) sample(s *side) error {
	r, err := b.execute(s)
	if err == nil && s.witness != nil && len(s.results) == 0 {
		var seen result
		seen, err = b.spawn(s.witness.command)
		if r.Work = seen.Work; seen.Hash != "" && seen.Hash != r.Hash {
			err = fmt.Errorf("%v reported the hash %q, but its output has %q", s.command, r.Hash, seen.Hash)
		}
	}
	if err == nil && s.keepAs != "" {
		err = b.keepWork(s.keepAs)
	}
	s.results = append(s.results, r)
	return err
}

func (b *bench) takeProfile(s *side, name string) error {
	path := filepath.Join(b.profile, name)
	err := os.MkdirAll(b.profile, 0o755)
	if err == nil {
		log.Printf("profiling into %s", path)
		_, err = b.execute(&side{command: slices.Concat(s.profiled.command, []string{"-cpuprofile", path}), copies: s.copies})
	}
	return err
}
