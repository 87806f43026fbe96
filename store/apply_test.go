package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
)

// This needs no vectors: the SDK module has the archive, and these ledgers have no transactions.
func TestNodeSealsFuturenetLedgersToTheirHashes(t *testing.T) {
	files := vectors.Futurenet(t)
	file, err := os.Open(filepath.Join(files, archive.HeadersPath(247360)))
	check(t, err)
	defer file.Close()
	headers, err := archive.ReadHeaders(file, 247364)
	check(t, err)

	node := chaintest.Import(t, vectors.Stream{Archive: files, Start: 247359})
	for _, want := range headers {
		sealed, err := node.Seal(t.Context(), node.Next(), 25)
		check(t, err)
		if sealed.BucketListHash() != want.Header.BucketListHash {
			t.Fatalf("ledger %d sealed to %x, want %x", want.Header.LedgerSeq, sealed.BucketListHash(), want.Header.BucketListHash)
		}
		if sealed.Header().SkipList != want.Header.SkipList {
			t.Errorf("ledger %d has the skip list %x", want.Header.LedgerSeq, sealed.Header().SkipList)
		}
		wrong := want.Header
		wrong.BucketListHash[0]++
		if err := sealed.Commit(wrong); !errors.Is(err, store.ErrHashMismatch) || node.Pending() != sealed {
			t.Fatalf("a wrong header gave %v", err)
		}
		check(t, sealed.Commit(want.Header))
	}
	if node.Sequence() != 247364 {
		t.Errorf("the store is at ledger %d", node.Sequence())
	}
}

func TestEvictedKeysComeInTheMetasOrder(t *testing.T) {
	stream := vectors.Synthetic(t, "p27")
	node := chaintest.Import(t, stream)
	compared := 0
	for _, closed := range vectors.Ledgers(t, stream.File)[:100] {
		// Sealing the ledger without its transactions evicts the same keys, unless those save one or change a setting.
		sealed, err := node.Seal(t.Context(), node.Next(), 27)
		check(t, err)
		got, want := sealed.Evicted(), closed.V2.EvictedKeys
		check(t, sealed.Abort())
		check(t, node.Apply(t.Context(), closed))
		equal := func(a, b xdr.LedgerKey) bool { return a.Equals(b) }
		sameSet := len(got) == len(want) && !slices.ContainsFunc(got, func(key xdr.LedgerKey) bool { return !slices.ContainsFunc(want, key.Equals) })
		if sameSet && len(want) > 2 {
			if compared++; !slices.EqualFunc(got, want, equal) {
				t.Errorf("ledger %d: the order differs", closed.LedgerSequence())
			}
		}
	}
	if compared < 10 {
		t.Errorf("only %d ledgers could be compared", compared)
	}
}

func TestRefusedLedgerLeavesNoTrace(t *testing.T) {
	stream := chaintest.Generate(t, deepPlan(40)).Write(t)
	node := chaintest.Import(t, stream)
	ledgers := vectors.Ledgers(t, stream.File)
	rehash := func(l *xdr.LedgerCloseMetaV2) {
		hashed, _ := rawxdr.EncodeHeader(l.LedgerHeader.Header)
		l.LedgerHeader = hashed.Entry()
	}
	for i, c := range []struct {
		spoil    func(*xdr.LedgerCloseMetaV2)
		mismatch bool
		want     string
	}{
		{func(l *xdr.LedgerCloseMetaV2) { l.TxProcessing = nil }, true, "not committed"},
		{func(l *xdr.LedgerCloseMetaV2) { l.LedgerHeader.Header.BucketListHash[0]++; rehash(l) }, true, "its changes give"},
		{func(l *xdr.LedgerCloseMetaV2) { l.LedgerHeader.Header.FeePool++ }, true, "but claims"},
		{func(l *xdr.LedgerCloseMetaV2) { l.LedgerHeader.Header.PreviousLedgerHash[0]++; rehash(l) }, true, "another network"},
		{func(l *xdr.LedgerCloseMetaV2) { l.EvictedKeys = append(l.EvictedKeys, sample.Key(dataB)) }, true, "evicted"},
		{func(l *xdr.LedgerCloseMetaV2) { l.LedgerHeader.Header.LedgerSeq++ }, false, "gap"},
		{func(l *xdr.LedgerCloseMetaV2) { l.LedgerHeader.Header.LedgerSeq-- }, false, "already"},
		{func(l *xdr.LedgerCloseMetaV2) { l.TxSet.V1TxSet = nil }, false, "malformed"},
	} {
		spoiled := *ledgers[i].V2
		c.spoil(&spoiled)
		err := node.Apply(t.Context(), xdr.LedgerCloseMeta{V: 2, V2: &spoiled})
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, store.ErrHashMismatch) != c.mismatch {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
		check(t, node.Apply(t.Context(), ledgers[i]))
	}
	_, err := node.Follow(t.Context(), chaintest.Metas(vectors.Records(t, stream.File)), store.FollowOptions{})
	check(t, err)
	checkEnd(t, node, stream)
}

func TestFalseClaimsOfWhatExistedDoNotChangeTheResult(t *testing.T) {
	stream := chaintest.Generate(t, deepPlan(40)).Write(t)
	node := chaintest.Import(t, stream)
	falsified := 0
	for _, ledger := range vectors.Ledgers(t, stream.File)[:20] {
		for i, tx := range ledger.V2.TxProcessing {
			if fee := tx.FeeProcessing; len(fee) == 2 && fee[1].Updated != nil {
				ledger.V2.TxProcessing[i].FeeProcessing = xdr.LedgerEntryChanges{{Type: xdr.LedgerEntryChangeTypeLedgerEntryCreated, Created: fee[1].Updated}}
				falsified++
			}
		}
		check(t, node.Apply(t.Context(), ledger))
	}
	if node.MustVerify(); falsified == 0 {
		t.Error("no update was passed off as a creation")
	}
}

func TestFollowSkipsCountsAndStops(t *testing.T) {
	stream := chaintest.Generate(t, chaintest.Plan{Start: 63, Ledgers: 30}).Write(t)
	node, metas := chaintest.Import(t, stream), chaintest.Metas(vectors.Records(t, stream.File))
	foreign := chaintest.Generate(t, chaintest.Plan{Seed: 1, Start: 63, Ledgers: 30}).Metas
	for _, c := range []struct {
		source chaintest.Metas
		until  uint32
		stats  store.FollowStats
		err    string
	}{
		{metas, 10, store.FollowStats{Applied: 10}, ""},
		{metas, 10, store.FollowStats{}, ""},
		{metas, 15, store.FollowStats{Applied: 5, Skipped: 10}, ""},
		{metas, 14, store.FollowStats{}, "already"},
		{metas[:20], 30, store.FollowStats{Applied: 5, Skipped: 15}, "the source ended"},
		{metas[21:], 30, store.FollowStats{}, "gap"},
		{foreign[:20], 30, store.FollowStats{Skipped: 19}, "another network"},
		{chaintest.Metas{metas[20], metas[21][:500]}, 30, store.FollowStats{Applied: 1}, "malformed"},
	} {
		stats, err := node.Follow(t.Context(), c.source, store.FollowOptions{Until: stream.Start + c.until})
		if stats != c.stats || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("got %+v and %v, want %+v and %q", stats, err, c.stats, c.err)
		}
	}
}
