package simulation

// The steps that an operator takes.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/core/publish"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

var allIndexes = []store.Index{
	store.IndexOffers, store.IndexAssets, store.IndexSigners, store.IndexSponsors, store.IndexClaimants, store.IndexExpiry, store.IndexBalances, store.IndexCode,
}

// checkpoint returns the subject's last checkpoint, or zero.
func (s *simulation) checkpoint() uint32 { return max((s.at+1)/64*64, 1) - 1 }

func (s *simulation) compact() {
	_, err := s.subject.Compact(s.Context(), store.CompactOptions{Compress: s.compresses})
	s.check(err)
	s.flushed = s.at
}

func (s *simulation) verify(node *store.Store) {
	_, err := node.Verify(s.Context())
	s.check(err)
}

func (s *simulation) backup() {
	const dir = "/backup"
	s.check(s.disk.RemoveAll(dir))
	_, err := s.subject.Backup(s.Context(), dir)
	s.check(err)
	copied, err := store.Open(dir, s.options())
	s.check(err)
	s.verify(copied)
	s.compareStore(copied)
	s.check(errors.Join(copied.Close(), s.disk.RemoveAll(dir)))
}

func (s *simulation) publish() {
	_, err := s.subject.Publish(s.Context(), &s.archive)
	s.check(err)
	s.comparePublished(&s.archive, s.checkpoint())
	// From now on the store keeps its checkpoints for a publisher.
	s.queueFrom(cmp.Or(s.unpublished, s.checkpoint()))
}

func (s *simulation) comparePublished(archive store.Archive, checkpoint uint32) {
	imported, err := store.Import(s.Context(), storetest.Dir, store.Checkpoint{Archive: archive, Ledger: checkpoint}, storetest.Options(vfs.NewMem()))
	s.check(err)
	defer imported.Close()
	snapshot, err := imported.Snapshot()
	s.check(err)
	s.compareSnapshot(snapshot, s.chain[checkpoint])
}

func (s *simulation) queueFrom(checkpoint uint32) {
	var queue version.Queue
	queue.From.Store(checkpoint)
	(*writer.Writer)(s.subject).Storage().Queue.Store(&queue)
	s.check(s.subject.DeleteRecord([]byte("any write stores the hold")))
	s.unpublished = checkpoint
}

// publishQueue needs every checkpoint since it last ran, whatever has happened to the store in between.
func (s *simulation) publishQueue() {
	w := (*writer.Writer)(s.subject)
	for ; s.unpublished <= s.at; s.unpublished += 64 {
		var archive storetest.Archive
		s.check(w.Reading(s.Context(), func(ctx context.Context, v *version.Version) error {
			_, err := publish.Checkpoint(ctx, w.Storage(), v, s.unpublished, &archive)
			return err
		}))
		s.comparePublished(&archive, s.unpublished)
	}
	s.queueFrom(s.unpublished)
}

// saveRecord uses keys that no ledger writes, so a ledger under way ends up with them too.
func (s *simulation) saveRecord() {
	key, value := fmt.Sprint("vote", s.IntN(few)), fmt.Sprint(s.Int())
	s.records[s.at] = maps.Clone(s.records[s.at])
	models := []records{s.records[s.at]}
	if s.draft != nil {
		models = append(models, s.draft.records)
	}
	if s.oneIn(3) {
		s.check(s.subject.DeleteRecord([]byte(key)))
		for _, model := range models {
			delete(model, key)
		}
		return
	}
	s.check(s.subject.PutRecord([]byte(key), []byte(value)))
	for _, model := range models {
		model[key] = value
	}
}

func (s *simulation) addIndex() {
	index := pick(s, allIndexes...)
	s.note("%s", index)
	s.check(s.subject.AddIndex(s.Context(), index))
	s.indexes[index] = true
}

func (s *simulation) dropIndex() {
	index := pick(s, allIndexes...)
	s.note("%s", index)
	s.check(s.subject.DropIndex(s.Context(), index))
	delete(s.indexes, index)
}

func (s *simulation) retention() store.Retention {
	return pick(s, []store.Retention{
		{All: true}, {All: true}, {Ledgers: 1000}, {Ledgers: 140}, {Ledgers: 45}, {Ledgers: 3}, {},
		{Age: 12 * time.Second}, {Age: 50 * time.Second}, {Age: 6 * time.Minute},
	}...)
}

func (s *simulation) changeWindow() {
	keep, old := s.retention(), s.past.keep
	s.note("%v", keep)
	narrowed := s.past
	narrowed.next = &keep
	narrowed.moveWindow(s.chain[:s.at+1])
	mustTrim := narrowed.oldest > s.past.oldest && keep != store.Retention{}
	if err := s.subject.SetRetention(keep, false); (err != nil) != mustTrim {
		s.Fatalf("the window would start at ledger %d in place of %d, and setting it gives %v", narrowed.oldest, s.past.oldest, err)
	}
	switch {
	case mustTrim && s.oneIn(2):
	case keep.All || !old.All && keep.Ledgers >= old.Ledgers && keep.Age >= old.Age:
		s.past.keep, s.past.next = keep, nil
	default:
		s.check(s.subject.SetRetention(keep, true))
		s.past.next = &keep
	}
}

func (s *simulation) openSnapshot() {
	ledger := pick(s, s.at, s.keptLedger())
	snapshot, err := s.subject.SnapshotAt(ledger)
	s.check(err)
	s.readers = append(s.readers, reader{snapshot, s.chain[ledger]})
}

func (s *simulation) closeSnapshot() {
	s.readers[0].Close()
	s.readers = s.readers[1:]
}

// stop closes the subject, which ends its snapshots, an open ledger and a window that no ledger has stored.
func (s *simulation) stop() {
	s.check(s.subject.Close())
	if s.readers, s.past.next, s.heard = nil, nil, 0; s.isOpen() {
		s.draft = nil
	}
}

func (s *simulation) openSubject() {
	var err error
	s.subject, err = store.Open(storetest.Dir, s.options())
	s.check(err)
	s.sizeCaches()
}

// resumeDraft finds the sealed ledger again after a restart.
func (s *simulation) resumeDraft() {
	switch pending := s.subject.Pending(); {
	case (pending != nil) != s.isSealed():
		s.Fatalf("a ledger is pending: %v, want %v", pending != nil, s.isSealed())
	case pending != nil && pending.BucketListHash() != s.draft.sealed.BucketListHash():
		s.Fatal("the pending ledger has another hash than when it was sealed")
	case pending != nil:
		s.draft.sealed = pending
	}
}

func (s *simulation) reopen() {
	s.stop()
	s.openSubject()
	s.resumeDraft()
}

func (s *simulation) powerCut() {
	s.cutDuring(1, func() {})
	s.resumeDraft()
}

// listen starts a feed, or checks that it has every change since it was last read, with or without history.
func (s *simulation) listen() {
	if s.heard == 0 {
		(*writer.Writer)(s.subject).Listen()
	} else if s.heard < s.at {
		last, err := s.subject.Snapshot()
		s.check(err)
		defer last.Close()
		var want []store.EntryChange
		for n := s.heard; n < s.at; n++ {
			want = append(want, differences(s.chain[n], s.chain[n+1])...)
		}
		s.compareChanges(last, store.ChangeFilter{Since: s.heard, Filter: modelled}, want)
	}
	s.heard = s.at
}
