package store_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// keeping gives a closed store a setting for its history, and follows the chain up to a ledger.
func (c chain) keeping(t *testing.T, drive *vfs.MemFS, keep store.Retention, until uint32) *vfs.MemFS {
	o := storetest.Options(drive)
	o.KeepHistory = &keep
	s, err := store.Open(storetest.Dir, o)
	check(t, err)
	check(t, errors.Join(c.follow(s, until, nil), compacted(s), s.Close(), disk.SyncDir(drive, bucketsDir), disk.SyncDir(drive, pebbleDir)))
	return copyDisk(drive)
}

// pastOf returns a check that a store has the chain's ledgers from oldest on, as a store without history sees each.
func (c chain) pastOf(t *testing.T, oldest func(newest uint32) uint32) func(*store.Store) error {
	plain, want := openStore(t, c.diskAt(t, c.start)), map[uint32]stateDigest{}
	for ledger := c.start; ledger <= c.last; ledger++ {
		check(t, c.follow(plain, ledger, nil))
		want[ledger] = digestAt(t, plain, ledger)
	}
	return func(s *store.Store) error {
		kept, err := s.History()
		if err == nil && kept.Oldest != oldest(kept.Newest) {
			err = fmt.Errorf("the history is %+v, want it from ledger %d", kept, oldest(kept.Newest))
		}
		for ledger := kept.Oldest; err == nil && ledger <= kept.Newest; ledger++ {
			if slices.ContainsFunc(kept.Gaps, func(g store.Gap) bool { return g.First <= ledger && ledger <= g.Last }) {
				continue
			}
			var got stateDigest
			if got, err = readDigest(s, ledger); err == nil && got != want[ledger] {
				err = fmt.Errorf("past ledger %d is wrong", ledger)
			}
		}
		return err
	}
}

func keptFrom(ledger uint32) func(uint32) uint32 { return func(uint32) uint32 { return ledger } }

// windowJob catches up in groups, over the ledger at which its window drops the first period.
func windowJob(t *testing.T) diskJob {
	c := generated(t, chaintest.Plan{Ledgers: 39, Keys: 60})
	drive := c.keeping(t, c.diskAt(t, 1), store.Retention{Ledgers: 3}, 33)
	job := storeJob(c, drive, 33, func(s *store.Store, acked *acks) error {
		defer (*writer.Writer)(s).OnCommit(func(ledger uint32, _ time.Duration) { acked.committed.Store(ledger) })()
		_, err := catchUp(t.Context(), s, c.metas[s.Sequence()-c.start:38], nil)
		return err
	})
	job.ahead, job.past = 6, c.pastOf(t, func(newest uint32) uint32 { return newest - 3 })
	return job
}

func historyChain(t *testing.T) (chain, *vfs.MemFS) {
	c := generated(t, chaintest.Plan{Start: 20, Ledgers: 55, Keys: 60})
	return c, c.keeping(t, c.diskAt(t, c.start), store.Retention{Ledgers: 100}, 70)
}

// recordOf returns the first record that a ledger has left in one of history's spaces.
func recordOf(t *testing.T, db *pebble.DB, space kv.Space, ledger uint32) (key, value []byte) {
	iter, err := db.NewIter(&pebble.IterOptions{LowerBound: space.Key(nil), UpperBound: kv.PrefixEnd(space.Key(nil))})
	check(t, err)
	defer iter.Close()
	for iter.First(); iter.Valid(); iter.Next() {
		if bytes.HasSuffix(iter.Key(), binary.BigEndian.AppendUint32(nil, ledger)) {
			return slices.Clone(iter.Key()), slices.Clone(iter.Value())
		}
	}
	t.Fatalf("ledger %d has no record in %c", ledger, space)
	return nil, nil
}

// droppingHistory repairs a store that must lose history, which is refused at first.
func droppingHistory(t *testing.T, drive *vfs.MemFS) store.RepairStats {
	before := treeOf(t, drive, storetest.Dir)
	_, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive))
	if wantClass(t, err, fault.ErrHistoryLost, "nothing was changed"); !maps.Equal(treeOf(t, drive, storetest.Dir), before) {
		t.Error("a repair that refused has changed the store")
	}
	stats, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive), store.DropHistory)
	check(t, err)
	return stats
}

// lostLog returns a store whose history has ledgers 20 to 50 in tables, and had those up to 70 in a log that is gone.
func lostLog(t *testing.T) (chain, *vfs.MemFS) {
	c, _ := historyChain(t)
	drive := faultfs.New(c.keeping(t, c.diskAt(t, c.start), keepAll, 50), soundDisk)
	s := openStore(t, drive)
	check(t, c.follow(s, 70, nil))
	cut := drive.Cut(0, 0)
	logs := pathsIn(t, cut, pebbleDir, ".log")
	check(t, errors.Join(cut.Remove(logs[len(logs)-1]), disk.SyncDir(cut, pebbleDir)))
	return c, cut
}

func TestALostLogCostsNoOlderLedgerWhereverTheRepairIsCut(t *testing.T) {
	t.Parallel()
	c, damaged := lostLog(t)
	for last, how := range map[uint32][]store.Loss{70: nil, 63: {store.ToCheckpoint}} {
		var mu sync.Mutex
		var drive *faultfs.FS
		var cuts []*vfs.MemFS
		writes := 0
		drive = faultfs.New(copyDisk(damaged), func(op faultfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if op.Kind == faultfs.Sync {
				if writes++; vectors.All() || writes%9 == 0 {
					cuts = append(cuts, drive.Cut(0, 0))
				}
			}
			return nil
		})
		stats, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive), how...)
		gaps := []store.Gap{{First: 51, Last: last - 1}}
		if check(t, err); !slices.Equal(stats.HistoryGaps, gaps) || stats.HistoryLost != 0 {
			t.Fatalf("the repair reports %+v", stats)
		}
		past := c.pastOf(t, keptFrom(20))
		for _, cut := range append(cuts, drive.Cut(0, 0)) {
			_, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(cut), how...)
			check(t, errors.Join(err, c.finish(cut, storetest.Dir), readOnly(cut, func(s *store.Store) error {
				_, err := s.SnapshotAt(55)
				wantClass(t, err, store.ErrNotKept, fmt.Sprint("gap from ledger 51 to ledger ", last-1))
				_, err = s.SnapshotAtTime(time.Unix(c.meta(t, 55).LedgerCloseTime(), 0))
				wantClass(t, err, store.ErrNotKept, "gap")
				return past(s)
			})))
		}
	}
}

func TestDamagedHistoryIsFoundAndCutToWhatIsSound(t *testing.T) {
	t.Parallel()
	c, sound := historyChain(t)
	remove := func(db *pebble.DB, key, _ []byte) error { return db.Delete(key, nil) }
	alter := func(db *pebble.DB, key, value []byte) error {
		value[len(value)/2] ^= 1
		return db.Set(key, value, nil)
	}
	add := func(db *pebble.DB, key, value []byte) error {
		key[12] ^= 1
		return db.Set(key, value, nil)
	}
	for name, test := range map[string]struct {
		space        kv.Space
		harm         func(db *pebble.DB, key, value []byte) error
		ledger, left uint32
	}{
		"a missing change":    {kv.PastEntry, remove, 40, 40},
		"an altered change":   {kv.PastEntry, alter, 60, 60},
		"an added change":     {kv.PastEntry, add, 21, 21},
		"a missing header":    {kv.PastLedger, remove, 52, 53},
		"an altered header":   {kv.PastLedger, alter, 20, 21},
		"the newest's change": {kv.PastEntry, remove, 70, 70},
	} {
		t.Run(name, func(t *testing.T) {
			drive := copyDisk(sound)
			withPebble(t, drive, func(db *pebble.DB) {
				key, value := recordOf(t, db, test.space, test.ledger)
				check(t, errors.Join(test.harm(db, key, value), db.Flush()))
			})
			wantClass(t, readOnly(drive, verified), store.ErrCorrupt, "history", fmt.Sprint("ledger ", test.ledger))
			wantClass(t, readOnly(drive, func(s *store.Store) error {
				_, err := s.Backup(t.Context(), "/copy")
				return err
			}), store.ErrCorrupt, "history")
			if stats := droppingHistory(t, drive); stats.HistoryFrom != test.left || stats.HistoryLost != int(test.left-20) {
				t.Errorf("the repair reports %+v, want history from ledger %d", stats, test.left)
			}
			check(t, c.finish(drive, storetest.Dir))
			check(t, readOnly(drive, c.pastOf(t, keptFrom(test.left))))
		})
	}
}

func TestHistoryOutlastsABackupAndARebuild(t *testing.T) {
	t.Parallel()
	c, drive := historyChain(t)
	whole := c.pastOf(t, keptFrom(20))
	check(t, readOnly(drive, func(s *store.Store) error {
		_, err := s.Backup(t.Context(), "/copy")
		return err
	}))
	check(t, errors.Join(c.finish(drive, "/copy"), withStore(drive, "/copy", whole)))

	withPebble(t, drive, func(db *pebble.DB) { check(t, db.Delete(kv.Manifest.Key(nil), nil)) })
	if stats := repaired(t, drive, nil); !stats.Rebuilt || stats.HistoryLost != 0 {
		t.Errorf("the repair reports %+v, want a rebuild that loses nothing", stats)
	}
	check(t, readOnly(drive, whole))

	check(t, drive.RemoveAll(pebbleDir))
	if stats := droppingHistory(t, drive); stats.HistoryLost != 50 || stats.HistoryFrom != 70 {
		t.Errorf("without Pebble the repair reports %+v, want all 50 ledgers lost", stats)
	}
	check(t, errors.Join(c.finish(drive, storetest.Dir), readOnly(drive, c.pastOf(t, keptFrom(70)))))
}

func TestGoingBackCutsHistoryAtTheCheckpoint(t *testing.T) {
	t.Parallel()
	c, early := historyChain(t)
	late := c.keeping(t, c.diskAt(t, 66), keepAll, 70)
	for oldest, drive := range map[uint32]*vfs.MemFS{20: early, 63: late} {
		stats, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive), store.ToCheckpoint)
		if check(t, err); stats.Ledger != 63 || stats.HistoryLost != 0 {
			t.Errorf("the repair reports %+v", stats)
		}
		past := c.pastOf(t, keptFrom(oldest))
		check(t, errors.Join(readOnly(drive, past), c.finish(drive, storetest.Dir), readOnly(drive, past)))
	}
}
