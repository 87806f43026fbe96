package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func checkpointAt(c *chaintest.Chain, ledger uint32) store.Checkpoint {
	to := c.Checkpoint()
	to.Ledger = ledger
	return to
}

// jumpJob has history and two indexes, and goes from ledger 62 to the checkpoint.
func jumpJob(t *testing.T) diskJob {
	plan := chaintest.Plan{Start: 58, Ledgers: 7, Keys: 60}
	c, to := generated(t, plan), checkpointAt(chaintest.Generate(t, plan), 63)
	drive := c.diskAt(t, 58)
	var past [][]byte
	check(t, withStore(drive, storetest.Dir, func(s *store.Store) (err error) {
		past, err = stateAt(s, 58)
		return errors.Join(err, s.SetRetention(store.Retention{All: true}, false), s.AddIndex(t.Context(), store.IndexOffers),
			s.AddIndex(t.Context(), store.IndexExpiry), c.follow(s, 60, nil), compacted(s))
	}))
	job := storeJob(c, copyDisk(drive), 60, func(s *store.Store, acked *acks) (err error) {
		if s.Sequence() == 60 {
			err = s.Jump(t.Context(), to, store.JumpOptions{})
		}
		if err == nil {
			acked.committed.Store(63)
		}
		return err
	})
	job.ahead, job.discards, job.past = 2, true, func(s *store.Store) error {
		if now, err := stateAt(s, 58); err != nil || !slices.EqualFunc(now, past, bytes.Equal) {
			return errors.Join(err, errors.New("ledger 58 is not as it was"))
		}
		return nil
	}
	return job
}

func stateAt(s *store.Store, ledger uint32) (items [][]byte, err error) {
	snapshot, err := s.SnapshotAt(ledger)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	for item, err := range snapshot.ScanRawItems(store.Filter{}) {
		if err != nil {
			return nil, err
		}
		items = append(items, fmt.Append(nil, item))
	}
	return items, nil
}

// A watchedArchive counts the buckets that are opened, and fails once it has given some.
type watchedArchive struct {
	store.Archive
	sync.Mutex
	opened []string
	limit  int
	size   int64
}

func (a *watchedArchive) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	a.Lock()
	defer a.Unlock()
	if strings.HasPrefix(name, "bucket/") {
		if len(a.opened) == a.limit {
			return nil, io.ErrUnexpectedEOF
		}
		a.opened = append(a.opened, name)
	}
	return a.Archive.Open(ctx, name)
}

func (a *watchedArchive) Size(context.Context, string) int64 { return a.size }

func TestAJumpFetchesOnlyWhatItLacksAndGoesOnAfterACrash(t *testing.T) {
	t.Parallel()
	chain := chaintest.Generate(t, chaintest.Plan{Start: chaintest.DeepStart, Ledgers: 70})
	node, to := chain.Import(t), checkpointAt(chain, chain.Start+64)
	held := pathsIn(t, node.FS, bucketsDir, ".xdr")
	archive := &watchedArchive{Archive: to.Archive, limit: 7}
	to.Archive = archive
	if err := node.Jump(t.Context(), to, store.JumpOptions{}); err == nil || node.Sequence() != chain.Start {
		t.Fatalf("a failing archive gives %v", err)
	}
	node.Crash()
	held = append(held, pathsIn(t, node.FS, bucketsDir, ".xdr")...)
	kept := slices.ContainsFunc(archive.opened, func(name string) bool { return slices.Contains(held, bucketsDir+strings.TrimSuffix(name[15:], ".gz")) })
	archive.opened, archive.limit = nil, -1
	check(t, node.Jump(t.Context(), to, store.JumpOptions{}))
	for _, name := range archive.opened {
		if slices.Contains(held, bucketsDir+strings.TrimSuffix(name[15:], ".gz")) {
			t.Errorf("%s was fetched, although the store had it", name)
		}
	}
	if !kept {
		t.Error("the crash has lost all that the first attempt fetched")
	}
	mustFollow(t, node, chain.Metas, 0)
	node.MustVerify()
}

func TestAJumpIsRefusedWithNothingChanged(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	reset := chaintest.Generate(t, chaintest.Plan{Start: 63, Ledgers: 64, Seed: 1})
	node := chain.Import(t)
	mustFollow(t, node, chain.Between(64, 70), 0)
	other := chaintest.FS{Files: renamed(t, chain.Checkpoint().Archive.(*storetest.Archive).Files(), "another")}
	check(t, compacted(node.Store))
	before := treeOf(t, node.FS, storetest.Dir)
	for words, to := range map[string]store.Checkpoint{
		"not later":             checkpointAt(chain, 63),
		"test network's reset":  checkpointAt(reset, 127),
		`the network "another"`: {Archive: other},
		"not the trusted":       {Archive: chain.Checkpoint().Archive, Ledger: 127, TrustedHash: xdr.Hash{1}},
		"is not a checkpoint":   checkpointAt(chain, 100),
	} {
		if err := node.Jump(t.Context(), to, store.JumpOptions{}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	if !maps.Equal(treeOf(t, node.FS, storetest.Dir), before) {
		t.Error("a refused jump has changed the store")
	}
}

type smallDisk struct{ vfs.FS }

func (smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 1 << 30}, nil
}

func TestImportAndJumpCheckForRoom(t *testing.T) {
	t.Parallel()
	chain, o := signedChain(t), storetest.Options(smallDisk{vfs.NewMem()})
	archive := &watchedArchive{Archive: chain.Checkpoint().Archive, size: 1 << 30}
	_, err := store.Import(t.Context(), storetest.Dir, store.Checkpoint{Archive: archive, Ledger: 63}, o)
	wantClass(t, err, fault.ErrNoRoom, "needs about", "only 1.0 GiB free")
	s, err := store.Import(t.Context(), storetest.Dir, chain.Checkpoint(), o)
	check(t, err)
	defer s.Close()
	wantClass(t, s.Jump(t.Context(), store.Checkpoint{Archive: archive}, store.JumpOptions{}), fault.ErrNoRoom, "nothing was downloaded")
}

func TestAnIndexerGetsAJumpsChangesOrThereIsNoJump(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	follower, jumper := chain.Import(t), chain.Import(t)
	var tables [2]map[string]string
	indexer := func(n int) func(*store.CheckedLedger) error {
		tables[n] = map[string]string{} // of each key, its first and its newest entry
		return func(ledger *store.CheckedLedger) error {
			return ledger.EachRawChange(func(c store.RawChange) error {
				key := fmt.Sprintf("%v %x", c.List, c.Key)
				first, _, seen := strings.Cut(tables[n][key], "to")
				if !seen {
					first = fmt.Sprintf("%x", c.Before)
				}
				if tables[n][key] = first + "to" + fmt.Sprintf("%x", c.After); first == fmt.Sprintf("%x", c.After) {
					delete(tables[n], key)
				}
				return nil
			})
		}
	}
	_, err := follower.Follow(t.Context(), chain.Metas, store.FollowOptions{Until: 127, Checked: indexer(0)})
	check(t, err)
	hook := indexer(1)
	_, err = jumper.Follow(t.Context(), chain.Metas, store.FollowOptions{Until: 65, Checked: hook})
	check(t, err)
	jumper.Reopen()
	to := checkpointAt(chain, 127)
	wantClass(t, jumper.Jump(t.Context(), to, store.JumpOptions{}), fault.ErrIndexerBehind)
	wantClass(t, jumper.Jump(t.Context(), to, store.JumpOptions{Checked: func(*store.CheckedLedger) error { return io.ErrShortWrite }}), io.ErrShortWrite)
	check(t, jumper.Jump(t.Context(), to, store.JumpOptions{Checked: hook}))
	if len(tables[0]) == 0 || !maps.Equal(tables[0], tables[1]) {
		t.Errorf("following changes %d keys, and the jump %d", len(tables[0]), len(tables[1]))
	}
}

func TestAFalseArchiveCanBeUndone(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	forger, forged := chain.Import(t), new(storetest.Archive)
	mustFollow(t, forger, chain.Forge(t, 80, 47, ownKeys), 0)
	_, err := forger.Publish(t.Context(), forged)
	check(t, err)
	node := heeding(t, chain, store.Options{KeepHistory: &store.Retention{All: true}})
	mustFollow(t, node, chain.Between(64, 70), 0)
	check(t, node.Jump(t.Context(), store.Checkpoint{Archive: forged}, store.JumpOptions{}))
	wantConfirmed(t, node, 127, 66)
	_, err = node.Follow(t.Context(), chain.Between(128, 140), store.FollowOptions{})
	wantClass(t, err, store.ErrSuspect)
	check(t, repairToCheckpoint(t, node))
	wantConfirmed(t, node, 63, 63)
	check(t, node.Jump(t.Context(), checkpointAt(chain, 255), store.JumpOptions{}))
	mustFollow(t, node, chain.Between(256, 259), 0)
	wantConfirmed(t, node, 259, 255)
	node.MustVerify()
}

func TestJumpsJoinTheRealStreamsOfTestnet(t *testing.T) {
	t.Parallel()
	streams := vectors.TestnetStreams(t)
	node := chaintest.Import(t, streams[0]).With(store.Options{KeepHistory: &store.Retention{All: true}})
	for _, index := range []store.Index{store.IndexOffers, store.IndexAssets, store.IndexSigners, store.IndexExpiry} {
		check(t, node.AddIndex(t.Context(), index))
	}
	states := map[uint32][][]byte{}
	for i, stream := range streams {
		if i > 0 {
			check(t, node.Jump(t.Context(), store.Checkpoint{Archive: chaintest.FS{Files: os.DirFS(stream.Archive)}, Ledger: stream.Start}, store.JumpOptions{}))
		}
		mustFollow(t, node, vectors.Records(t, stream.File), 0)
		var err, lastErr error
		states[stream.Start], err = stateAt(chaintest.Import(t, stream).Store, stream.Start)
		states[stream.Last], lastErr = stateAt(node.Store, stream.Last)
		check(t, errors.Join(err, lastErr))
	}
	node.MustVerify()
	for ledger, want := range states {
		if got, err := stateAt(node.Store, ledger); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("ledger %d has %d entries, want %d: %v", ledger, len(got), len(want), err)
		}
	}
	wantClass(t, readAt(node, 1000), store.ErrNotKept, "from ledger 887 to ledger 1790")
	wantConfirmed(t, node, 2595, 2592)
}

func TestOnlyAJumpThatSucceedsDropsASealedLedger(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	node, to := chain.Import(t), checkpointAt(chain, 127)
	ledger := node.Next()
	_, err := node.Seal(t.Context(), ledger, ledger.Protocol())
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wantClass(t, node.Jump(ctx, to, store.JumpOptions{Checked: func(*store.CheckedLedger) error { cancel(); return nil }}), context.Canceled)
	if node.Crash(); node.Pending() == nil {
		t.Fatal("a failed jump has dropped the sealed ledger")
	}
	check(t, node.Jump(t.Context(), to, store.JumpOptions{}))
	for range 2 {
		if node.MustVerify(); node.Pending() != nil || node.Sequence() != 127 {
			t.Fatalf("the store is at ledger %d with %v", node.Sequence(), node.Pending())
		}
		node.Crash()
	}
}

// A pausingSource calls pause before it gives a ledger.
type pausingSource struct {
	chaintest.Metas
	before uint32
	pause  func()
}

func (p pausingSource) Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		for raw, err := range p.Metas.Ledgers(ctx, from) {
			if from++; from-1 == p.before {
				p.pause()
			}
			if !yield(raw, err) {
				return
			}
		}
	}
}

func TestAFollowerConfirmsNoJumpThatIsMadeBesideIt(t *testing.T) {
	t.Parallel()
	chain := signedChain(t)
	forger, forged := chain.Import(t), new(storetest.Archive)
	mustFollow(t, forger, chain.Forge(t, 126, 1, ownKeys), 0)
	check(t, errorOf(forger.Publish(t.Context(), forged)))
	node := heeding(t, chain, store.Options{})
	mustFollow(t, node, chain.Between(64, 126), 0)
	source := pausingSource{chain.Between(127, 140), 127, func() {
		if err := node.Jump(t.Context(), store.Checkpoint{Archive: forged}, store.JumpOptions{}); err != nil {
			t.Error(err)
		}
	}}
	check(t, errorOf(node.Follow(t.Context(), source, store.FollowOptions{Until: 126})))
	wantConfirmed(t, node, 127, 122)
}
