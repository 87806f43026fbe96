package store

import (
	"context"
	"fmt"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// HistoryStats say which ledgers [Store.SnapshotAt] can read.
type HistoryStats struct {
	// Keep is the stored setting.
	Keep Retention
	// Oldest and Newest are the first and the last of those ledgers. Without history they are the same.
	Oldest, Newest uint32
	// Gaps are the ledgers between those two that cannot be read.
	Gaps []Gap
	// Bytes estimates the disk that history takes in Pebble's tables. The newest ledgers count once they are in one.
	Bytes int64
}

// A Gap is a run of ledgers that the history lacks, although it has those on either side.
type Gap struct {
	First uint32 `json:"first"`
	Last  uint32 `json:"last"`
}

func gapsOf(stored ...history.Gap) (gaps []Gap) {
	for _, g := range stored {
		if g.After+1 < g.Until {
			gaps = append(gaps, Gap{First: g.After + 1, Last: g.Until - 1})
		}
	}
	return gaps
}

// History describes the store's history without reading it.
func (s *Store) History() (stats HistoryStats, err error) {
	err = s.pinned(context.Background(), func(_ context.Context, h *head) (err error) {
		stats.Oldest, stats.Newest = h.history().Oldest(), h.Ledger()
		if h.History != nil {
			stats.Keep, stats.Gaps = Retention(h.History.Keep), gapsOf(h.History.Gaps...)
			stats.Bytes, err = s.db.SpaceBytes(kv.PastEntry, kv.PastLedger)
		}
		return err
	})
	return stats, err
}

// SnapshotAt returns the state of the last committed ledger, or of an earlier one that [Options.KeepHistory] has kept.
// Any other ledger gives ErrNotKept. The snapshot stays whole even if the window then moves past its ledger.
// A past ledger has no indexes and none of the node's records.
func (s *Store) SnapshotAt(ledger uint32) (*Snapshot, error) {
	return s.snapshotOf(func(history.History) (uint32, error) { return ledger, nil })
}

// SnapshotAtTime is [Store.SnapshotAt] for the last committed ledger that had closed at a time. A time before the
// oldest kept ledger gives ErrNotKept. So does one after the newest, since the network may have gone further by then.
func (s *Store) SnapshotAtTime(at time.Time) (*Snapshot, error) {
	return s.snapshotOf(func(h history.History) (uint32, error) {
		if closed := time.UnixMilli(int64(h.Last.CloseTimeMs())); at.After(closed) {
			return 0, fault.New(ErrNotKept, "%s is after the store's last ledger, %d, which closed at %s", formatTime(at), h.Last.Ledger(), formatTime(closed))
		}
		ledger, found, err := h.ClosedBy(uint64(max(at.UnixMilli(), 0)))
		if err != nil {
			return 0, err
		}
		closed, err := h.CloseTimeMs(ledger)
		gap, beforeGap := h.GapBetween(ledger+1, ledger+1)
		switch {
		case err != nil:
			return 0, err
		case beforeGap && at.UnixMilli() > int64(closed):
			return 0, inGap(gap, formatTime(at))
		case found:
			return ledger, nil
		}
		return 0, notKept(h, fmt.Sprintf("%s is before ledger %d closed, at %s", formatTime(at), ledger, formatTime(time.UnixMilli(int64(closed)))))
	})
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func (s *Store) snapshotOf(choose func(history.History) (uint32, error)) (*Snapshot, error) {
	if err := s.db.Enter(); err != nil {
		return nil, err
	}
	defer s.db.Leave()
	newest := s.acquireHead()
	ledger, err := choose(newest.history())
	var header rawxdr.Header
	if err == nil {
		header, err = keptHeader(newest.history(), ledger)
	}
	switch {
	case err != nil:
		newest.view.Unref()
		return nil, err
	case ledger == newest.Ledger():
		return &Snapshot{head: newest}, nil
	}
	past := &head{Manifest: &storedir.Manifest{Passphrase: newest.Passphrase, Last: header}, view: newest.view}
	return &Snapshot{head: past, later: new(newest.history())}, nil
}

func keptHeader(h history.History, ledger uint32) (rawxdr.Header, error) {
	if err := checkKept(h, ledger); err != nil {
		return rawxdr.Header{}, err
	}
	return h.Header(ledger)
}

func checkKept(h history.History, ledger uint32) error {
	if ledger < h.Oldest() || ledger > h.Last.Ledger() {
		return notKept(h, fmt.Sprintf("ledger %d is not kept", ledger))
	}
	if gap, hidden := h.GapBetween(ledger, ledger); hidden {
		return inGap(gap, fmt.Sprint("ledger ", ledger))
	}
	return nil
}

func inGap(gap history.Gap, what string) error {
	return fault.New(ErrNotKept, "%s is not kept: the history has a gap from ledger %d to ledger %d", what, gap.After+1, gap.Until-1)
}

// notKept names the range that can be read.
func notKept(h history.History, what string) error {
	if h.State == nil {
		return fault.New(fault.ErrNoHistory, "%s: the store keeps no history, so it has only ledger %d", what, h.Oldest())
	}
	return fault.New(ErrNotKept, "%s: the store has ledgers %d to %d", what, h.Oldest(), h.Last.Ledger())
}

// errPastRecords is the error of reading the node's records at a past ledger.
func (s *Snapshot) errPastRecords() error {
	return fault.New(ErrNotKept, "the node's own records are not kept for ledger %d, only for the last one", s.Sequence())
}

func (h *head) history() history.History { return historyIn(h.view, h.Manifest) }

// addHistory adds what the ledger replaces to the group's writes, if the store keeps history. It reads the tip, since
// the setting and the view may have been replaced after the ledger was sealed.
func (p *Sealed) addHistory(writes *kv.Writes, next *head) (err error) {
	h := p.store.tip().history()
	if keep := p.store.narrowed; keep != nil {
		h = h.Keeping(history.Retention(*keep))
	}
	if h.State != nil {
		next.History, err = h.Add(writes, history.Ledger{Header: next.Last, Run: p.run, Evicted: p.record.Evicted})
	}
	return err
}

// SetRetention changes which past ledgers the store keeps. If there was no history, it starts at the last ledger.
//
// A setting that keeps all that the stored one does is durable on return. Any other takes effect, and is stored, with
// the next ledger that commits; until then nothing is dropped. Unless trim is set, a window that leaves out stored
// ledgers is refused. The empty Retention drops them all, and needs no trim.
func (s *Store) SetRetention(keep Retention, trim bool) error {
	return s.writing(context.Background(), func(context.Context) error { return s.setRetention(keep, trim) })
}

func (s *Store) setRetention(keep Retention, trim bool) error {
	if err := keep.check(); err != nil {
		return err
	}
	h, wanted := s.head.history(), history.Retention(keep)
	var stored history.Retention
	if h.State != nil {
		stored = h.State.Keep
	}
	if !wanted.Covers(stored) {
		if !trim && keep != (Retention{}) {
			if count, err := h.Outside(wanted); err != nil {
				return err
			} else if count > 0 {
				return fault.New(fault.ErrWouldTrim, "a window of %v would drop %d of the stored ledgers, which the setting %v keeps; nothing was changed", keep, count, Retention(stored))
			}
		}
		s.narrowed = &keep
		return nil
	}
	if s.narrowed = nil; wanted == stored {
		return nil
	}
	batch := s.db.Pebble.NewBatch()
	defer batch.Close()
	next := *s.head
	next.Manifest = new(*next.Manifest)
	next.History = h.Keeping(wanted).State
	if err := s.saveHead(batch, &next, 0); err != nil {
		return s.latch.Trip(err)
	}
	s.publish(&next)
	return nil
}

// retainHistory applies Options.KeepHistory. A genesis comes here again once it has its first ledger.
func (s *Store) retainHistory() error {
	if s.options.KeepHistory == nil || s.head.Ledger() == 0 {
		return nil
	}
	return s.setRetention(*s.options.KeepHistory, true)
}
