package store_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

var keepAll = store.Retention{All: true}

func snapshotAt(t *testing.T, s *store.Store, ledger uint32) *store.Snapshot {
	t.Helper()
	snapshot, err := s.SnapshotAt(ledger)
	check(t, err)
	t.Cleanup(snapshot.Close)
	return snapshot
}

func historyOf(t *testing.T, s *store.Store) store.HistoryStats {
	t.Helper()
	stats, err := s.History()
	check(t, err)
	return stats
}

// A stateDigest hashes all that a snapshot says: its header, and both lists' entries with their statuses and TTLs.
type stateDigest [sha256.Size]byte

func digestAt(t *testing.T, s *store.Store, ledger uint32) stateDigest {
	t.Helper()
	digest, err := readDigest(s, ledger)
	check(t, err)
	return digest
}

func readDigest(s *store.Store, ledger uint32) (stateDigest, error) {
	snapshot, err := s.SnapshotAt(ledger)
	if err != nil {
		return stateDigest{}, err
	}
	defer snapshot.Close()
	return digestOfSnapshot(snapshot)
}

func digestOfSnapshot(snapshot *store.Snapshot) (stateDigest, error) {
	sum := sha256.New()
	sum.Write(snapshot.HeaderRaw())
	for item, err := range snapshot.ScanRawItems(store.Filter{}) {
		if err != nil {
			return stateDigest{}, err
		}
		sum.Write(item.Entry)
		sum.Write(binary.BigEndian.AppendUint32([]byte{byte(item.Status)}, item.LiveUntil))
	}
	return stateDigest(sum.Sum(nil)), nil
}

// wantPast follows a stream twice. A store without history is read at each ledger as it gets there, and a store with
// history must give the same once it is at the end.
func wantPast(t *testing.T, stream vectors.Stream) (compared int) {
	metas := chaintest.Metas(vectors.Records(t, stream.File))
	plain := chaintest.Import(t, stream)
	start := plain.Sequence()
	want := []stateDigest{digestAt(t, plain.Store, start)}
	_, err := plain.Follow(t.Context(), metas, store.FollowOptions{Committed: func(ledger uint32, _ time.Duration) {
		want = append(want, digestAt(t, plain.Store, ledger))
	}})
	check(t, err)

	// This window covers the stream, in several periods.
	node := chaintest.Import(t, stream)
	node.Keep(store.Retention{Ledgers: stream.Last - start})
	_, err = node.Follow(t.Context(), metas, store.FollowOptions{})
	check(t, err)
	for i := range want {
		if ledger := start + uint32(i); digestAt(t, node.Store, ledger) != want[i] {
			t.Fatalf("ledger %d differs from a store that followed only that far", ledger)
		}
	}
	node.MustVerify()
	return len(want)
}

func TestEveryPastLedgerEqualsAStoreThatStoppedThere(t *testing.T) {
	t.Parallel()
	t.Run("generated", func(t *testing.T) { wantPast(t, chaintest.Generate(t, deepPlan(100)).Write(t)) })
	t.Run("recorded", func(t *testing.T) {
		streams := []vectors.Stream{vectors.Graft(t)}
		if vectors.All() {
			streams = slices.Concat(streams, vectors.SyntheticStreams(t), []vectors.Stream{vectors.Recent(t, "p29-upgrade"), vectors.Recent(t, "p30")})
		}
		for _, stream := range streams {
			t.Run(stream.Name, func(t *testing.T) {
				t.Parallel()
				t.Logf("compared %d ledgers", wantPast(t, stream))
			})
		}
	})
}

func graftWithHistory(t *testing.T, o store.FollowOptions) (*storetest.Node, vectors.Stream) {
	stream := vectors.Graft(t)
	node := chaintest.Import(t, stream)
	node.Keep(keepAll)
	_, err := node.Follow(t.Context(), chaintest.Metas(vectors.Records(t, stream.File)), o)
	check(t, err)
	return node, stream
}

func TestPubnetPreImagesAreWhatHistoryHolds(t *testing.T) {
	t.Parallel()
	node, stream := graftWithHistory(t, store.FollowOptions{})
	compared := 0
	for _, closed := range vectors.Ledgers(t, stream.File) {
		before, seen := snapshotAt(t, node.Store, closed.LedgerSequence()-1), map[string]bool{}
		for _, change := range changesInOrder(closed) {
			key, err := change.LedgerKey()
			check(t, err)
			if raw := sample.XDR(key); !seen[string(raw)] {
				seen[string(raw)] = true
				var want []byte // a key whose first change is its creation was absent
				if change.State != nil {
					want, compared = sample.XDR(change.State), compared+1
				}
				got, err := before.GetRaw(raw)
				if check(t, err); !bytes.Equal(got, want) {
					t.Fatalf("before ledger %d history has %x, but the network had %x", closed.LedgerSequence(), got, want)
				}
			}
		}
	}
	if t.Logf("compared %d pre-images", compared); compared < 16_000 {
		t.Errorf("compared only %d pre-images", compared)
	}
}

func TestHistoryOfPubnetTakesAtMost73BytesAChange(t *testing.T) {
	t.Parallel()
	changes := 0
	node, _ := graftWithHistory(t, store.FollowOptions{Checked: func(l *store.CheckedLedger) error {
		all, err := l.RawChanges()
		changes += len(all)
		return err
	}})
	tables := func() (size int64) {
		check(t, compacted(node.Store))
		for _, path := range pathsIn(t, node.FS, pebbleDir, ".sst") {
			size += int64(len(contentOf(t, node.FS, path)))
		}
		return size
	}
	size, estimate := tables(), historyOf(t, node.Store).Bytes
	node.Keep(store.Retention{})
	node.Write()
	size -= tables()
	t.Logf("%d changes take %d bytes, %.1f each; the estimate is %d", changes, size, float64(size)/float64(changes), estimate)
	if size > 73*int64(changes) || estimate < size*9/10 || estimate > size*11/10 {
		t.Error("that is over 73 bytes each, or the estimate is far off")
	}
}

func TestALedgerThatIsNotKeptNamesTheRange(t *testing.T) {
	c := chaintest.Generate(t, chaintest.Plan{Ledgers: 32, Keys: 60})
	node := c.Import(t)
	follow := func(first, last uint32) {
		_, err := node.Follow(t.Context(), c.Between(first, last), store.FollowOptions{})
		check(t, err)
	}
	follow(2, 10)
	_, err := node.SnapshotAt(9)
	wantClass(t, err, store.ErrNotKept, "ledger 9", "no history", "only ledger 10")
	snapshotAt(t, node.Store, 10).Close()

	node.Keep(keepAll)
	node.Reopen()
	follow(11, 33)
	for _, ledger := range []uint32{0, 9, 34} {
		_, err = node.SnapshotAt(ledger)
		wantClass(t, err, store.ErrNotKept, fmt.Sprint("ledger ", ledger), "ledgers 10 to 33")
	}

	closed := func(ledger uint32) time.Time { return time.Unix(int64(c.Header(ledger).Header.ScpValue.CloseTime), 0) }
	for at, want := range map[time.Time]uint32{closed(10): 10, closed(20).Add(-time.Millisecond): 19, closed(20): 20, closed(33): 33} {
		snapshot, err := node.SnapshotAtTime(at)
		if check(t, err); snapshot.Sequence() != want {
			t.Errorf("at %v the ledger is %d, want %d", at, snapshot.Sequence(), want)
		}
		snapshot.Close()
	}
	_, err = node.SnapshotAtTime(closed(33).Add(time.Second))
	wantClass(t, err, store.ErrNotKept, "after the store's last ledger, 33")
	_, err = node.SnapshotAtTime(closed(10).Add(-time.Second))
	wantClass(t, err, store.ErrNotKept, "ledgers 10 to 33")

}

func TestAShorterWindowWaitsForALedger(t *testing.T) {
	c := chaintest.Generate(t, chaintest.Plan{Ledgers: 32, Keys: 60})
	node := c.Import(t)
	node.Keep(keepAll)
	_, err := node.Follow(t.Context(), c.Between(2, 31), store.FollowOptions{})
	check(t, err)
	want := func(setting string, oldest uint32) {
		t.Helper()
		if got := historyOf(t, node.Store); got.Oldest != oldest || got.Keep.String() != setting {
			t.Errorf("the history is %+v, want %s from ledger %d", got, setting, oldest)
		}
	}
	window := store.Retention{Age: 52 * time.Second}
	wantClass(t, node.SetRetention(window, false), fault.ErrWouldTrim, "52s", "drop 19 of")
	for _, shorter := range []store.Retention{window, {}} {
		node.Keep(shorter)
		node.Reopen()
		want("all", 1)
	}

	node.Keep(window)
	check(t, node.Apply(t.Context(), c.Meta(t, 32)))
	node.Crash()
	want("52s", 21)
	check(t, errors.Join(node.SetRetention(store.Retention{}, false), node.Apply(t.Context(), c.Meta(t, 33))))
	want("none", 33)
}

func TestAWindowFreesItsDiskAndLeavesReadersWhole(t *testing.T) {
	t.Parallel()
	node := storetest.Genesis(t, 20)
	node.Keep(store.Retention{Ledgers: 8})
	noise := func(ledger uint32) xdr.LedgerEntry {
		entry := sample.Code(1, 0)
		for i := range 256 {
			sum := sha256.Sum256(fmt.Append(nil, ledger, i))
			entry.Data.ContractCode.Code = append(entry.Data.ContractCode.Code, sum[:]...)
		}
		return entry
	}
	writeUntil := func(last uint32) {
		for node.Sequence() < last {
			node.Write(noise(node.Sequence() + 1))
		}
	}
	writeUntil(10)
	reader := snapshotAt(t, node.Store, 5)
	want := digestAt(t, node.Store, 5)
	writeUntil(200)
	check(t, compacted(node.Store))
	if got, err := digestOfSnapshot(reader); err != nil || got != want {
		t.Errorf("a reader's ledger changed when the window left it: %v", err)
	}
	reader.Close()
	check(t, compacted(node.Store))
	if got := historyOf(t, node.Store); got.Oldest != 192 || got.Bytes > 60*8<<10 {
		t.Errorf("after 200 ledgers of 8 KiB a window of 8 is %+v", got)
	}
}

func TestPastLookUpsAgreeWithPastScans(t *testing.T) {
	t.Parallel()
	c := chaintest.Generate(t, deepPlan(100))
	node := c.Import(t)
	node.Keep(store.Retention{Ledgers: 100})
	_, err := node.Follow(t.Context(), c.Metas, store.FollowOptions{})
	check(t, err)
	states, keys := map[uint32]map[string]store.RawItem{}, map[string]bool{}
	for ledger := c.Start; ledger <= c.Last; ledger += 11 {
		states[ledger] = rawItemsOf(t, snapshotAt(t, node.Store, ledger), store.Filter{})
		for key := range states[ledger] {
			keys[key] = true
		}
	}
	for ledger, state := range states {
		snapshot := snapshotAt(t, node.Store, ledger)
		for key := range keys {
			got, err := snapshot.LookupRaw([]byte(key))
			if check(t, err); !sameRawItem(got, state[key]) {
				t.Fatalf("at ledger %d a look-up gives %v but a scan %v", ledger, got, state[key])
			}
		}
	}
}

// rawItemsOf returns a scan's items by raw key.
func rawItemsOf(t *testing.T, snapshot *store.Snapshot, f store.Filter) map[string]store.RawItem {
	items := map[string]store.RawItem{}
	for item, err := range snapshot.ScanRawItems(f) {
		check(t, err)
		key, err := ledgerkey.AppendRawKey(nil, item.Entry)
		check(t, err)
		item.Entry = slices.Clone(item.Entry)
		items[string(key)] = item
	}
	return items
}

func sameRawItem(a, b store.RawItem) bool {
	return bytes.Equal(a.Entry, b.Entry) && a.Status == b.Status && a.LiveUntil == b.LiveUntil
}

func TestRetentionAsText(t *testing.T) {
	for text, want := range map[string]string{
		"all": "all", "None": "none", "17280": "17280", "7d": "7d", "7D": "7d", "1.5d": "36h", "1d12h": "36h", "48h": "2d", "90min": "90min",
		"1h30m": "90min", "6mo": "180d", "1y": "365d", "7 days": "7d",
	} {
		if got, err := store.ParseRetention(text); err != nil || got.String() != want {
			t.Errorf("%q gives %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0", "0d", "-5", "-1d", "1d-1h", "d", "6m", "6M", "90m", "4294967296", "999999d", "106751d999h"} {
		if got, err := store.ParseRetention(text); err == nil {
			t.Errorf("%q gives %v, want an error", text, got)
		}
	}
}
