package store_test

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

type recordSet = map[string]string

func collectRecords(records iter.Seq2[txn.Record, error]) (recordSet, error) {
	set := recordSet{}
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		set[string(record.Key)] = string(record.Value)
	}
	return set, nil
}

func recordsOf(s *store.Store) (recordSet, error) {
	snapshot, err := s.Snapshot()
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	return collectRecords(snapshot.ScanRecords(nil))
}

func hasRecords(want recordSet) func(*store.Store) error {
	return func(s *store.Store) error {
		got, err := recordsOf(s)
		if err == nil && !maps.Equal(got, want) {
			err = fmt.Errorf("ledger %d has the records %q, want %q", s.Sequence(), got, want)
		}
		return err
	}
}

func putRecords(set recordSet) func(*txn.Tx) error {
	return func(tx *txn.Tx) (err error) {
		for key, value := range set {
			err = errors.Join(err, tx.PutRecord([]byte(key), []byte(value)))
		}
		return err
	}
}

func closeWithRecords(t *testing.T, node *storetest.Node, set recordSet) {
	t.Helper()
	ledger := node.Next()
	_, err := ledger.Update(putRecords(set))
	check(t, err)
	node.Finish(ledger)
}

// recordModel runs random work on a transaction and on a map.
type recordModel struct {
	t   *testing.T
	rng *rand.Rand
	set recordSet
}

var modelKeys = []string{"", "\x00", "a", "a\x00", "a\xff", "a\xff\xff", "ab", "b", "\xff"}

func (m *recordModel) compare(get func([]byte) ([]byte, error)) {
	for _, key := range modelKeys {
		got, err := get([]byte(key))
		check(m.t, err)
		if want, found := m.set[key]; found != (got != nil) || want != string(got) {
			m.t.Fatalf("record %q is %q, want %q (found: %v)", key, got, want, found)
		}
	}
}

func (m *recordModel) run(update func(func(*txn.Tx) error) (xdr.LedgerEntryChanges, error), depth int) {
	before, undo := maps.Clone(m.set), errors.New("undo")
	changes, err := update(func(tx *txn.Tx) error {
		for range m.rng.IntN(8) {
			m.step(tx, depth)
		}
		if m.compare(tx.GetRecord); m.rng.IntN(3) == 0 {
			return undo
		}
		return nil
	})
	if errors.Is(err, undo) {
		m.set = before
	} else if check(m.t, err); len(changes) > 0 {
		m.t.Fatalf("records show in the changes: %v", changes)
	}
}

func (m *recordModel) step(tx *txn.Tx, depth int) {
	switch key := modelKeys[m.rng.IntN(len(modelKeys))]; m.rng.IntN(5) {
	case 0, 1:
		m.set[key] = strings.Repeat("v", m.rng.IntN(3))
		check(m.t, tx.PutRecord([]byte(key), []byte(m.set[key])))
	case 2:
		delete(m.set, key)
		check(m.t, tx.DeleteRecord([]byte(key)))
	case 3:
		want := maps.Clone(m.set)
		maps.DeleteFunc(want, func(k, _ string) bool { return !strings.HasPrefix(k, key) })
		if got, err := collectRecords(tx.ScanRecords([]byte(key))); err != nil || !maps.Equal(got, want) {
			m.t.Fatalf("the prefix %q gives %q (%v), want %q", key, got, err, want)
		}
	default:
		if depth < 3 {
			m.run(tx.Nested, depth+1)
		}
	}
}

func TestRecordsMatchAMapThroughRollbacksAbortsAndCrashes(t *testing.T) {
	t.Parallel()
	node, plain := storetest.Genesis(t, 23), storetest.Genesis(t, 23)
	m := &recordModel{t: t, rng: rand.New(rand.NewPCG(13, 3)), set: recordSet{}}
	for range 80 {
		committed, ledger := maps.Clone(m.set), node.Next()
		for range 4 {
			m.run(ledger.Update, 0)
		}
		_, err := node.Seal(t.Context(), ledger, 23)
		if check(t, err); m.rng.IntN(4) == 0 {
			node.Crash()
		}
		sealed := node.Pending()
		m.compare(sealed.GetRecord)
		check(t, hasRecords(committed)(node.Store))
		if m.rng.IntN(5) == 0 {
			m.set = committed
			check(t, sealed.Abort())
		} else {
			check(t, sealed.Commit(sealed.Header()))
			plain.Write()
		}
		snapshot, err := node.Snapshot()
		check(t, err)
		m.compare(snapshot.GetRecord)
		snapshot.Close()
		node.MustVerify()
	}
	if node.Header().BucketListHash != plain.Header().BucketListHash {
		t.Error("records have changed the hash")
	}
}

func TestRecordsRefuseWhatTheyCannotKeep(t *testing.T) {
	t.Parallel()
	node := storetest.Genesis(t, 23)
	closeWithRecords(t, node, recordSet{"a": "1"})
	ledger := node.Next()
	_, err := ledger.Update(putRecords(recordSet{strings.Repeat("k", 4097): ""}))
	wantClass(t, err, store.ErrTooLarge, "4097")
	wantClass(t, ledger.Stage(func(c *txn.Cluster) error {
		_, err := c.Update(xdr.LedgerFootprint{}, func(tx *txn.Tx) error {
			if value, err := tx.GetRecord([]byte("a")); string(value) != "1" {
				t.Errorf("a cluster reads %q (%v)", value, err)
			}
			return tx.PutRecord([]byte("a"), nil)
		})
		return err
	}), store.ErrOutsideFootprint)
	_, err = node.Finish(ledger).GetRecord([]byte("a"))
	wantClass(t, err, store.ErrClosed)
}

// diskWithRecords returns a closed store whose records last changed in the given ledger.
func diskWithRecords(t *testing.T, set recordSet, written, last uint32) *vfs.MemFS {
	node := storetest.Genesis(t, 23)
	node.IdleUntil(written - 1)
	closeWithRecords(t, node, set)
	node.IdleUntil(last)
	check(t, node.Close())
	return copyDisk(node.FS)
}

// wantRefusalThenDrop holds a repair to refusing without a change, and to going on only when it may drop the records.
func wantRefusalThenDrop(t *testing.T, drive vfs.FS, how ...store.Loss) store.RepairStats {
	t.Helper()
	before := treeOf(t, drive, storetest.Dir)
	_, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive), how...)
	wantClass(t, err, fault.ErrRecordsLost, "nothing was changed")
	if !maps.Equal(before, treeOf(t, drive, storetest.Dir)) {
		t.Fatal("a repair that refused has changed the store")
	}
	how = append(how, store.DropRecords)
	stats, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive), how...)
	if check(t, err); !stats.RecordsDropped {
		t.Fatalf("the repair did %+v", stats)
	}
	check(t, withStore(drive, storetest.Dir, func(s *store.Store) error { return errors.Join(hasRecords(nil)(s), verified(s)) }))
	return stats
}

func TestWrongRecordsAreReportedAndNeverCopied(t *testing.T) {
	t.Parallel()
	key := func(name string) []byte { return kv.Record.Key([]byte(name)) }
	for name, harm := range map[string]func(*pebble.DB) error{
		"missing": func(db *pebble.DB) error { return db.Delete(key("a"), nil) },
		"changed": func(db *pebble.DB) error { return db.Set(key("a"), []byte("2"), nil) },
		"extra":   func(db *pebble.DB) error { return db.Set(key("c"), nil, nil) },
		"swapped": func(db *pebble.DB) error {
			return errors.Join(db.Set(key("a"), []byte("b"), nil), db.Set(key("b"), []byte("1"), nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			drive := diskWithRecords(t, recordSet{"a": "1", "b": "b"}, 2, 3)
			withPebble(t, drive, func(db *pebble.DB) { check(t, harm(db)) })
			wantClass(t, withStore(drive, storetest.Dir, verified), store.ErrCorrupt, "records")
			wantClass(t, withStore(drive, storetest.Dir, func(s *store.Store) error {
				_, err := s.Backup(t.Context(), "/copy")
				return err
			}), store.ErrCorrupt, "records")
			wantRefusalThenDrop(t, drive)
		})
	}
}

func TestRepairDropsRecordsOnlyIfItMust(t *testing.T) {
	t.Parallel()
	set := recordSet{"a": "1", "empty": ""}
	wantKept := func(t *testing.T, drive vfs.FS, how ...store.Loss) {
		stats, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(drive), how...)
		if check(t, err); !stats.Rebuilt || stats.RecordsDropped {
			t.Fatalf("the repair did %+v", stats)
		}
		if slices.Contains(pathsIn(t, drive, storetest.Dir, ""), pebbleDir+".old") {
			t.Error("the old Pebble is still there")
		}
		check(t, withStore(drive, storetest.Dir, hasRecords(set)))
	}
	t.Run("other damage", func(t *testing.T) {
		drive := diskWithRecords(t, set, 2, 3)
		withPebble(t, drive, func(db *pebble.DB) { check(t, db.Delete(kv.Manifest.Key(nil), nil)) })
		wantKept(t, drive, store.DropRecords)
	})
	t.Run("no Pebble", func(t *testing.T) {
		drive := diskWithRecords(t, set, 2, 3)
		check(t, drive.RemoveAll(pebbleDir))
		wantRefusalThenDrop(t, drive)
	})
	t.Run("unchanged since the checkpoint", func(t *testing.T) {
		wantKept(t, diskWithRecords(t, set, 63, 65), store.ToCheckpoint)
	})
	t.Run("written after the checkpoint", func(t *testing.T) {
		if stats := wantRefusalThenDrop(t, diskWithRecords(t, set, 64, 65), store.ToCheckpoint); stats.Ledger != 63 {
			t.Errorf("the repair did %+v", stats)
		}
	})
}
