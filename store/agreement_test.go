package store_test

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

var check = storetest.Check

// agree follows a stream to its end. The store commits a ledger only if it gets its header's hash and evicted keys.
func agree(t *testing.T, stream vectors.Stream) (applied int) {
	node := chaintest.Import(t, stream)
	stats, err := node.Follow(t.Context(), chaintest.Metas(vectors.Records(t, stream.File)), store.FollowOptions{})
	check(t, err)
	checkEnd(t, node, stream)
	return stats.Applied
}

func checkEnd(t *testing.T, node *storetest.Node, stream vectors.Stream) {
	t.Helper()
	metas := vectors.Records(t, stream.File)
	var last meta.Ledger
	check(t, last.Parse(metas[len(metas)-1]))
	want := last.Header.Header
	if got := node.Header(); uint32(got.LedgerSeq) != stream.Last || got.BucketListHash != want.BucketListHash {
		t.Fatalf("ended at ledger %d with %x, want ledger %d with %x", got.LedgerSeq, got.BucketListHash, stream.Last, want.BucketListHash)
	}
	node.MustVerify()
	if stream.StateSHA256 == "" {
		return
	}
	snapshot, err := node.Snapshot()
	check(t, err)
	defer snapshot.Close()
	sum := sha256.New()
	for entry, err := range snapshot.ScanRaw(store.Filter{}) {
		check(t, err)
		sum.Write(record.Append(nil, entry))
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != stream.StateSHA256 {
		t.Errorf("the state hashes to %s, want %s", got, stream.StateSHA256)
	}
}

func agreeAll(t *testing.T, streams []vectors.Stream) {
	applied := make([]int, len(streams))
	t.Run("stream", func(t *testing.T) {
		for i, stream := range streams {
			t.Run(stream.Name, func(t *testing.T) {
				t.Parallel()
				applied[i] = agree(t, stream)
			})
		}
	})
	total := 0
	for _, n := range applied {
		total += n
	}
	t.Logf("%d ledgers of %d streams matched", total, len(streams))
}

func TestAgreesWithFuturenet(t *testing.T) { agreeAll(t, []vectors.Stream{vectors.FuturenetStream(t)}) }
func TestAgreesWithTestnet(t *testing.T)   { agreeAll(t, vectors.TestnetStreams(t)) }
func TestAgreesWithSynthetic(t *testing.T) { agreeAll(t, vectors.SyntheticStreams(t)) }

func TestAgreesWithPubnetTraffic(t *testing.T) { agreeAll(t, []vectors.Stream{vectors.Graft(t)}) }

func TestAgreesAtProtocols29And30(t *testing.T) {
	agreeAll(t, []vectors.Stream{vectors.Recent(t, "p30"), vectors.Recent(t, "p29-upgrade")})
}

func TestAgreesWithStellarCore(t *testing.T) {
	streams, _ := vectors.CoreStreams(t)
	agreeAll(t, streams)
}

func TestAgreesWithStellarCoreFromLaterStates(t *testing.T) {
	_, resumed := vectors.CoreStreams(t)
	agreeAll(t, resumed)
}

// interrupted applies streams one ledger at a time, with something done after each.
func interrupted(t *testing.T, after func(*testing.T, *storetest.Node)) {
	apply := func(t *testing.T, stream vectors.Stream) {
		node := chaintest.Import(t, stream)
		for _, ledger := range vectors.Ledgers(t, stream.File) {
			if ledger.LedgerSequence() > node.Sequence() {
				check(t, node.Apply(t.Context(), ledger))
				after(t, node)
			}
		}
		checkEnd(t, node, stream)
	}
	t.Parallel()
	t.Run("generated", func(t *testing.T) { apply(t, chaintest.Generate(t, deepPlan(100)).Write(t)) })
	t.Run("recorded", func(t *testing.T) {
		for _, stream := range eventfulStreams(t) {
			t.Run(stream.Name, func(t *testing.T) {
				t.Parallel()
				apply(t, stream)
			})
		}
	})
}

func eventfulStreams(t *testing.T) []vectors.Stream {
	if vectors.All() {
		return slices.Concat([]vectors.Stream{vectors.FuturenetStream(t)}, vectors.TestnetStreams(t), vectors.SyntheticStreams(t))
	}
	return []vectors.Stream{vectors.FuturenetStream(t), vectors.Synthetic(t, "p22-upgrade"), vectors.Synthetic(t, "p25-deep")}
}

func TestRestartAtEveryLedgerChangesNoHash(t *testing.T) {
	interrupted(t, func(_ *testing.T, node *storetest.Node) { node.Reopen() })
}

func TestCompressingOnTheWayChangesNoHash(t *testing.T) {
	interrupted(t, func(t *testing.T, node *storetest.Node) {
		if node.Sequence()%13 == 0 {
			_, err := node.Compact(t.Context(), store.CompactOptions{Compress: true})
			check(t, err)
		}
	})
}
