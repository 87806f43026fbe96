package storetest_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/source"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

func TestQuickEvictionEvictsWithinEightLedgersOfExpiry(t *testing.T) {
	node := storetest.Genesis(t, 25, storetest.QuickEviction(), storetest.Account(1, 5), storetest.TrustLine(1, storetest.Asset(1), 7),
		storetest.Offer(1, 1, storetest.Asset(1), storetest.Asset(2), 3, xdr.Price{N: 1, D: 1}))
	for round := range 20 {
		kept, gone := storetest.Code([]byte{byte(round)}), storetest.Data(round, "a", storetest.Temporary, "x")
		liveUntil := node.Sequence() + 1 + uint32(round%3)
		node.Write(kept, storetest.TTL(kept, liveUntil), gone, storetest.TTL(gone, liveUntil))
		node.IdleUntil(liveUntil)
		if node.Idle(8); node.Lookup(kept).Status != store.Archived || node.Lookup(gone).Status != store.Absent {
			t.Fatalf("at ledger %d the entries are %v and %v", node.Sequence(), node.Lookup(kept).Status, node.Lookup(gone).Status)
		}
	}
}

func TestBuildersDoNotPanicOnAMalformedEntry(t *testing.T) {
	node, malformed := storetest.Genesis(t, 25), xdr.LedgerEntry{}
	ledger := node.Next()
	if _, _, err := ledger.Get(storetest.Key(malformed)); err == nil {
		t.Error("its key was read")
	}
	if _, err := ledger.Update(storetest.Put(malformed, storetest.TTL(malformed, 9))); err == nil {
		t.Error("it was written")
	}
}

// A flaw is a mistake that a node's developer can make.
type flaw int

const (
	none flaw = iota
	forgetsPending
	writesMetaLate
	countsInMemory
	panics
)

var network = store.Network{Passphrase: storetest.Passphrase, Protocol: 25}

func (f flaw) node(m *storetest.Machine) error {
	s, err := m.Open(network)
	if err != nil {
		return err
	}
	defer s.Close()
	for count := 1; s.Sequence() < 4 && err == nil; count++ {
		sealed := s.Pending()
		if sealed != nil && f == panics {
			panic("a ledger is pending")
		}
		if sealed == nil || f == forgetsPending {
			if sealed, err = f.seal(s, count); err != nil {
				return err
			}
		}
		err = f.commit(sealed, m.Lake)
	}
	return err
}

func (f flaw) seal(s *store.Store, count int) (*store.Sealed, error) {
	ledger, err := s.Begin(s.Sequence() + 1)
	if err != nil {
		return nil, err
	}
	if f != countsInMemory {
		count = int(s.Sequence())
	}
	if _, err := ledger.Update(func(tx *txn.Tx) error { return tx.PutRecord([]byte("count"), []byte{byte(count)}) }); err != nil {
		return nil, err
	}
	return s.Seal(context.Background(), ledger, ledger.Protocol())
}

func (f flaw) commit(sealed *store.Sealed, lake *storetest.Lake) error {
	meta, err := sealed.Meta(sealed.Header(), nil)
	if err != nil {
		return err
	}
	raw, err := meta.MarshalBinary()
	write := func() error { return source.WriteLedger(context.Background(), lake.Tree, network.Passphrase, raw) }
	if f == writesMetaLate {
		return errors.Join(err, sealed.Commit(sealed.Header()), write())
	}
	return errors.Join(err, write(), sealed.Commit(sealed.Header()))
}

func TestASoundNodeSurvivesACutAtEveryWrite(t *testing.T) {
	t.Parallel()
	storetest.CutPower(t, storetest.Cuts{}, none.node)
}

// A failure catches what would end a test.
type failure struct {
	testing.TB
	message string
}

func (f *failure) Fatalf(format string, args ...any) {
	f.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func failureOf(t *testing.T, cuts storetest.Cuts, f flaw) string {
	caught := &failure{TB: t}
	var running sync.WaitGroup
	running.Go(func() { storetest.CutPower(caught, cuts, f.node) })
	running.Wait()
	return caught.message
}

func TestAFlawIsCaughtAndReplayedAlone(t *testing.T) {
	t.Parallel()
	for f, cause := range map[flaw]string{
		forgetsPending: "get it from Pending", writesMetaLate: "the lake's file", countsInMemory: `the record "count"`, panics: "a ledger is pending",
	} {
		message := failureOf(t, storetest.Cuts{Seed: 7}, f)
		named := regexp.MustCompile(`Cuts\{Seed: 7, Only: "(.+)"\}`).FindStringSubmatch(message)
		if named == nil || !strings.Contains(message, cause) {
			t.Fatalf("flaw %d gives %q", f, message)
		}
		if again := failureOf(t, storetest.Cuts{Seed: 7, Only: named[1]}, f); !strings.Contains(again, cause) {
			t.Errorf("flaw %d at %q alone gives %q", f, named[1], again)
		}
	}
	if message := failureOf(t, storetest.Cuts{Only: "sync nothing 1"}, none); !strings.Contains(message, "picks none") {
		t.Errorf("an unknown write gives %q", message)
	}
}

func TestAFollowerReadsTheArchiveAndTheLake(t *testing.T) {
	node, lake := storetest.Genesis(t, 25), storetest.NewLake(t)
	var archive storetest.Archive
	node.IdleUntil(63)
	_, err := node.Publish(t.Context(), &archive)
	storetest.Check(t, err)
	for range 3 {
		sealed, err := none.seal(node.Store, 0)
		storetest.Check(t, err)
		storetest.Check(t, none.commit(sealed, lake))
	}
	follower := storetest.Import(t, store.Checkpoint{Archive: &archive})
	_, err = follower.Follow(t.Context(), lake.Source(), store.FollowOptions{Until: 66})
	if storetest.Check(t, err); follower.Header().BucketListHash != node.Header().BucketListHash {
		t.Errorf("the follower is at ledger %d", follower.Sequence())
	}
}
