package store_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A diskFault fails one of the operations that it hits, and if it lasts, all later ones too.
type diskFault struct {
	hits  func(faultfs.Kind) bool
	errno syscall.Errno
	lasts bool
	// judge says what is wrong with the job's outcome.
	judge func(outcome error) error
}

// isChange leaves out links: Pebble copies a file that it cannot link.
func isChange(kind faultfs.Kind) bool { return kind != faultfs.Read && kind != faultfs.Link }
func isRead(kind faultfs.Kind) bool   { return kind == faultfs.Read }

func needsSpace(kind faultfs.Kind) bool { return kind == faultfs.Create || kind == faultfs.Write }

func judgeWrite(outcome error) error {
	if !errors.Is(outcome, store.ErrFailed) || errors.Is(outcome, store.ErrCorrupt) {
		return fmt.Errorf("want ErrFailed alone, got: %w", outcome)
	}
	return nil
}

// judgeRead allows success, since some reads are retried or only advisory.
func judgeRead(outcome error) error {
	if outcome != nil && (errors.Is(outcome, store.ErrCorrupt) || !errors.Is(outcome, syscall.EIO)) {
		return fmt.Errorf("want the disk's error and no claim of damage, got: %w", outcome)
	}
	return nil
}

// failAt runs the job with its nth such operation failing, then recovers on the same disk, with a power cut on the way.
func (j diskJob) failAt(f diskFault, n int, rng *rand.Rand) (reached bool, err error) {
	var mu sync.Mutex
	var failed faultfs.Op
	seen, acked, mem := 0, j.start(), copyDisk(j.drive)
	disk := faultfs.New(mem, func(op faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if !f.hits(op.Kind) {
			return nil
		}
		if seen++; seen == n+1 {
			failed = op
		} else if seen <= n || !f.lasts {
			return nil
		}
		return f.errno
	})
	outcome := unlessHung(func() error { return j.run(disk, acked) })
	if seen <= n {
		return false, outcome
	}
	when := fmt.Sprintf("failing %v, number %d", failed, n)
	if err := f.judge(outcome); err != nil && (outcome != nil || !j.discards) {
		return true, fmt.Errorf("%s: %w", when, err)
	}
	if open := disk.Handles(); len(open) > 0 {
		return true, fmt.Errorf("%s: %q stay open", when, open)
	}
	recovery := powerCut{drive: mem, acked: acked, latest: acked.committed.Load(), when: when}
	if f.lasts || f.hits(faultfs.Read) {
		return true, j.survive(recovery)
	}
	return true, j.surviveTwice(recovery, rng)
}

func sweepFault(t *testing.T, f diskFault, sample int) {
	eachDiskJob(t, func(t *testing.T, job diskJob, deep bool) {
		stride, rng := sweepStride(sample, deep), rand.New(rand.NewPCG(4, 3))
		for faults, n := 0, rng.IntN(stride); ; faults, n = faults+1, n+1+rng.IntN(2*stride-1) {
			reached, err := job.failAt(f, n, rng)
			if err != nil {
				t.Error(err)
			}
			if !reached {
				t.Logf("survived %d faults", faults)
				return
			}
		}
	})
}

func TestFailingEachWriteAndSync(t *testing.T) {
	sweepFault(t, diskFault{hits: isChange, errno: syscall.EIO, judge: judgeWrite}, 20)
}

func TestFailingFromEachWriteOnAFullDisk(t *testing.T) {
	sweepFault(t, diskFault{hits: needsSpace, errno: syscall.ENOSPC, lasts: true, judge: judgeWrite}, 16)
}

// A job's last step is to remove its marker. Running it again must not take an unsynced removal for done.
func TestAJobWhoseLastSyncFailedIsDurableOnceRunAgain(t *testing.T) {
	for name, makeJob := range map[string]func(*testing.T) diskJob{"import": importJob, "backup": backupJob, "repair": repairPebbleJob} {
		t.Run(name, func(t *testing.T) {
			job := makeJob(t)
			var removed, failed atomic.Bool
			disk := faultfs.New(copyDisk(job.drive), func(op faultfs.Op) error {
				if op.Kind == faultfs.Remove && strings.HasSuffix(op.Path, "UNFINISHED") {
					removed.Store(true)
				}
				if op.Kind == faultfs.Sync && op.Path == job.dir && removed.Load() && !failed.Swap(true) {
					return syscall.EIO
				}
				return nil
			})
			acked := job.start()
			wantClass(t, job.run(disk, acked), store.ErrFailed)
			check(t, job.run(disk, acked))
			check(t, job.survive(cutPower(disk, acked, 0, 0, faultfs.Op{Kind: "nothing"})))
		})
	}
}

func TestFailingEachRead(t *testing.T) {
	sweepFault(t, diskFault{hits: isRead, errno: syscall.EIO, judge: judgeRead}, 40)
}

func TestFailingFromEachReadOn(t *testing.T) {
	sweepFault(t, diskFault{hits: isRead, errno: syscall.EIO, lasts: true, judge: judgeRead}, 80)
}

func TestFailingWriteStopsEveryCallAndAllDiskActivity(t *testing.T) {
	c := smallChain(t, 30)
	var full atomic.Bool
	var changes atomic.Int64
	disk := faultfs.New(c.diskAt(t, 30), func(op faultfs.Op) error {
		if full.Load() && op.Kind != faultfs.Read {
			changes.Add(1)
			return syscall.ENOSPC
		}
		return nil
	})
	leavesNothing(t, disk)
	s := openStore(t, disk)
	calls := everyCall(t, c, s)
	check(t, calls["Compact"]())
	full.Store(true)
	wantClass(t, calls["Commit"](), store.ErrFailed, "no space left", "open the store again")
	for name, call := range calls {
		if err := call(); !errors.Is(err, store.ErrFailed) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	wantClass(t, s.Close(), store.ErrFailed)
	if changes.Load() != 1 {
		t.Errorf("%d changes were tried, want only the one that failed", changes.Load())
	}
}

func TestFailingBackgroundWorkDoesNotSpin(t *testing.T) {
	t.Parallel()
	c := deepChain(t, 2)
	for _, kind := range []faultfs.Kind{faultfs.Read, faultfs.Write} {
		var broken atomic.Bool
		var ops atomic.Int64
		s := openStore(t, faultfs.New(c.diskAt(t, c.start), func(op faultfs.Op) error {
			if ops.Add(1); broken.Load() && op.Kind == kind && strings.HasSuffix(op.Path, ".sst") {
				return syscall.EIO
			}
			return nil
		}))
		check(t, c.follow(s, c.last, nil))
		broken.Store(true)
		wantClass(t, unlessHung(func() error { return compacted(s) }), syscall.EIO)
		ops.Store(0)
		time.Sleep(200 * time.Millisecond)
		// Left alone, Pebble retries thousands of times in this span.
		if n := ops.Load(); n > 1000 {
			t.Errorf("%d disk operations followed a failed %s", n, kind)
		}
		if err := unlessHung(s.Close); err != nil || kind == faultfs.Write {
			wantClass(t, err, store.ErrFailed)
		}
	}
}

func TestFailingBecauseTheDirectoryHasGone(t *testing.T) {
	c := smallChain(t, 30)
	for _, dir := range []string{pebbleDir, bucketsDir} {
		for _, call := range []func(*store.Store) error{compacted, func(s *store.Store) error { return c.follow(s, c.last, nil) }} {
			disk := c.diskAt(t, 30)
			s := openStore(t, disk)
			check(t, disk.RemoveAll(dir))
			err := unlessHung(func() error { return errors.Join(call(s), s.Close()) })
			if !errors.Is(err, store.ErrFailed) && !errors.Is(err, store.ErrCorrupt) && !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("without %s: %v", dir, err)
			}
		}
	}
}

func TestFailingReadInABackgroundMergeAsksForAReopen(t *testing.T) {
	older, newer := []xdr.LedgerEntry{sample.Account(1, 1)}, []xdr.LedgerEntry{sample.Account(2, 1)}
	node := chaintest.Crafted{Ledger: 61, Protocol: 19, Curr: levels{1: older}}.Import(t)
	node.Write(newer...)
	node.Write(newer...)
	check(t, node.Close())

	var broken atomic.Bool
	failed := make(chan struct{})
	s := openStore(t, faultfs.New(node.FS, func(op faultfs.Op) error {
		if op.Kind == faultfs.Read && strings.HasSuffix(op.Path, ".xdr") && broken.Swap(false) {
			close(failed)
			return syscall.EIO
		}
		return nil
	}))
	closeNext := func() error {
		sealed, err := sealWith(s, s.Sequence()+1, storetest.Put(newer...))
		if err != nil {
			return err
		}
		return sealed.Commit(sealed.Header())
	}
	check(t, compacted(s))
	sealed, err := sealWith(s, 64, storetest.Put(newer...))
	check(t, err)
	broken.Store(true)
	check(t, sealed.Commit(sealed.Header())) // starts the merges of levels 1 to 3
	<-failed
	wantClass(t, compacted(s), syscall.EIO)

	wantClass(t, closeNext(), store.ErrFailed, "open the store again")
	wantClass(t, s.Close(), store.ErrFailed)
	s = openStore(t, node.FS)
	check(t, errors.Join(closeNext(), closeNext(), verified(s)))
}
