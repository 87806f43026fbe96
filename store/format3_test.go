package store_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/service"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// The fixture of format 3 is never regenerated. It followed signed ledgers up to 70, jumped to 127 and followed on to
// 180. As a node it then closed ledgers up to 260, with the workload of format 2, and sealed 261. It has all history, a
// list of validators, eight indexes, a record from outside a ledger, and checkpoints queued from 127 on. Ledger 181
// wrote a token's balance and an instance, which have been archived since. hashes.txt has the bucket list hashes of
// ledgers 261 to 330, from a run that was never interrupted.
const format3 = "testdata/format3"

var format3Holder, format3Wasm = xdr.ScAddress{AccountId: new(sample.AccountID(3))}, xdr.Hash(sample.ID(3))

func TestFormat3OpensVerifiesAndContinues(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "store")
	check(t, os.CopyFS(dir, os.DirFS(format3+"/store")))
	before := treeOf(t, vfs.Default, dir)
	s, err := store.Open(dir, &store.Options{ReadOnly: true})
	check(t, err)
	readFormat3(t, s)
	if check(t, s.Close()); !maps.Equal(treeOf(t, vfs.Default, dir), before) {
		t.Error("opening to read changed the store")
	}

	s = openFormat2(t, dir)
	sealed := s.Pending()
	for i, want := range strings.Fields(string(contentOf(t, vfs.Default, format3+"/hashes.txt"))) {
		if i > 0 {
			sealed = sealFixtureLedger(t, s, format2Traffic)
		}
		if sealed == nil || sealed.BucketListHash().HexString() != want {
			t.Fatalf("ledger %d is not sealed with the hash %s", 261+i, want)
		}
		check(t, sealed.Commit(sealed.Header()))
	}
	readFormat3(t, s)

	var published storetest.Archive
	publisher, err := service.Start(s, service.Options{PublishTo: &published})
	check(t, err)
	check(t, publisher.Shutdown(t.Context()))
	for _, checkpoint := range []uint32{127, 191, 255, 319} {
		if has, _ := published.Has(t.Context(), archive.StatePath(checkpoint)); !has {
			t.Errorf("checkpoint %d was not queued", checkpoint)
		}
	}
}

func readFormat3(t *testing.T, s *store.Store) {
	check(t, verified(s))
	history, historyErr := s.History()
	indexes, indexesErr := s.Indexes()
	vote, voteErr := s.GetRecord([]byte("vote"))
	check(t, errors.Join(historyErr, indexesErr, voteErr))
	if history.Oldest != 1 || !slices.Equal(history.Gaps, []store.Gap{{First: 71, Last: 126}}) || len(indexes) != 8 || string(vote) != "for 261" {
		t.Errorf("the history is %+v, the indexes %v and the vote %q", history, indexes, vote)
	}
	if confirmed := s.Confirmation(); confirmed.Ledger < 170 || confirmed.Validators == 0 || confirmed.Suspect != nil {
		t.Errorf("the confirmation is %+v", confirmed)
	}
	for _, ledger := range []uint32{1, 70, 127, 181} {
		past, err := s.SnapshotAt(ledger)
		check(t, err)
		if entries := mapAll(t, past.ScanRawItems(store.Filter{}), func(item store.RawItem) uint32 { return rawxdr.LastModified(item.Entry) }); slices.Max(entries) != ledger {
			t.Errorf("the newest entry of ledger %d is from ledger %d", ledger, slices.Max(entries))
		}
		past.Close()
	}
	snapshot, err := s.Snapshot()
	check(t, err)
	defer snapshot.Close()
	for _, filter := range []store.Filter{{Holders: []xdr.ScAddress{format3Holder}}, {Wasm: &format3Wasm}} {
		filter.Passed = func(xdr.LedgerEntryView) error { return errors.New("the scan read an entry that it did not return") }
		if got := mapAll(t, snapshot.Scan(filter), func(item store.Item) uint32 { return uint32(item.Status) }); !slices.Equal(got, []uint32{uint32(store.Archived)}) {
			t.Errorf("an index gives entries with the statuses %v", got)
		}
	}
}
