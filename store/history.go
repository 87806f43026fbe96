package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Retention says which past ledgers a store keeps. The zero value keeps none. With several fields set, a ledger is
// kept if any of them asks for it.
type Retention struct {
	// All keeps every ledger.
	All bool
	// Ledgers keeps that many before the last.
	Ledgers uint32
	// Age keeps the state at every moment of that long a time before the last ledger closed.
	Age time.Duration
}

func (r Retention) check() error {
	if r.Age < 0 {
		return fmt.Errorf("history cannot be kept for a negative time, %v", r.Age)
	}
	return nil
}

// ParseRetention reads "all", "none", a number of ledgers, or a duration such as "7d", "36h" or "6mo". It refuses "6m",
// which could be minutes or months.
func ParseRetention(text string) (Retention, error) {
	text = strings.TrimSpace(text)
	if word := strings.ToLower(text); word == "all" || word == "none" {
		return Retention{All: word == "all"}, nil
	}
	// Zero is refused, because a slip must not drop the history.
	if ledgers, err := strconv.ParseUint(text, 10, 32); err == nil && ledgers > 0 {
		return Retention{Ledgers: uint32(ledgers)}, nil
	}
	age, err := duration.Parse(text, math.Inf(1))
	if err == nil && age == 0 || errors.Is(err, duration.ErrMalformed) {
		err = fmt.Errorf("%q is not all, none, a number of ledgers from 1 to %d, or a duration such as 7d or 6mo", text, uint32(math.MaxUint32))
	}
	return Retention{Age: age}, err
}

// String returns the form that [ParseRetention] reads, if at most one field is set.
func (r Retention) String() string { return history.Retention(r).String() }

// SetRetention changes which past ledgers the store keeps. If there was no history, it starts at the last ledger.
//
// A setting that keeps all that the stored one does is durable on return. Any other takes effect, and is stored, with
// the next ledger that commits; until then nothing is dropped. Unless trim is set, a window that leaves out stored
// ledgers is refused. The empty Retention drops them all, and needs no trim.
func (s *Store) SetRetention(keep Retention, trim bool) error {
	if err := keep.check(); err != nil {
		return err
	}
	return s.writer().SetRetention(history.Retention(keep), trim)
}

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
	err = s.writer().Reading(context.Background(), func(_ context.Context, v *version.Version) (err error) {
		stats.Keep, stats.Oldest, stats.Newest = Retention(v.Past().Keep()), v.Past().Oldest(), v.Ledger()
		if v.History != nil {
			stats.Gaps = gapsOf(v.History.Gaps...)
			stats.Bytes, err = v.View.DB().DiskUsage(kv.PastEntry.Key(nil), kv.PrefixEnd(kv.PastLedger.Key(nil)))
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
	db := s.writer().Storage().DB
	if err := db.Enter(); err != nil {
		return nil, err
	}
	defer db.Leave()
	newest := s.writer().Acquire()
	ledger, err := choose(newest.Past())
	if err == nil && ledger == newest.Ledger() {
		return &Snapshot{version: newest, writer: s.writer()}, nil
	}
	then := &storedir.Manifest{Passphrase: newest.Passphrase}
	if err = cmp.Or(err, checkKept(newest.Past(), ledger)); err == nil {
		then.Last, err = newest.Past().Header(ledger)
	}
	if err != nil {
		newest.Unref()
		return nil, err
	}
	return &Snapshot{version: &version.Version{Manifest: then, View: newest.View}, writer: s.writer(), later: new(newest.Past())}, nil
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
