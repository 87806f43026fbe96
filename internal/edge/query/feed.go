package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/store"
)

// MaxEventSize is the most JSON that one ledger's rows can take in a feed.
const MaxEventSize = 64 << 20

// SinceHeader is the HTTP header in which a server says after which ledger a feed starts.
const SinceHeader = "Ledgerstore-Since"

// An Event is one ledger of a feed. Its JSON fields are a promise to users.
type Event struct {
	Ledger uint32      `json:"ledger"`
	Rows   []ChangeRow `json:"rows"`
}

// A Feed is a list of changes that goes on as ledgers commit. The store's writer must be listening.
type Feed struct {
	// Since is the last ledger that has been given.
	Since uint32

	store *store.Store
	query Query
	until uint32
}

// CheckFeed refuses, with ErrInvalid, a list of changes that cannot be a feed.
func (q Query) CheckFeed() error {
	if q.Net || q.Cursor != nil || q.Limit != 0 {
		return invalid("a feed gives whole ledgers, one at a time, so it takes no net, cursor or limit")
	}
	return nil
}

// NewFeed starts a feed at a query's Since, or else at the present. It ends at the query's ledger or time, if there is one.
func NewFeed(s *store.Store, q Query) (*Feed, error) {
	if err := cmp.Or(q.CheckFeed(), q.resolveSince(s)); err != nil {
		return nil, err
	}
	f := &Feed{store: s, query: q, until: math.MaxUint32}
	if q.Ledger != nil {
		f.until = *q.Ledger
	}
	last, err := s.Snapshot()
	if err != nil {
		return nil, err
	}
	defer last.Close()
	f.Since = cmp.Or(q.Since, last.Sequence())
	if err := f.findEnd(last); err != nil {
		return nil, err
	}
	if end := min(s.Sequence(), f.until); f.Since > end {
		return nil, invalid("cannot list the changes since ledger %d up to ledger %d, which is earlier", f.Since, end)
	}
	return f, nil
}

// findEnd turns the query's time into the feed's last ledger, once a later one has closed.
func (f *Feed) findEnd(last *store.Snapshot) error {
	at := f.query.Time
	if header, err := rawxdr.ParseHeader(last.HeaderRaw()); at == nil || int64(header.CloseTimeMs()) <= at.UnixMilli() {
		return err
	}
	f.query.Time = nil
	then, err := f.store.SnapshotAtTime(*at)
	if err == nil {
		defer then.Close()
		f.until = then.Sequence()
		return nil
	}
	recent := (*writer.Writer)(f.store).Excerpt(f.Since, last.Sequence())
	defer recent.Close()
	if recent == nil {
		return err
	}
	for f.until = f.Since; ; f.until++ {
		if closed, err := recent.CloseTimeMs(f.until + 1); err != nil || int64(closed) > at.UnixMilli() {
			return err
		}
	}
}

func (f *Feed) newest(last *store.Snapshot) uint32 {
	if f.query.Confirmed {
		return min(last.Sequence(), f.store.Confirmation().Ledger)
	}
	return last.Sequence()
}

// Ended reports whether the feed has given its last ledger.
func (f *Feed) Ended() bool { return f.Since >= f.until }

// MaySearch reports whether the feed may have to search contract data for the owner of a TTL, which can take long.
func (f *Feed) MaySearch() bool {
	return len(f.query.Keys) == 0 && slices.ContainsFunc(PossibleTypes(f.query.Filter), HasTTL)
}

// Next gives some of the ledgers that have committed to visit, for as long as that returns true. It reports whether
// more are ready. A ledger whose changes are not kept gives store.ErrNotKept.
func (f *Feed) Next(ctx context.Context, visit func(Event) bool) (more bool, err error) {
	const mostLedgers = 1024
	last, err := f.store.Snapshot()
	if err != nil {
		return false, err
	}
	defer last.Close()
	if err := cmp.Or(f.store.Confirmation().Suspect, f.findEnd(last)); err != nil {
		return false, err
	}
	ready := min(f.newest(last), f.until)
	if ready <= f.Since {
		return false, nil
	}
	if err = f.list(ctx, last, min(ready, f.Since+mostLedgers), visit); errors.Is(err, store.ErrNotKept) {
		err = f.list(ctx, last, f.Since+1, visit) // the ledgers before a gap are still due
	}
	switch {
	case errors.Is(err, store.ErrUnconfirmed):
		return false, nil
	case errors.Is(err, store.ErrNotKept):
		return false, fmt.Errorf("the feed cannot go on with ledger %d: %w", f.Since+1, err)
	case errors.Is(err, errEnough):
		err = nil
	}
	return f.Since < ready, err
}

func (f *Feed) list(ctx context.Context, last *store.Snapshot, until uint32, visit func(Event) bool) error {
	rows, size := []ChangeRow{}, 0
	reach := func(ledger uint32) error {
		for f.Since < ledger {
			f.Since++
			goOn := visit(Event{f.Since, rows})
			if rows, size = []ChangeRow{}, 0; !goOn {
				return errEnough
			}
		}
		return nil
	}
	changes := last.Changes(ctx, store.ChangeFilter{Since: f.Since, Until: until, Filter: f.query.Filter, Keys: f.query.Keys})
	err := each(ctx, changes, func(change store.EntryChange) error {
		if err := reach(change.Ledger - 1); err != nil {
			return err
		}
		row, err := Local{Snapshot: last}.newChangeRow(change)
		if rows, size = append(rows, row), size+row.jsonSize(); size > MaxEventSize {
			return fault.New(store.ErrTooLarge, "the rows of ledger %d take more than %d MiB; read them in pages, and go on after it", change.Ledger, MaxEventSize>>20)
		}
		return err
	})
	if err != nil {
		return err
	}
	return reach(until)
}
