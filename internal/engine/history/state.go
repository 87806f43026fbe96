package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/duration"
)

// A Retention is a store.Retention, which describes the fields and converts to it.
type Retention struct {
	All     bool          `json:"all,omitempty"`
	Ledgers uint32        `json:"ledgers,omitempty"`
	Age     time.Duration `json:"nanoseconds,omitempty"`
}

const (
	// A long period makes a look-up of an absent key cheaper, and a list of a few keys' changes dearer. The longest is
	// about a day of the public network.
	shortestPeriod, longestPeriod = 32, 1 << 14
	// periodsPerWindow bounds the disk that a window holds beyond its own ledgers, which is at most one period.
	periodsPerWindow = 4
	usualCloseTime   = 5 * time.Second
)

// String returns the form that store.ParseRetention reads, if at most one field is set.
func (r Retention) String() string {
	age := duration.Exact(r.Age)
	switch {
	case r.All:
		return "all"
	case r == Retention{}:
		return "none"
	case r.Age == 0:
		return fmt.Sprint(r.Ledgers)
	case r.Ledgers == 0:
		return age
	default:
		return fmt.Sprintf("%d and %s", r.Ledgers, age)
	}
}

// Covers reports whether r keeps every ledger that other ever would.
func (r Retention) Covers(other Retention) bool {
	return r.All || !other.All && r.Ledgers >= other.Ledgers && r.Age >= other.Age
}

func (r Retention) periodLength() uint32 {
	if r.All {
		return longestPeriod
	}
	window := max(int64(r.Ledgers), int64(r.Age/usualCloseTime))
	return uint32(min(max(window/periodsPerWindow, shortestPeriod), longestPeriod))
}

// A State is history's part of the manifest. It is never changed once a manifest holds it. Nil means no history.
type State struct {
	Keep Retention `json:"keep"`
	// Oldest is the first ledger that can be read. The changes of every later one are kept.
	Oldest uint32 `json:"oldest"`
	// Periods gain an element when a new retention asks for another length.
	Periods []Series `json:"periods"`
	// Unstamped is the last ledger that wrote a live entry whose last-modified ledger is an earlier one. No live entry
	// has changed after both this ledger and its own last-modified one.
	Unstamped uint32 `json:"unstamped,omitempty"`
	// Gaps are in order, and lie between Oldest and the last ledger.
	Gaps []Gap `json:"gaps,omitempty"`
}

// A Series is periods of one length, from a ledger until the next series.
type Series struct {
	First  uint32 `json:"first"`
	Length uint32 `json:"length"`
}

// A period is the ledgers from first to last.
type period struct{ first, last uint32 }

// periodOf returns the period of a ledger after Oldest.
func (s *State) periodOf(ledger uint32) period {
	i := len(s.Periods) - 1
	for i > 0 && s.Periods[i].First > ledger {
		i--
	}
	series := s.Periods[i]
	first := ledger - (ledger-series.First)%series.Length
	last := first + min(series.Length-1, ^first)
	if i+1 < len(s.Periods) {
		last = min(last, s.Periods[i+1].First-1)
	}
	return period{first, last}
}

// periods yields the periods that hold the ledgers after since, up to until, oldest first.
func (s *State) periods(since, until uint32) func(yield func(period) bool) {
	return func(yield func(period) bool) {
		for since < until {
			p := s.periodOf(since + 1)
			if since = p.last; !yield(p) {
				return
			}
		}
	}
}

// keeping returns the state with another retention for the ledgers after last.
func (s State) keeping(keep Retention, last uint32) State {
	s.Keep = keep
	s.Periods = slices.DeleteFunc(slices.Clone(s.Periods), func(series Series) bool { return series.First > last })
	if n := len(s.Periods); n == 0 || s.Periods[n-1].Length != keep.periodLength() {
		s.Periods = append(s.Periods, Series{First: last + 1, Length: keep.periodLength()})
	}
	return s
}

// from returns the state without the ledgers before oldest.
func (s State) from(oldest uint32) *State {
	for s.Oldest = max(s.Oldest, oldest); len(s.Gaps) > 0 && s.Gaps[0].After < s.Oldest; s.Gaps = s.Gaps[1:] {
		s.Oldest = max(s.Oldest, s.Gaps[0].Until)
	}
	for len(s.Periods) > 1 && s.Periods[1].First <= s.Oldest+1 {
		s.Periods = s.Periods[1:]
	}
	return &s
}

// Between returns the state of a copy that ends at last, and has no ledger before oldest.
func (s State) Between(oldest, last uint32) *State {
	if max(oldest, s.Oldest) >= last {
		return new(State{Oldest: last}.keeping(s.Keep, last))
	}
	s.Gaps = slices.DeleteFunc(slices.Clone(s.Gaps), func(g Gap) bool { return g.Until > last })
	return s.keeping(s.Keep, last).from(oldest)
}
