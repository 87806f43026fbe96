package store_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// sweepStride is the distance between the points that a sweep tries. A short run, such as the race detector's, tries fewer.
func sweepStride(sample int, deep bool) int {
	if testing.Short() {
		sample *= 3
	}
	switch {
	case vectors.All():
		return 1
	case deep:
		return 4 * sample
	default:
		return sample
	}
}

// A powerCut is what a cut left, with what had been acknowledged before it and the last ledger acknowledged after it.
type powerCut struct {
	drive  *vfs.MemFS
	acked  *acks
	latest uint32
	when   string
}

func cutPower(disk *faultfs.FS, acked *acks, percent int, seed uint64, op faultfs.Op) powerCut {
	cut := powerCut{acked: acked.copy(), when: fmt.Sprintf("a cut before %v that keeps %d%%", op, percent)}
	cut.drive = disk.Cut(percent, seed)
	cut.latest = acked.committed.Load()
	return cut
}

// survive resumes and finishes the job.
func (j diskJob) survive(cut powerCut) error {
	err := j.resume(cut.drive, cut.acked, cut.latest)
	if err == nil {
		err = j.finish(cut.drive, j.dir)
	}
	if err != nil {
		return fmt.Errorf("after %s: %w", cut.when, err)
	}
	return nil
}

// surviveTwice also survives a cut at a random change of the recovery.
func (j diskJob) surviveTwice(first powerCut, rng *rand.Rand) error {
	var mu sync.Mutex
	var disk *faultfs.FS
	var second powerCut
	changes := 0
	disk = faultfs.New(first.drive, func(op faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind != faultfs.Read {
			if changes++; rng.IntN(changes) == 0 {
				second = cutPower(disk, first.acked, 50*rng.IntN(2), rng.Uint64(), op)
				second.latest = max(second.latest, first.latest)
			}
		}
		return nil
	})
	err := j.resume(disk, first.acked, first.latest)
	if err == nil {
		err = j.finish(first.drive, j.dir)
	}
	if err == nil {
		err = j.survive(second)
	}
	if err != nil {
		return fmt.Errorf("after %s: %w", first.when, err)
	}
	return nil
}

// sweepCuts runs the job once. Before every stride-th change, and at the end, it holds the job and tries three cuts:
// one that loses all unsynced data, one that keeps some, and one during a recovery. It stops at the first loss.
func (j diskJob) sweepCuts(stride int, misbehave faultfs.Hook) (points int, loss error) {
	var mu sync.Mutex
	var disk *faultfs.FS
	acked, rng := j.start(), rand.New(rand.NewPCG(4, 1))
	try := func(op faultfs.Op) {
		points++
		cuts := []powerCut{cutPower(disk, acked, 0, 0, op), cutPower(disk, acked, 10+rng.IntN(91), rng.Uint64(), op)}
		twice := rng.IntN(2)
		if loss = j.surviveTwice(cuts[twice], rng); loss == nil {
			loss = j.survive(cuts[1-twice])
		}
	}
	disk = faultfs.New(copyDisk(j.drive), func(op faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind != faultfs.Read && loss == nil && rng.IntN(stride) == 0 {
			try(op)
		}
		return misbehave(op)
	})
	if err := j.run(disk, acked); err != nil {
		return points, fmt.Errorf("without a cut: %w", err)
	}
	if loss == nil {
		try(faultfs.Op{Kind: "nothing"})
	}
	return points, loss
}

func TestPowerCutLosesNothingAcknowledged(t *testing.T) {
	eachDiskJob(t, func(t *testing.T, job diskJob, deep bool) {
		points, loss := job.sweepCuts(sweepStride(16, deep), soundDisk)
		check(t, loss)
		t.Logf("survived %d cuts at %d points", 3*points, points)
	})
}

func TestPowerCutSweepCatchesALyingDisk(t *testing.T) {
	for name, dropsSync := range map[string]func(path string) bool{
		"bucket sync":    func(path string) bool { return strings.HasPrefix(path, bucketsDir+"/") },
		"directory sync": func(path string) bool { return path == bucketsDir },
		"log sync":       func(path string) bool { return strings.HasSuffix(path, ".log") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, loss := followJob(t).sweepCuts(8, func(op faultfs.Op) error {
				if op.Kind == faultfs.Sync && dropsSync(op.Path) {
					return faultfs.ErrLie
				}
				return nil
			})
			if loss == nil || !strings.Contains(loss.Error(), "reopening") {
				t.Fatalf("the sweep reported %v, want a loss", loss)
			}
			t.Log(loss)
		})
	}
}

// A process that dies before a sync leaves changes that the next one can see, but that a power cut would undo.
func TestPowerCutAfterAKillUndoesNothingThatTheNextProcessSaw(t *testing.T) {
	c := smallChain(t, 30)
	for name, content := range map[string]string{"SPARE": "", "UNFINISHED": "import\n"} {
		t.Run(name, func(t *testing.T) {
			disk, path := faultfs.New(c.diskAt(t, 30), soundDisk), storetest.Dir+"/"+name
			if content != "" {
				check(t, disk.Remove(sparePath))
				setContent(t, disk, path, []byte(content))
			}
			check(t, disk.Remove(path))
			check(t, c.follow(openStore(t, disk), 32, nil))
			if at, err := ledgerOf(openStore(t, disk.Cut(0, 0))); at != 32 {
				t.Fatalf("at ledger %d (%v), want 32", at, err)
			}
		})
	}
}

// Each bucket file and its directory must be synced before the commit that names it.
func TestPowerCutRightAfterACommitLeavesEveryBucketWhole(t *testing.T) {
	c := smallChain(t, 1)
	disk := faultfs.New(c.diskAt(t, 1), soundDisk)
	check(t, c.follow(openStore(t, disk), c.last, func(ledger uint32) {
		check(t, withStore(disk.Cut(0, 0), storetest.Dir, func(s *store.Store) error {
			stats, err := s.Verify(t.Context())
			if stats.Ledger != ledger {
				t.Errorf("at ledger %d, want %d", stats.Ledger, ledger)
			}
			return err
		}))
	}))
}
