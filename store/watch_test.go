package store_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestOnCommitHearsOfEachCommitUntilStopped(t *testing.T) {
	n := storetest.Genesis(t, 25)
	var all, first []uint32
	defer (*writer.Writer)(n.Store).OnCommit(func(ledger uint32, _ time.Duration) {
		snapshot, err := n.Snapshot()
		storetest.Check(t, err)
		defer snapshot.Close()
		if all = append(all, ledger); snapshot.Sequence() != ledger {
			t.Errorf("a snapshot taken for ledger %d is of ledger %d", ledger, snapshot.Sequence())
		}
	})()
	var stop func()
	stop = (*writer.Writer)(n.Store).OnCommit(func(ledger uint32, _ time.Duration) {
		first = append(first, ledger)
		stop()
	})
	n.Write()
	stop() // stopping twice stops no other watcher

	aborted, err := n.Seal(t.Context(), n.Next(), 25)
	storetest.Check(t, err)
	storetest.Check(t, aborted.Abort())
	n.IdleUntil(4)
	if !slices.Equal(all, []uint32{2, 3, 4}) || !slices.Equal(first, []uint32{2}) {
		t.Errorf("heard of %v, and until stopped of %v", all, first)
	}
}
