package store_test

// Merges from before protocol 12: on the public network's ledgers, and on new networks against a model.

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/faultfs"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A modelBucket maps account numbers, which sort as their keys do, to records. Its version is 0 below protocol 11.
type modelBucket struct {
	version uint32
	records map[int]xdr.BucketEntry
}

func (b modelBucket) hash() xdr.Hash {
	var raw []byte
	if b.version >= 11 {
		raw = record.Append(raw, sample.XDR(xdr.BucketEntry{Type: xdr.BucketEntryTypeMetaentry, MetaEntry: &xdr.BucketMetadata{LedgerVersion: xdr.Uint32(b.version)}}))
	}
	for _, n := range slices.Sorted(maps.Keys(b.records)) {
		raw = record.Append(raw, sample.XDR(b.records[n]))
	}
	if raw == nil {
		return xdr.Hash{}
	}
	return sha256.Sum256(raw)
}

func modelMerge(older, newer modelBucket, shadows []modelBucket) modelBucket {
	if newer.version >= 12 {
		shadows = nil
	}
	out := modelBucket{max(older.version, newer.version), map[int]xdr.BucketEntry{}}
	maps.Copy(out.records, older.records)
	for n, entry := range newer.records {
		old, both := older.records[n]
		switch created := both && old.Type == xdr.BucketEntryTypeInitentry; {
		case created && entry.Type == xdr.BucketEntryTypeDeadentry:
			delete(out.records, n)
			continue
		case created:
			entry.Type = xdr.BucketEntryTypeInitentry
		case both && entry.Type == xdr.BucketEntryTypeInitentry:
			entry.Type = xdr.BucketEntryTypeLiveentry
		}
		out.records[n] = entry
	}
	for _, shadow := range shadows {
		if shadow.version < 12 {
			out.version = max(out.version, shadow.version)
		}
	}
	for _, shadow := range shadows {
		for n := range shadow.records {
			if out.version < 11 || out.records[n].Type == xdr.BucketEntryTypeLiveentry {
				delete(out.records, n)
			}
		}
	}
	return out
}

// A modelList is a model of the bucket list, written from stellar-core's addBatch and merge. It shares no code with the
// store's lists. It is not the network: no real hash of such an upgrade is at hand.
type modelList [11]struct{ curr, snap, next modelBucket }

func (l *modelList) add(ledger uint32, batch modelBucket) {
	half := func(level int) uint32 { return 1 << (2*level + 1) }
	var shadows []modelBucket
	for _, level := range l {
		shadows = append(shadows, level.curr, level.snap)
	}
	for i := 10; i > 0; i-- {
		if ledger%half(i-1) != 0 {
			continue
		}
		l[i-1].snap, l[i-1].curr, l[i].curr = l[i-1].curr, modelBucket{}, l[i].next
		older := l[i].curr
		if (ledger+half(i-1))%half(i) == 0 {
			older = modelBucket{}
		}
		l[i].next = modelMerge(older, l[i-1].snap, shadows[:2*i-2])
	}
	l[0].curr = modelMerge(l[0].curr, batch, nil)
}

func (l *modelList) hash() xdr.Hash {
	var levels []byte
	for _, level := range l {
		curr, snap := level.curr.hash(), level.snap.hash()
		sum := sha256.Sum256(append(curr[:], snap[:]...))
		levels = append(levels, sum[:]...)
	}
	return sha256.Sum256(levels)
}

// A modelLedger is one ledger of a generated network, with the model's lists after it.
type modelLedger struct {
	batch    modelBucket
	protocol uint32
	list     modelList
}

// A modelNetwork is indexed by ledger. It starts at protocol 0.
type modelNetwork []modelLedger

// newModelNetwork creates, changes and deletes a few accounts in each ledger that busy accepts.
func newModelNetwork(last uint32, upgrades map[uint32]uint32, busy func(ledger uint32) bool) modelNetwork {
	const accounts = 24
	rng, network := rand.New(rand.NewPCG(10, 4)), modelNetwork{{}}
	alive, deletedBelow11 := map[int]bool{}, map[int]bool{}
	for ledger := uint32(1); ledger <= last; ledger++ {
		l := network[ledger-1]
		l.protocol = max(l.protocol, upgrades[ledger])
		l.batch = modelBucket{records: map[int]xdr.BucketEntry{}}
		if l.protocol >= 11 {
			l.batch.version = l.protocol
		}
		for n := range accounts {
			// A network that skips protocol 11 can lose an old tombstone to a new INIT's shadow, and stellar-core then
			// stops. So these accounts stay deleted.
			if ledger == 1 && n%2 == 0 || ledger > 1 && (!busy(ledger) || rng.IntN(2+n*n/4) > 0) || l.protocol >= 11 && deletedBelow11[n] {
				continue
			}
			account := sample.Account(n, int64(ledger))
			account.LastModifiedLedgerSeq = xdr.Uint32(ledger)
			entry := xdr.BucketEntry{Type: xdr.BucketEntryTypeLiveentry, LiveEntry: &account}
			if alive[n] && rng.IntN(4) == 0 {
				entry = xdr.BucketEntry{Type: xdr.BucketEntryTypeDeadentry, DeadEntry: new(sample.Key(account))}
			} else if !alive[n] && l.protocol >= 11 {
				entry.Type = xdr.BucketEntryTypeInitentry
			}
			l.batch.records[n], alive[n] = entry, entry.LiveEntry != nil
			deletedBelow11[n] = !alive[n] && l.protocol < 11
		}
		l.list.add(ledger, l.batch)
		network = append(network, l)
	}
	return network
}

func everyLedger(uint32) bool { return true }

func (m modelNetwork) genesis(t *testing.T) *storetest.Node {
	var entries []xdr.LedgerEntry
	for _, entry := range m[1].batch.records {
		entries = append(entries, *entry.LiveEntry)
	}
	return storetest.Genesis(t, 0, entries...)
}

// seal seals the next ledger, unless it is sealed already.
func (m modelNetwork) seal(s *store.Store) (*store.Sealed, error) {
	if sealed := s.Pending(); sealed != nil {
		return sealed, nil
	}
	next := m[s.Sequence()+1]
	ledger, err := s.Begin(s.Sequence() + 1)
	if err != nil {
		return nil, err
	}
	_, err = ledger.Update(func(tx *txn.Tx) (err error) {
		for _, entry := range next.batch.records {
			if entry.LiveEntry != nil {
				err = errors.Join(err, tx.Put(*entry.LiveEntry))
			} else {
				err = errors.Join(err, tx.Delete(*entry.DeadEntry))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.Seal(context.Background(), ledger, next.protocol)
}

// closeUntil closes ledgers, each of which must have the model's hash.
func (m modelNetwork) closeUntil(s *store.Store, last uint32) error {
	for s.Sequence() < last {
		sealed, err := m.seal(s)
		if err != nil {
			return err
		}
		header := sealed.Header()
		header.BucketListHash = m[header.LedgerSeq].list.hash()
		if err := sealed.Commit(header); err != nil {
			return err
		}
	}
	return nil
}

func (m modelNetwork) finish(disk vfs.FS, dir string) error {
	return withStore(disk, dir, func(s *store.Store) error {
		return errors.Join(m.closeUntil(s, uint32(len(m)-1)), verified(s))
	})
}

// diskAt returns a closed store at a ledger.
func (m modelNetwork) diskAt(t *testing.T, ledger uint32) *vfs.MemFS {
	node := m.genesis(t)
	check(t, errors.Join(m.closeUntil(node.Store, ledger), node.Close()))
	return node.FS
}

func TestNewNetworkUpgradesFromProtocol0AsTheModelDoes(t *testing.T) {
	for name, c := range map[string]struct {
		upgrades map[uint32]uint32
		busy     func(uint32) bool
	}{
		"at 5":             {map[uint32]uint32{5: 19}, everyLedger},
		"at 20":            {map[uint32]uint32{20: 19}, everyLedger},
		"at 100":           {map[uint32]uint32{100: 19}, everyLedger},
		"by steps":         {map[uint32]uint32{20: 10, 45: 11, 200: 12}, everyLedger},
		"mostly idle":      {map[uint32]uint32{300: 19}, func(ledger uint32) bool { return ledger%37 < 2 }},
		"idle, through 11": {map[uint32]uint32{127: 11, 140: 12}, func(uint32) bool { return false }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Ledger 1024 takes the output of level 5's first merge.
			const last = 1030
			m, rng := newModelNetwork(last, c.upgrades, c.busy), rand.New(rand.NewPCG(1, 2))
			node := m.genesis(t)
			for ledger := uint32(2); ledger <= last; ledger++ {
				if ledger%128 == 0 {
					check(t, errorOf(m.seal(node.Store)))
					node.Crash()
				}
				check(t, m.closeUntil(node.Store, ledger))
				switch luck := rng.IntN(100); {
				case luck == 0, ledger%32 == 0 && ledger < 200:
					node.Crash()
				case luck == 1:
					node.Reopen()
				}
			}
			node.MustVerify()
		})
	}
}

func TestPowerCutKeepsAMergesShadows(t *testing.T) {
	t.Parallel()
	m := newModelNetwork(65, map[uint32]uint32{33: 19}, everyLedger)
	var mu sync.Mutex
	var disk *faultfs.FS
	var cuts []*vfs.MemFS
	rng := rand.New(rand.NewPCG(3, 4))
	disk = faultfs.New(m.diskAt(t, 31), func(op faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind != faultfs.Read && rng.IntN(sweepStride(4, false)) == 0 {
			cuts = append(cuts, disk.Cut(50*rng.IntN(2), rng.Uint64()))
		}
		return nil
	})
	check(t, withStore(disk, storetest.Dir, func(s *store.Store) error { return m.closeUntil(s, 34) }))
	for _, cut := range cuts {
		check(t, m.finish(cut, storetest.Dir))
	}
	t.Logf("survived %d cuts", len(cuts))
}

// shadowOnlyPath returns the file of a shadow that no level of a closed store holds.
func shadowOnlyPath(t *testing.T, disk vfs.FS) string {
	lists := manifestOf(t, disk).Lists
	files, _ := lists.References()
	for _, file := range files {
		if file.Role == "shadow" && !slices.Contains(lists[bucketlist.Live].Buckets(), file.Hash) {
			return bucketPath(file.Hash)
		}
	}
	t.Fatal("the levels hold every shadow")
	return ""
}

// Ledger 32 starts merges with shadows, so its manifest names them. A backup of it has not run those merges.
func TestShadowsAreBackedUpVerifiedAndRepaired(t *testing.T) {
	t.Parallel()
	m := newModelNetwork(65, nil, everyLedger)
	disk := m.diskAt(t, 32)
	check(t, withStore(disk, storetest.Dir, func(s *store.Store) error {
		return errors.Join(compacted(s), errorOf(s.Backup(t.Context(), "/backup")))
	}))
	check(t, m.finish(disk, "/backup"))
	repair := func(disk vfs.FS) (store.RepairStats, error) {
		return store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(disk))
	}
	damaged := func(path string) *vfs.MemFS {
		clone := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))})
		check(t, clone.RemoveAll(path))
		return clone
	}

	shadow := shadowOnlyPath(t, disk)
	broken := damaged(shadow)
	reader, err := store.Open(storetest.Dir, &store.Options{FS: broken, ReadOnly: true})
	check(t, err)
	wantClass(t, errors.Join(verified(reader), reader.Close()), store.ErrCorrupt, "shadow", shadow)
	wantClass(t, errorOf(repair(broken)), store.ErrCorrupt, "shadow", shadow)

	broken = damaged(bucketPath(m[32].list[3].next.hash()))
	if stats, err := repair(broken); err != nil || stats.MergesRerun != 1 {
		t.Fatalf("repairing an output whose shadows are kept gave %+v and %v", stats, err)
	}
	check(t, m.finish(broken, storetest.Dir))

	broken = damaged(pebbleDir)
	check(t, errorOf(repair(broken)))
	check(t, m.finish(broken, storetest.Dir))
}

func TestLostOutputWhoseShadowsAreGoneNeedsAnArchive(t *testing.T) {
	t.Parallel()
	m, files := newModelNetwork(65, nil, everyLedger), new(storetest.Archive)
	disk := m.diskAt(t, 62)
	check(t, withStore(disk, storetest.Dir, func(s *store.Store) error {
		return errors.Join(compacted(s), m.closeUntil(s, 63), errorOf(s.Publish(t.Context(), files)))
	}))
	check(t, disk.Remove(bucketPath(m[63].list[3].next.hash())))
	stats, err := store.Repair(t.Context(), storetest.Dir, nil, storetest.Options(disk))
	if wantClass(t, err, store.ErrCorrupt, "live level 3 next", "shadows are gone"); stats.MergesRerun != 0 {
		t.Errorf("repair counted %d merges as run again", stats.MergesRerun)
	}
	if stats, err = store.Repair(t.Context(), storetest.Dir, files, storetest.Options(disk)); err != nil || len(stats.Fetched) != 1 || stats.MergesRerun != 0 {
		t.Fatalf("repair from an archive gave %+v and %v", stats, err)
	}
	check(t, m.finish(disk, storetest.Dir))
}

func newestState(t *testing.T, a store.Archive) archive.State {
	file, err := a.Open(t.Context(), archive.NewestStatePath)
	check(t, err)
	state, err := archive.ReadState(file)
	check(t, err)
	return state
}

// importedWith publishes ledger 63 with level 3's next replaced, and returns a disk with a store imported from that.
func (m modelNetwork) importedWith(t *testing.T, next futurebucket.Snapshot) *vfs.MemFS {
	files := new(storetest.Archive)
	check(t, withStore(m.diskAt(t, 63), storetest.Dir, func(s *store.Store) error { return errorOf(s.Publish(t.Context(), files)) }))
	state := newestState(t, files)
	state.Lists[bucketlist.Live][3].Next = next
	check(t, files.Put(t.Context(), archive.NewestStatePath, func(w io.Writer) error { return archive.WriteState(w, state, false) }))
	// The shadows are the levels of ledger 31, which the archive of ledger 63 lacks.
	earlier := m.diskAt(t, 31)
	for _, shadow := range next.Shadows.Hashes() {
		files.Set(archive.BucketPath(shadow), contentOf(t, earlier, bucketPath(shadow)))
	}
	return importedDisk(t, files)
}

func importedDisk(t *testing.T, files store.Archive) *vfs.MemFS {
	disk := vfs.NewCrashableMem()
	s, err := store.Import(t.Context(), storetest.Dir, store.Checkpoint{Archive: files}, storetest.Options(disk))
	check(t, err)
	check(t, s.Close())
	return disk
}

// inputsAt32 returns level 3's first merge as an archive would describe it while it runs.
func (m modelNetwork) inputsAt32(t *testing.T) futurebucket.Snapshot {
	next := manifestOf(t, m.diskAt(t, 32)).Lists[bucketlist.Live][3].Next
	next.KeepTombstones = false
	return next
}

func TestPublishFinishesLegacyMerges(t *testing.T) {
	t.Parallel()
	m := newModelNetwork(130, map[uint32]uint32{100: 19}, everyLedger)
	disk := m.importedWith(t, m.inputsAt32(t))
	for _, readOnly := range []bool{true, false} {
		t.Run(fmt.Sprint("read-only ", readOnly), func(t *testing.T) {
			// A backup has run none of the merges that its manifest describes.
			dir, files := fmt.Sprint("/backup-", readOnly), new(storetest.Archive)
			check(t, withStore(disk, storetest.Dir, func(s *store.Store) error { return errorOf(s.Backup(t.Context(), dir)) }))
			s, err := store.Open(dir, &store.Options{FS: disk, ReadOnly: readOnly})
			check(t, err)
			check(t, errors.Join(errorOf(s.Publish(t.Context(), files)), s.Close()))
			for i, level := range newestState(t, files).Lists[bucketlist.Live] {
				var want futurebucket.Snapshot
				if i >= 1 && i <= 3 {
					want = futurebucket.Snapshot{State: futurebucket.StateHashOutput, Output: m[63].list[i].next.hash().HexString()}
				}
				if level.Next != want {
					t.Errorf("level %d is published with %+v, want %+v", i, level.Next, want)
				}
			}
			check(t, m.finish(importedDisk(t, files), storetest.Dir))
		})
	}
}

// Format 1 left a clear next in place of a merge with shadows, whether or not its snap was empty.
func TestLegacyMergeThatWasLeftOutIsRefusedWhenDue(t *testing.T) {
	t.Parallel()
	m := newModelNetwork(65, nil, everyLedger)
	s := openStore(t, m.importedWith(t, futurebucket.Snapshot{}))
	wantClass(t, errorOf(s.Publish(t.Context(), new(storetest.Archive))), store.ErrUnsupported, "level 3", "shadows")
	wantClass(t, m.closeUntil(s, 64), store.ErrUnsupported, "ledger 64", "level 3", "shadows")

	// The shadow has sunk to level 2 since, and is the only sign that level 3's curr may have lost a record.
	account := []xdr.LedgerEntry{sample.Account(1, 1)}
	node := chaintest.Crafted{Ledger: 191, Protocol: 9, Curr: levels{2: account, 3: account}}.Import(t)
	wantClass(t, upgradeTo(t, node, 9), store.ErrUnsupported, "level 3", "shadows")
	check(t, upgradeTo(t, chaintest.Crafted{Ledger: 191, Protocol: 9, Curr: levels{3: account}}.Import(t), 9))
}

func pubnet2017(t *testing.T, start uint32) vectors.Stream {
	return vectors.Stream{
		File: vectors.Path(t, "pubnet-2017", "ledgers-12000128-12000189.xdr.gz"), Archive: vectors.Path(t, "pubnet-2017", "archive"), Start: start,
	}
}

func archivedLists(t *testing.T, stream vectors.Stream, ledger uint32) bucketlist.Pair {
	file, err := os.Open(stream.Archive + "/" + archive.StatePath(ledger))
	check(t, err)
	defer file.Close()
	state, err := archive.ReadState(file)
	check(t, err)
	return state.Lists
}

func TestPubnetLedgersOf2017Close(t *testing.T) {
	t.Parallel()
	stream := pubnet2017(t, 12000127)
	c := chain{metas: vectors.Records(t, stream.File), start: stream.Start, last: 12000189}
	node := chaintest.Import(t, stream)
	check(t, c.follow(node.Store, c.start+1, nil))
	node.Crash()
	check(t, errors.Join(c.follow(node.Store, c.last-1, nil), compacted(node.Store), c.follow(node.Store, c.last, nil)))
	// No header of these covers level 4's merge, which needs its shadows. The next checkpoint has its output.
	got, want := chaintest.Lists(t, node)[bucketlist.Live][4].Next, archivedLists(t, stream, 12000191)[bucketlist.Live][4].Next
	if node.Sequence() != 12000189 || got != want || !strings.HasPrefix(want.Output, "21dd1c") {
		t.Errorf("at ledger %d, level 4 has %+v pending, want %+v", node.Sequence(), got, want)
	}
}

func TestPubnetCheckpointsOf2017ArePublishedAsTheNetworkDid(t *testing.T) {
	t.Parallel()
	for ledger := uint32(11999999); ledger <= 12000511; ledger += 64 * uint32(sweepStride(7, false)) {
		stream, files := pubnet2017(t, ledger), new(storetest.Archive)
		check(t, errorOf(chaintest.Import(t, stream).Publish(t.Context(), files)))
		if got, want := newestState(t, files).Lists, archivedLists(t, stream, ledger); got != want {
			t.Errorf("ledger %d is published as\n%+v, want\n%+v", ledger, got[bucketlist.Live], want[bucketlist.Live])
		}
	}
}
