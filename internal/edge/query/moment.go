package query

import (
	"strconv"
	"strings"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/store"
)

// A Moment chooses the ledger that a query reads, by number or by time. The zero value chooses the newest.
type Moment struct {
	Ledger *uint32
	Time   *time.Time
	// Confirmed chooses the newest ledger that validators have confirmed.
	Confirmed bool
}

// Resolve replaces Confirmed with that ledger's number.
func (m Moment) Resolve(s *store.Store) (Moment, error) {
	if !m.Confirmed {
		return m, nil
	}
	if ledger := confirmedLedger(s); ledger != nil {
		return Moment{Ledger: ledger}, nil
	}
	return m, fault.New(store.ErrUnconfirmed, "validators have confirmed none of the store's ledgers")
}

// confirmedLedger returns nil if there is none.
func confirmedLedger(s *store.Store) *uint32 {
	if ledger := s.Confirmation().Ledger; ledger != 0 {
		return &ledger
	}
	return nil
}

// Snapshot returns the chosen ledger. One that the store does not keep gives store.ErrNotKept.
func (m Moment) Snapshot(s *store.Store) (*store.Snapshot, error) {
	switch m, err := m.Resolve(s); {
	case err != nil:
		return nil, err
	case m.Ledger != nil:
		return s.SnapshotAt(*m.Ledger)
	case m.Time != nil:
		return s.SnapshotAtTime(*m.Time)
	default:
		return s.Snapshot()
	}
}

// ParseTime reads a date with an optional time and zone, or seconds since 1970. Without a zone the time is UTC.
func ParseTime(text string) (time.Time, error) {
	word := strings.TrimSuffix(strings.ToUpper(strings.TrimFunc(text, isFiller)), " UTC")
	if seconds, err := strconv.ParseUint(word, 10, 37); err == nil {
		return time.Unix(int64(seconds), 0), nil
	}
	word = strings.Replace(word, " ", "T", 1)
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, zone := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700"} {
			if at, err := time.Parse(time.DateOnly+clock+zone, word); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, invalid("%s is not a time: give one such as 2026-06-30T14:05:00Z, a date, or seconds since 1970", quote(text))
}
