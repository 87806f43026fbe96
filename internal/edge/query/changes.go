package query

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
)

// A ChangeRow is what happened to one entry. Its JSON fields are a promise to users.
type ChangeRow struct {
	Ledger    uint32 `json:"ledger"`
	CloseTime int64  `json:"closeTime"`
	Key       []byte `json:"key"`
	Change    string `json:"change"`
	// Before and After are null where the entry is absent.
	Before          []byte          `json:"before"`
	After           []byte          `json:"after"`
	StatusBefore    string          `json:"statusBefore"`
	StatusAfter     string          `json:"statusAfter"`
	LiveUntilBefore uint32          `json:"liveUntilBefore,omitempty"`
	LiveUntilAfter  uint32          `json:"liveUntilAfter,omitempty"`
	KeyJSON         json.RawMessage `json:"keyJson"`
	BeforeJSON      json.RawMessage `json:"beforeJson"`
	AfterJSON       json.RawMessage `json:"afterJson"`
}

func (l Local) newChangeRow(c store.EntryChange) (ChangeRow, error) {
	l.XDROnly = false
	before, beforeErr := l.newRow(c.Key, c.Before)
	after, afterErr := l.newRow(c.Key, c.After)
	return ChangeRow{
		Ledger: c.Ledger, CloseTime: c.ClosedAt.Unix(), Key: after.Key, KeyJSON: after.KeyJSON, Change: c.Kind.String(),
		Before: before.Entry, BeforeJSON: before.EntryJSON, StatusBefore: before.Status, LiveUntilBefore: before.LiveUntil,
		After: after.Entry, AfterJSON: after.EntryJSON, StatusAfter: after.Status, LiveUntilAfter: after.LiveUntil,
	}, cmp.Or(beforeErr, afterErr)
}

func (r ChangeRow) jsonSize() int {
	return (len(r.Key)+len(r.Before)+len(r.After))*4/3 + len(r.KeyJSON) + len(r.BeforeJSON) + len(r.AfterJSON)
}

func (r ChangeRow) cursor(q Query, since uint32) Cursor {
	if q.Net {
		return ledgerCursor(since, r.Key)
	}
	return ledgerCursor(r.Ledger-1, r.Key)
}

func (l Local) changes(ctx context.Context, q Query, send func(Answer) error) error {
	if err := q.resolveSince(l.Store); err != nil {
		return err
	}
	f, last := store.ChangeFilter{Since: q.Since, Filter: q.Filter, Keys: q.Keys, Net: q.Net}, l.Snapshot.Sequence()
	if q.Cursor != nil {
		f.Since, f.Filter.AfterRaw = q.Cursor.split()
	}
	if f.Since = cmp.Or(f.Since, l.Snapshot.OldestLedger()); f.Since > last {
		return invalid("cannot list the changes since ledger %d up to ledger %d, which is earlier", f.Since, last)
	}
	pages := newPager[ChangeRow](q, last, cmp.Or(q.Since, f.Since), send)
	if l.OnePage { // any other caller may keep a page waiting, which this hook must not do
		f.Passed = func(since uint32, after xdr.LedgerKeyView) error { return pages.pass(ledgerCursor(since, after)) }
	}
	return pages.end(each(ctx, l.Snapshot.Changes(ctx, f), func(change store.EntryChange) error {
		row, err := l.newChangeRow(change)
		if err != nil {
			return err
		}
		return pages.add(row)
	}))
}

// resolveSince replaces SinceTime with its ledger.
func (q *Query) resolveSince(s *store.Store) error {
	if q.SinceTime == nil {
		return nil
	}
	then, err := s.SnapshotAtTime(*q.SinceTime)
	if err != nil {
		return err
	}
	defer then.Close()
	q.Since, q.SinceTime = then.Sequence(), nil
	return nil
}

// Candidates returns every key that names could mean, since an entry may have come and gone before the source's ledger.
// If those are too many, it returns what Resolve does.
func Candidates(ctx context.Context, source Source, names []Name) (keys []xdr.LedgerKeyView, err error) {
	for _, name := range names {
		guesses, err := name.guesses(ctx, source)
		if err != nil {
			return nil, err
		}
		if keys = append(keys, guesses...); len(keys) > MaxRows {
			return Resolve(ctx, source, names)
		}
	}
	return keys, nil
}
