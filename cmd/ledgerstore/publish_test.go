package main

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/historyarchive"
	"github.com/stellar/go-stellar-sdk/ingest"
	"github.com/stellar/go-stellar-sdk/network"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestPublishImportedCheckpoint(t *testing.T) {
	t.Parallel()
	checkPublished(importing(t, futurenetCheckpoint(t)), futurenetStart)
}

func TestPublishFollowedCheckpoint(t *testing.T) {
	t.Parallel()
	stream := vectors.FuturenetStream(t)
	o, checkpoint := importing(t, stream), stream.Start+64
	o.run("follow", "--from", stream.File, "--until", decimal(checkpoint))
	o.run("compact", "--compress")
	checkPublished(o, checkpoint)
}

// checkPublished holds a replica, and the SDK's reading of what is published, against futurenet's own archive.
func checkPublished(o *operator, ledger uint32) {
	t, published := o.t, o.t.TempDir()
	o.run("publish", "--to", published)
	replica := newOperator(t)
	replica.run("import", "--archive", published)
	replica.wantAt(vectors.Futurenet(t), ledger)

	want := readWithSDK(t, vectors.Futurenet(t), ledger)
	if len(want.live) == 0 || len(want.archived) == 0 {
		t.Fatal("the network's checkpoint should have entries in both lists")
	}
	for reader, got := range map[string]bothLists{"the SDK": readWithSDK(t, published, ledger), "the replica": readStore(t, replica.dir)} {
		if !sameEntries(got.live, want.live) || !sameEntries(got.archived, want.archived) {
			t.Errorf("%s has %d live and %d archived entries, which differ from the network's %d and %d",
				reader, len(got.live), len(got.archived), len(want.live), len(want.archived))
		}
	}
}

// bothLists holds each entry's XDR.
type bothLists struct{ live, archived []string }

func sameEntries(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func readWithSDK(t *testing.T, dir string, ledger uint32) (lists bothLists) {
	archive, err := historyarchive.Connect("file://"+dir, historyarchive.ArchiveOptions{NetworkPassphrase: network.FutureNetworkPassphrase})
	storetest.Check(t, err)
	for entry, err := range ingest.NewHotArchiveIterator(t.Context(), archive, ledger) {
		storetest.Check(t, err)
		lists.archived = append(lists.archived, string(sample.XDR(entry)))
	}
	changes, err := ingest.NewCheckpointChangeReader(t.Context(), archive, ledger)
	storetest.Check(t, err)
	defer changes.Close()
	storetest.Check(t, changes.VerifyBucketList(archivedHeader(t, dir, ledger).Header.BucketListHash))
	for {
		change, err := changes.Read()
		if errors.Is(err, io.EOF) {
			return lists
		}
		storetest.Check(t, err)
		lists.live = append(lists.live, string(sample.XDR(change.Post)))
	}
}

func readStore(t *testing.T, dir string) (lists bothLists) {
	s, err := store.Open(dir, &store.Options{ReadOnly: true})
	storetest.Check(t, err)
	defer s.Close()
	snapshot, err := s.Snapshot()
	storetest.Check(t, err)
	defer snapshot.Close()
	for item, err := range snapshot.Scan(store.Filter{}) {
		storetest.Check(t, err)
		list := &lists.live
		if item.Status == store.Archived {
			list = &lists.archived
		}
		*list = append(*list, string(sample.XDR(item.Entry)))
	}
	return lists
}
