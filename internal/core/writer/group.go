package writer

// Every ledger becomes durable as part of a group. A node's ledger is a group of one, and so is a follower's at the tip
// of the network. While a follower catches up, a group holds many ledgers: it then writes each key once, and only the
// buckets that its last ledger names.
//
// A group is written in this order, so that a crash at any point leaves the ledger before it or its last:
//
//  1. Each ledger's buckets are made, as synced files or in memory, and its header is checked. Its deeper merges start.
//  2. The buckets in memory that the last ledger names are written and synced. Its meta is written too.
//  3. One synced batch holds their catalog records, the entries, the levels, the futures and the headers.
//  4. The spare manifest follows, and at a checkpoint the file that names it.
//  5. Readers get a view of the last ledger, and files that only earlier ledgers needed are deleted.

import (
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
)

// groupTime is about the longest that a checked ledger waits to become durable.
const groupTime = 500 * time.Millisecond

// A group is the ledgers that have matched their headers and are not durable yet. It is empty unless the writer is
// gathering or has failed.
type group struct {
	writes  kv.Writes
	last    *version.Version
	view    *kv.View        // the committed state with the writes; nil until a second ledger needs it
	meta    []byte          // of last, unless a node closed it
	claims  []*trust.Claim  // that last's record does not count yet
	steps   []*history.Step // for the tail, if anyone listens
	ledgers int
	began   time.Time
}

// tip returns the ledger that the next one follows.
func (w *Writer) tip() *version.Version {
	g := &w.group
	if g.last == nil {
		return w.current
	}
	if g.view == nil {
		g.view = w.storage.DB.NewViewWith(&g.writes)
	}
	g.last.View = g.view
	return g.last
}

// joinGroup adds a ledger that has matched its header to the group. After an error it is still sealed.
func (p *Sealed) joinGroup(header rawxdr.Header) error {
	w, g := p.writer, &p.writer.group
	// The indexes are those that the store has now, which may differ from those that it had when the ledger was sealed.
	m := &storedir.Manifest{Passphrase: p.base.Passphrase, Last: header, Lists: p.lists.Pair, Sizes: p.sizes, Indexes: w.current.Indexes}
	m.Trust, m.Unpublished = w.current.Trust.Restarted(), w.current.Unpublished
	before := g.writes.Size()
	// The entries go last: the others read what the ledger replaces, through a view that shows the group's writes.
	err := errors.Join(p.sumRecords(m), p.addTerms(m), p.addHistory(m), p.run.ApplyTo(&g.writes))
	if err == nil {
		g.steps, err = w.tail.Record(g.steps, g.last == nil, w.storage.DB, history.Ledger{Header: header, Run: p.run, Evicted: p.record.Evicted})
	}
	if err != nil {
		g.writes.Truncate(before)
		return fmt.Errorf("committing ledger %d: %w", p.record.Ledger, err)
	}
	w.recent.Note(&g.writes, before)
	p.unsaveIn(&g.writes)
	if g.last == nil {
		g.began = p.began
	}
	next := &version.Version{Manifest: m, HeaderChain: p.base.HeadersWith(header), Running: p.lists, Checkpoint: w.current.Checkpoint, ScanGaps: p.run.Gaps()}
	if w.scanAhead.Wait(); g.last == nil {
		// The next ledger's eviction scan overlaps with the commit's waits for the disk. It reads through this ledger, which
		// must therefore be the first of its group.
		w.scanAhead = ledgerend.StartScanAhead(m, w.storage.Files, p.run.GetOnce, p.release)
	} else {
		p.release()
	}
	g.last, g.ledgers, w.narrowed = next, g.ledgers+1, nil
	if err := next.Running.Start(w.merging, w.storage.Files, w.pacer, next.Protocol()); err != nil {
		_ = w.storage.Latch.Trip(err) // which committing the group reports
	}
	return nil
}

// sumRecords gives the next manifest the sum of the node's records, which may have changed since the ledger began.
func (p *Sealed) sumRecords(next *storedir.Manifest) error {
	next.Records = p.writer.current.Records
	return p.run.RecordChanges(next.Records.Replace)
}

// addTerms adds the ledger's changes to the indexes to the group's writes.
func (p *Sealed) addTerms(next *storedir.Manifest) error {
	kept := next.Indexes.Kept()
	if kept == 0 {
		return nil
	}
	return p.run.Changes(p.record.Protocol, kept.Covers, func(c overlay.Change) error {
		return kept.Write(&p.writer.group.writes, c.Space, c.Key, c.Before, c.After)
	})
}

// addHistory adds what the ledger replaces to the group's writes, if the store keeps history. It reads the tip, since
// the setting may have changed after the ledger was sealed.
func (p *Sealed) addHistory(next *storedir.Manifest) (err error) {
	past := p.writer.tip().Past()
	if keep := p.writer.narrowed; keep != nil {
		past = past.Keeping(*keep)
	}
	if past.State != nil {
		next.History, err = past.Add(&p.writer.group.writes, history.Ledger{Header: next.Last, Run: p.run, Evicted: p.record.Evicted})
	}
	return err
}

// groupIsFull reports whether the group must be committed before another ledger joins it.
func (w *Writer) groupIsFull() bool {
	g := &w.group
	return g.last.IsCheckpoint() || int64(g.writes.Size()) >= budget.Group.Of(w.storage.Memory) || time.Since(g.began) >= groupTime
}

// commitGroup makes the group durable and shows it to readers. After an error the store has failed.
func (w *Writer) commitGroup() error {
	g := &w.group
	if g.last == nil {
		w.take(commit, state{})
		return nil
	}
	w.countClaims()
	if err := w.saveGroup(); err != nil {
		return fmt.Errorf("committing ledger %d: %w", g.last.Ledger(), w.storage.Latch.Trip(err))
	}

	// The ledgers are durable, so a failure from here on is the next call's to report.
	w.tail.Add(g.steps, budget.Tail.Of(w.storage.Memory))
	w.install(g.last)
	ledgers := g.ledgers
	g.last, g.steps, g.ledgers = nil, nil, 0
	w.take(commit, state{})
	w.scanAhead.Wait() // it holds the ledger before, whose files can now go
	if err := w.sweep(); err != nil {
		_ = w.storage.Latch.Trip(err)
	}
	w.announce(w.current.Ledger(), time.Since(g.began)/time.Duration(ledgers))
	return nil
}

func (w *Writer) saveGroup() (err error) {
	g, s := &w.group, w.storage
	if w.current.Indexes.Kept().Has(index.Offers) {
		err = index.UpdateBestOffers(w.current.View, &g.writes)
	}
	if g.view != nil {
		g.view.Unref()
		g.view = nil
	}
	if err == nil && len(g.meta) > 0 {
		g.meta, err = g.meta[:0], s.WriteMeta(w.current.Last.Hash, g.last.Last.Hash, g.meta)
	}
	if err != nil {
		return err
	}
	return s.DB.InBatch(&g.writes, func(batch *pebble.Batch) error {
		if err := history.Trim(batch, w.current.History, g.last.History); err != nil {
			return err
		}
		return s.Save(batch, g.last, g.ledgers)
	})
}
