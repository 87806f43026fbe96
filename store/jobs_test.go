package store_test

// The jobs that the sweeps interrupt, and what must hold afterwards.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A diskJob is work that can be run again, unchanged, after any interruption.
type diskJob struct {
	chain
	drive  *vfs.MemFS // before the job
	dir    string     // of the store that it leaves
	before uint32     // that store's ledger before the job, or zero if it does not open yet
	run    func(vfs.FS, *acks) error
	// ahead is how many more ledgers than one may become durable before they are acknowledged.
	ahead uint32
	// discards says that the job throws a Pebble away, so a failure in closing that one need not be reported.
	discards bool
	// records, unless nil, gives the node's own records at a ledger.
	records func(ledger uint32) recordSet
	// past, unless nil, checks the store's history.
	past func(*store.Store) error
}

// acks are the last ledgers whose commit and whose seal have returned.
type acks struct{ committed, sealed atomic.Uint32 }

func (a *acks) copy() *acks {
	c := new(acks)
	c.committed.Store(a.committed.Load())
	c.sealed.Store(a.sealed.Load())
	return c
}

func (j diskJob) start() *acks {
	a := new(acks)
	a.committed.Store(j.before)
	return a
}

// eachDiskJob runs a subtest for each job. Deep jobs are slow, so a sweep thins its sample for them.
func eachDiskJob(t *testing.T, test func(t *testing.T, job diskJob, deep bool)) {
	for _, j := range []struct {
		name string
		make func(*testing.T) diskJob
		deep bool
	}{
		{"follow deep levels", followDeepJob, true},
		{"large ledgers", largeLedgersJob, true},
		{"follow", followJob, false},
		{"catch up", catchUpJob, false},
		{"move a window", windowJob, false},
		{"import", importJob, false},
		{"jump", jumpJob, false},
		{"node", nodeJob, false},
		{"index", indexJob, false},
		{"repair an index", repairIndexJob, false},
		{"compress", compressJob, false},
		{"clean up", cleanUpJob, false},
		{"backup", backupJob, false},
		{"repair buckets", repairBucketsJob, false},
		{"repair Pebble", repairPebbleJob, false},
		{"repair with records", repairRecordsJob, false},
	} {
		t.Run(j.name, func(t *testing.T) {
			t.Parallel()
			test(t, j.make(t), j.deep)
		})
	}
}

// resume checks that nothing acknowledged is lost, and runs the job again. The store may be one ledger past latest.
func (j diskJob) resume(drive vfs.FS, acked *acks, latest uint32) error {
	if earliest := acked.committed.Load(); earliest != 0 {
		err := withStore(drive, j.dir, func(s *store.Store) error {
			stats, err := s.Verify(context.Background())
			switch {
			case err != nil:
				return err
			case stats.Ledger < earliest || stats.Ledger > latest+1+j.ahead:
				return fmt.Errorf("the store is at ledger %d, but ledger %d was acknowledged", stats.Ledger, earliest)
			case stats.Ledger < acked.sealed.Load() && s.Pending() == nil:
				return fmt.Errorf("sealed ledger %d is lost", acked.sealed.Load())
			}
			acked.committed.Store(stats.Ledger)
			return j.checkCargo(s)
		})
		if err != nil {
			return fmt.Errorf("reopening: %w", err)
		}
	}
	if err := j.run(drive, acked); err != nil {
		return fmt.Errorf("running again: %w", err)
	}
	if j.records == nil && j.past == nil {
		return nil
	}
	return withStore(drive, j.dir, j.checkCargo)
}

func (j diskJob) checkCargo(s *store.Store) (err error) {
	if j.records != nil {
		err = hasRecords(j.records(s.Sequence()))(s)
	}
	if j.past != nil {
		err = errors.Join(err, j.past(s))
	}
	return err
}

func importJob(t *testing.T) diskJob {
	c := smallChain(t, 30)
	return diskJob{chain: c, drive: vfs.NewCrashableMem(), dir: storetest.Dir, run: func(drive vfs.FS, acked *acks) error {
		s, err := store.Import(t.Context(), storetest.Dir, c.from, storetest.Options(drive))
		if err != nil {
			return err
		}
		acked.committed.Store(c.start)
		return s.Close()
	}}
}

func storeJob(c chain, drive *vfs.MemFS, before uint32, work func(*store.Store, *acks) error) diskJob {
	return diskJob{chain: c, drive: drive, dir: storetest.Dir, before: before, run: func(drive vfs.FS, acked *acks) error {
		return withStore(drive, storetest.Dir, func(s *store.Store) error { return work(s, acked) })
	}}
}

func followJob(t *testing.T) diskJob {
	c := smallChain(t, 1)
	return storeJob(c, c.diskAt(t, 22), 22, func(s *store.Store, acked *acks) error { return c.follow(s, 32, acked.committed.Store) })
}

func followDeepJob(t *testing.T) diskJob {
	c := deepChain(t, 5)
	return storeJob(c, c.diskAt(t, c.start), c.start, func(s *store.Store, acked *acks) error {
		return c.follow(s, c.start+3, acked.committed.Store)
	})
}

func compressJob(t *testing.T) diskJob {
	c := smallChain(t, 30)
	return storeJob(c, c.crashedAt(t, 30, 32), 32, func(s *store.Store, _ *acks) error {
		_, err := s.Compact(t.Context(), store.CompactOptions{Compress: true})
		return err
	})
}

// cleanUpJob opens a store among the files of earlier ledgers and of unfinished writes.
func cleanUpJob(t *testing.T) diskJob {
	c := smallChain(t, 1)
	old, drive := c.diskAt(t, 15), c.crashedAt(t, 22, 32)
	for path, content := range treeOf(t, old, bucketsDir) {
		setContent(t, drive, path, []byte(content))
	}
	setContent(t, drive, bucketsDir+"/tmp-1000", []byte("half a bucket"))
	return storeJob(c, drive, 32, func(s *store.Store, _ *acks) error { return compacted(s) })
}

func backupJob(t *testing.T) diskJob {
	c := smallChain(t, 30)
	job := storeJob(c, c.nodeDiskAt(t, 31), 0, func(s *store.Store, acked *acks) error {
		if _, err := s.Backup(t.Context(), "/backups/copy"); err != nil {
			return err
		}
		acked.committed.Store(31)
		return nil
	})
	job.dir, job.records, job.past = "/backups/copy", c.recordsAt, c.pastOf(t, keptFrom(30))
	return job
}

func repairJob(c chain, drive *vfs.MemFS, ledger uint32) diskJob {
	return diskJob{chain: c, drive: drive, dir: storetest.Dir, run: func(drive vfs.FS, acked *acks) error {
		stats, err := store.Repair(context.Background(), storetest.Dir, c.from.Archive, storetest.Options(drive))
		if err == nil && stats.Ledger != ledger {
			err = fmt.Errorf("repaired to ledger %d, not %d", stats.Ledger, ledger)
		}
		if err == nil {
			acked.committed.Store(ledger)
		}
		return err
	}}
}

func repairBucketsJob(t *testing.T) diskJob {
	c := smallChain(t, 30)
	drive := c.diskAt(t, 30)
	for _, path := range pathsIn(t, drive, bucketsDir, ".xdr") {
		check(t, disk.Remove(drive, path))
	}
	return repairJob(c, drive, 30)
}

func repairPebbleJob(t *testing.T) diskJob {
	c := smallChain(t, 30)
	drive := c.crashedAt(t, 30, 32)
	for _, path := range pathsIn(t, drive, pebbleDir, ".sst") {
		flipBit(t, drive, path, 10)
	}
	job := repairJob(c, drive, 32)
	job.discards = true
	return job
}

// repairRecordsJob must carry the records and the history out of a Pebble that has lost its manifest.
func repairRecordsJob(t *testing.T) diskJob {
	c := smallChain(t, 30)
	drive := c.nodeDiskAt(t, 32)
	withPebble(t, drive, func(db *pebble.DB) { check(t, db.Delete(kv.Manifest.Key(nil), nil)) })
	job := repairJob(c, drive, 32)
	job.discards, job.records, job.past = true, c.recordsAt, c.pastOf(t, keptFrom(30))
	return job
}

// recordsAt returns the records that transactionsOf leaves at a ledger. Each ledger replaces, adds and deletes one.
func (c chain) recordsAt(ledger uint32) recordSet {
	if ledger == c.start {
		return nil
	}
	return recordSet{"last": fmt.Sprint(ledger), fmt.Sprint("meta ", ledger): "of that ledger"}
}

// closeAsNode takes a store at the chain's start to a ledger through transactions.
func (c chain) closeAsNode(t *testing.T, s *store.Store, until uint32) {
	work := transactionsOf(t, c)
	for seq := c.start + 1; seq <= until; seq++ {
		sealed, err := sealWith(s, seq, work[seq])
		check(t, err)
		check(t, sealed.Commit(c.meta(t, seq).LedgerHeaderHistoryEntry().Header))
	}
}

// nodeDiskAt is diskAt for a store with records and history.
func (c chain) nodeDiskAt(t *testing.T, ledger uint32) *vfs.MemFS {
	drive := c.keeping(t, c.diskAt(t, c.start), keepAll, c.start)
	s := openStore(t, drive)
	c.closeAsNode(t, s, ledger)
	check(t, errors.Join(compacted(s), s.Close(), disk.SyncDir(drive, bucketsDir), disk.SyncDir(drive, pebbleDir)))
	return copyDisk(drive)
}

// nodeJob closes ledgers through transactions. Each is first sealed with a wrong entry and a wrong record, and aborted.
func nodeJob(t *testing.T) diskJob {
	c := smallChain(t, 30)
	work := transactionsOf(t, c)
	closeLedger := func(s *store.Store, acked *acks, header xdr.LedgerHeader) (err error) {
		seq, sealed := uint32(header.LedgerSeq), s.Pending()
		if sealed == nil {
			sealed, err = sealWith(s, seq, func(tx *txn.Tx) error {
				return errors.Join(tx.Put(sample.Account(1, 1)), tx.PutRecord([]byte("aborted"), nil))
			})
		}
		if err == nil && sealed.BucketListHash() != header.BucketListHash {
			if acked.sealed.Load() == seq {
				return fmt.Errorf("sealed ledger %d came back with another hash", seq)
			}
			if err = sealed.Abort(); err == nil {
				sealed, err = sealWith(s, seq, work[seq])
			}
		}
		if err != nil {
			return err
		}
		acked.sealed.Store(seq)
		return sealed.Commit(header)
	}
	job := storeJob(c, c.keeping(t, c.diskAt(t, 30), keepAll, 30), 30, func(s *store.Store, acked *acks) error {
		at, err := ledgerOf(s)
		for seq := at + 1; err == nil && seq <= c.last; seq++ {
			if err = closeLedger(s, acked, c.meta(t, seq).LedgerHeaderHistoryEntry().Header); err == nil {
				acked.committed.Store(seq)
			}
		}
		return err
	})
	job.records, job.past = c.recordsAt, c.pastOf(t, keptFrom(30))
	return job
}

// largeLedgersJob overflows Pebble's memtable and log in mid-commit, and makes buckets of several chunks.
// No network has closed these ledgers, so each must match the header of a run that nothing interrupts.
func largeLedgersJob(t *testing.T) diskJob {
	entries := [][]xdr.LedgerEntry{{sample.Code(1, 300<<10)}, {sample.Code(2, 1100<<10)}, {sample.Code(1, 200<<10)}}
	node := storetest.Genesis(t, 20)
	node.Reopen()
	drive := copyDisk(node.FS)
	var headers []xdr.LedgerHeader
	for _, written := range entries {
		node.Write(written...)
		headers = append(headers, node.Header())
	}
	return storeJob(chain{last: 4}, drive, 1, func(s *store.Store, acked *acks) error {
		at, err := ledgerOf(s)
		for seq := at + 1; err == nil && seq <= 4; seq++ {
			sealed := s.Pending()
			if sealed == nil {
				if sealed, err = sealWith(s, seq, storetest.Put(entries[seq-2]...)); err != nil {
					return err
				}
			}
			acked.sealed.Store(seq)
			if err = sealed.Commit(headers[seq-2]); err == nil {
				acked.committed.Store(seq)
			}
		}
		return err
	})
}

func sealWith(s *store.Store, seq uint32, work func(*txn.Tx) error) (*store.Sealed, error) {
	ledger, err := s.Begin(seq)
	if err != nil {
		return nil, err
	}
	if _, err := ledger.Update(work); err != nil {
		return nil, err
	}
	return s.Seal(context.Background(), ledger, ledger.Protocol())
}

// transactionsOf returns, for each ledger of a chain, one transaction with its net changes and its records.
func transactionsOf(t *testing.T, c chain) map[uint32]func(*txn.Tx) error {
	s := openStore(t, c.diskAt(t, c.start))
	work := map[uint32]func(*txn.Tx) error{}
	for i, raw := range c.metas {
		seq, state := c.start+1+uint32(i), liveStateOf(t, s)
		var ledger meta.Ledger
		var changes []meta.Change
		check(t, ledger.Parse(raw))
		check(t, ledger.Net(func(key []byte) ([]byte, error) { return state[string(key)], nil }, false, func(c meta.Change) error {
			changes = append(changes, meta.Change{RawKey: bytes.Clone(c.RawKey), Entry: bytes.Clone(c.Entry), Unarchived: c.Unarchived})
			return nil
		}))
		work[seq] = func(tx *txn.Tx) (err error) {
			for _, change := range changes {
				err = errors.Join(err, replayChange(tx, change))
			}
			return errors.Join(err, tx.DeleteRecord(fmt.Append(nil, "meta ", seq-1)), putRecords(c.recordsAt(seq))(tx))
		}
		check(t, c.follow(s, seq, nil))
	}
	return work
}

func replayChange(tx *txn.Tx, c meta.Change) error {
	if c.Entry == nil {
		var key xdr.LedgerKey
		return errors.Join(key.UnmarshalBinary(c.RawKey), tx.Delete(key))
	}
	var entry xdr.LedgerEntry
	err := entry.UnmarshalBinary(c.Entry)
	if err == nil && c.Unarchived {
		_, err = tx.Restore(sample.Key(entry), tx.Sequence()) // its TTL is a later change
	}
	return errors.Join(err, tx.Put(entry))
}

// liveStateOf returns the live entries by ordered key.
func liveStateOf(t *testing.T, s *store.Store) map[string][]byte {
	snapshot, err := s.Snapshot()
	check(t, err)
	defer snapshot.Close()
	state := map[string][]byte{}
	for entry, err := range snapshot.ScanRaw(store.Filter{}) {
		check(t, err)
		key, err := ledgerkey.AppendEntryKey(nil, entry)
		check(t, err)
		state[string(key)] = bytes.Clone(entry)
	}
	return state
}

func flipBit(t *testing.T, drive vfs.FS, path string, offset int) {
	content := contentOf(t, drive, path)
	content[offset] ^= 0x10
	setContent(t, drive, path, content)
}
