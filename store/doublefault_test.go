package store_test

// A double fault is a stop, clean or not, together with one lost or damaged file.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A stopped store is a disk, and what its store had committed.
type stopped struct {
	chain
	drive              *vfs.MemFS
	ledger, checkpoint uint32
	items              []store.Item
	records            recordSet
}

// busyChain starts at the checkpoint 63 and passes the next. Its ledgers are large enough to fill several logs.
func busyChain(t *testing.T) chain {
	return generated(t, chaintest.Plan{Start: 63, Ledgers: 72, Keys: 400, Transactions: 40})
}

type stopping int

const (
	byClose stopping = iota
	byKill           // which loses no write
	byPowerCut
)

// stopAt imports the chain and follows it to a ledger. Then it stops the store in the given way.
func (c chain) stopAt(t *testing.T, ledger uint32, how stopping, last func(*store.Store) error) stopped {
	batchEach := func(s *store.Store) { check(t, c.follow(s, ledger, func(uint32) {})) }
	return c.stopAfter(t, batchEach, how, last)
}

// stopNode is stopAt for a node that keeps records.
func stopNode(t *testing.T, how stopping) stopped {
	c := generated(t, chaintest.Plan{Start: 63, Ledgers: 6, Keys: 400, Transactions: 10})
	return c.stopAfter(t, func(s *store.Store) { c.closeAsNode(t, s, 67) }, how, nil)
}

func (c chain) stopAfter(t *testing.T, advance func(*store.Store), how stopping, last func(*store.Store) error) stopped {
	drive := faultfs.New(vfs.NewCrashableMem(), soundDisk)
	s, err := store.Import(t.Context(), storetest.Dir, c.from, storetest.Options(drive))
	check(t, err)
	advance(s)
	ledger := s.Sequence()
	at := stopped{chain: c, ledger: ledger, checkpoint: (ledger+1)/64*64 - 1}
	at.records, err = recordsOf(s)
	check(t, err)
	at.items, err = itemsOf(s)
	check(t, err)
	if last != nil {
		check(t, last(s))
	}
	if at.drive = drive.Cut(100, 0); how == byPowerCut {
		at.drive = drive.Cut(0, 0)
	}
	if check(t, s.Close()); how == byClose {
		at.drive = drive.Cut(100, 0)
	}
	return at
}

func (at stopped) copy() *vfs.MemFS { return faultfs.New(at.drive, soundDisk).Cut(100, 0) }

func sealEmpty(s *store.Store) error {
	ledger, err := s.Begin(s.Sequence() + 1)
	if err == nil {
		_, err = s.Seal(context.Background(), ledger, ledger.Protocol())
	}
	return err
}

// A harm returns a file's new content, or nil to delete it.
type harm func(content []byte, rng *rand.Rand) []byte

func flipped(content []byte, offset int, rng *rand.Rand) []byte {
	content[offset] ^= 1 << rng.IntN(8)
	return content
}

var harms = map[string]harm{
	"delete":       func([]byte, *rand.Rand) []byte { return nil },
	"empty":        func(c []byte, _ *rand.Rand) []byte { return c[:0] },
	"cut":          func(c []byte, rng *rand.Rand) []byte { return c[:rng.IntN(len(c))] },
	"cut the end":  func(c []byte, rng *rand.Rand) []byte { return c[:len(c)-1-rng.IntN(1+len(c)/30)] },
	"flip":         func(c []byte, rng *rand.Rand) []byte { return flipped(c, rng.IntN(len(c)), rng) },
	"flip the end": func(c []byte, rng *rand.Rand) []byte { return flipped(c, len(c)-1-rng.IntN(1+len(c)/30), rng) },
}

// opensWhole opens a copy of the disk and reads it all. It returns nil, ErrCorrupt, or an error that says what was wrong.
func (at stopped) opensWhole(drive *vfs.MemFS, readOnly bool) error {
	o := storetest.Options(faultfs.New(drive, soundDisk).Cut(100, 0))
	o.ReadOnly = readOnly
	s, err := store.Open(storetest.Dir, o)
	if err != nil {
		return err
	}
	defer s.Close()
	if s.Sequence() != at.ledger {
		return fmt.Errorf("it opens in silence at ledger %d, not %d", s.Sequence(), at.ledger)
	}
	items, err := itemsOf(s)
	if err == nil && !slices.EqualFunc(items, at.items, sameItem) {
		err = errors.New("it answers in silence from a state with a hole")
	}
	if err == nil {
		err = hasRecords(at.records)(s)
	}
	return err
}

// survives holds a harmed disk to the promises of docs/durability.md, and returns the outcome.
func (at stopped) survives(t *testing.T, drive *vfs.MemFS, path string) (outcome string) {
	outcome = "opened whole"
	for _, readOnly := range []bool{true, false} {
		switch err := at.opensWhole(drive, readOnly); {
		case errors.Is(err, store.ErrUnsupported) && strings.HasSuffix(path, "FORMAT"):
			// A flip made a higher number. The runbook's remedy is to delete the file.
			outcome = "refused as a newer format"
			check(t, disk.Remove(drive, path))
		case err != nil:
			wantClass(t, err, store.ErrCorrupt)
			outcome = strings.Replace(outcome, "opened whole", "gave ErrCorrupt", 1)
		}
	}
	before := treeOf(t, drive, storetest.Dir)
	stats, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive))
	switch {
	case err != nil && strings.HasPrefix(path, bucketsDir):
		wantClass(t, err, fault.ErrMustGoBack, fmt.Sprint("checkpoint is ledger ", at.checkpoint))
		if !maps.Equal(before, treeOf(t, drive, storetest.Dir)) {
			t.Fatal("a repair that gave up has changed the store")
		}
		how := []store.Loss{store.ToCheckpoint}
		outcome += ", went back to the checkpoint"
		if len(at.records) > 0 {
			_, err = store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive), how...)
			wantClass(t, err, fault.ErrRecordsLost)
			outcome, how = outcome+" without its records", append(how, store.DropRecords)
		}
		if stats, err = store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive), how...); err != nil {
			outcome += " with an archive"
			stats, err = store.Repair(t.Context(), storetest.Dir, at.from.Archive, storetest.Options(drive), how...)
		}
		if check(t, err); stats.Ledger != at.checkpoint || stats.GivenUp != int(at.ledger-at.checkpoint) {
			t.Fatalf("going back did %+v", stats)
		}
	case errors.Is(err, fault.ErrRecordsLost) && strings.HasPrefix(path, pebbleDir):
		if !maps.Equal(before, treeOf(t, drive, storetest.Dir)) {
			t.Fatal("a repair that refused has changed the store")
		}
		wantRefusalThenDrop(t, drive)
		at.records = nil
		check(t, at.opensWhole(drive, true))
		outcome += ", kept its ledger once it could drop the records"
	default:
		check(t, err)
		check(t, at.opensWhole(drive, true))
		if outcome += ", kept its ledger through repair"; len(at.records) > 0 {
			outcome += ", with its records"
		}
	}
	check(t, withStore(drive, storetest.Dir, func(s *store.Store) error {
		if sealed := s.Pending(); sealed != nil {
			check(t, sealed.Abort())
		}
		return errors.Join(at.follow(s, s.Sequence()+2, nil), verified(s))
	}))
	return outcome
}

func TestAStopAndOneHarmedFileLoseNothingInSilence(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and shorter tests start the same goroutines")
	}
	t.Parallel()
	c, rng, outcomes := busyChain(t), rand.New(rand.NewPCG(12, 1)), map[string]int{}
	for _, stop := range []struct {
		name string
		stopped
	}{
		{"killed after the import", c.stopAt(t, c.start, byKill, nil)},
		{"killed with several logs", c.stopAt(t, 110, byKill, nil)},
		{"killed with a sealed ledger", c.stopAt(t, 130, byKill, sealEmpty)},
		{"without power", c.stopAt(t, 129, byPowerCut, nil)},
		{"closed", c.stopAt(t, 130, byClose, nil)},
		{"a node killed", stopNode(t, byKill)},
		{"a node closed", stopNode(t, byClose)},
	} {
		tree := treeOf(t, stop.copy(), storetest.Dir)
		for _, path := range slices.Sorted(maps.Keys(tree)) {
			for _, name := range slices.Sorted(maps.Keys(harms)) {
				oneIn := 6
				if strings.HasPrefix(path, bucketsDir) {
					oneIn = 40
				}
				if tree[path] == "" && name != "delete" || !vectors.All() && rng.IntN(oneIn) != 0 {
					continue
				}
				t.Run(stop.name+": "+name+" "+path, func(t *testing.T) {
					drive := stop.copy()
					if content := harms[name]([]byte(tree[path]), rng); content != nil {
						setContent(t, drive, path, content)
					} else {
						check(t, disk.Remove(drive, path))
					}
					outcomes[stop.survives(t, drive, path)]++
				})
			}
		}
	}
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		t.Logf("%4d %s", outcomes[outcome], outcome)
	}
}

// Each case also takes the store's own evidence away, to show that the sweep above can fail.
func TestALostLogIsNoticedOnlyByTheStoresOwnEvidence(t *testing.T) {
	t.Parallel()
	at := busyChain(t).stopAt(t, 110, byKill, nil)
	logs := pathsIn(t, at.drive, pebbleDir, ".log")
	if len(logs) < 2 {
		t.Fatalf("the store has only the logs %q", logs)
	}
	wantSilence := func(t *testing.T, drive *vfs.MemFS, words string) {
		if err := at.opensWhole(drive, true); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("without the evidence, the check gave %v", err)
		}
	}
	t.Run("an older log", func(t *testing.T) {
		drive := at.copy()
		check(t, disk.Remove(drive, logs[len(logs)-2]))
		wantClass(t, at.opensWhole(drive, true), store.ErrCorrupt, "commits are missing")
		unmarked := faultfs.New(drive, soundDisk).Cut(100, 0)
		at.survives(t, drive, logs[0])
		withPebble(t, unmarked, func(db *pebble.DB) {
			marks, err := db.NewIter(&pebble.IterOptions{LowerBound: kv.Mark.Key([]byte{0})})
			check(t, err)
			marks.First()
			check(t, errors.Join(db.Delete(marks.Key(), nil), marks.Close()))
		})
		// The lost log held headers and bucket records too, which verifying or writing would miss.
		if err := at.opensWhole(unmarked, true); err == nil || strings.Contains(err.Error(), "commits are missing") {
			t.Errorf("without the evidence, the check gave %v", err)
		}
	})
	t.Run("the end of the newest log", func(t *testing.T) {
		drive, newest := at.copy(), logs[len(logs)-1]
		content := contentOf(t, drive, newest)
		setContent(t, drive, newest, content[:len(content)/2])
		wantClass(t, at.opensWhole(drive, true), store.ErrCorrupt, "has committed ledger 110")
		bare := faultfs.New(drive, soundDisk).Cut(100, 0)
		at.survives(t, drive, newest)
		check(t, errors.Join(disk.Remove(bare, sparePath), disk.Remove(bare, sparePath+".1")))
		wantSilence(t, bare, "opens in silence")
	})
}

func withPebble(t *testing.T, drive vfs.FS, work func(*pebble.DB)) {
	db, err := pebble.Open(pebbleDir, &pebble.Options{FS: drive, Logger: quietLog{pebble.DefaultLogger}})
	check(t, err)
	work(db)
	check(t, db.Close())
}

type quietLog struct{ pebble.Logger }

func (quietLog) Infof(string, ...any) {}

func TestADamagedHeaderIsReportedAndMended(t *testing.T) {
	t.Parallel()
	at := busyChain(t).stopAt(t, 70, byClose, nil)
	for _, value := range [][]byte{nil, []byte("not a header")} {
		drive := at.copy()
		withPebble(t, drive, func(db *pebble.DB) {
			if check(t, db.Delete(kv.HeaderKey(66), nil)); value != nil {
				check(t, db.Set(kv.HeaderKey(66), value, nil))
			}
		})
		wantClass(t, readOnly(drive, verified), store.ErrCorrupt, "header of ledger 66")
		repaired(t, drive, nil)
		// An import checks the chain of the published headers.
		published := new(storetest.Archive)
		check(t, withStore(drive, storetest.Dir, func(s *store.Store) error {
			check(t, at.follow(s, 127, nil))
			_, err := s.Publish(t.Context(), published)
			return err
		}))
		wantSameHeaders(t, published, at.from.Archive, 127)
	}
}

func TestAFailedReadIsNeverTakenForDamage(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and shorter tests start the same goroutines")
	}
	t.Parallel()
	at := smallChain(t, 30).stopAt(t, 31, byKill, sealEmpty)
	hiccup := errors.New("the filesystem hiccups") // no error number, as from a filesystem that is not the system's
	jobs := map[string]func(vfs.FS) error{
		"open": func(drive vfs.FS) error { return withStore(drive, storetest.Dir, verified) },
		"repair": func(drive vfs.FS) error {
			_, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive))
			return err
		},
	}
	for name, job := range jobs {
		for point := int64(1); ; point++ {
			var reads atomic.Int64
			drive := at.copy()
			err := job(faultfs.New(drive, func(op faultfs.Op) error {
				matters := vectors.All() || strings.Contains(op.Path, "MANIFEST") || strings.HasSuffix(op.Path, ".log")
				if op.Kind == faultfs.Read && matters && reads.Add(1) == point {
					return hiccup
				}
				return nil
			}))
			if errors.Is(err, store.ErrCorrupt) {
				t.Errorf("%s with read %d failing: %v", name, point, err)
			}
			check(t, withStore(drive, storetest.Dir, func(s *store.Store) error {
				if s.Pending() == nil {
					return fmt.Errorf("%s with read %d failing dropped the sealed ledger", name, point)
				}
				return nil
			}))
			if reads.Load() < point {
				break
			}
		}
	}
}
