package query

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"time"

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

func newChangeRow(c store.EntryChange) (ChangeRow, error) {
	before, beforeErr := newRow(c.Ledger, c.Key, c.Before)
	after, afterErr := newRow(c.Ledger, c.Key, c.After)
	return ChangeRow{
		Ledger: c.Ledger, CloseTime: c.ClosedAt.Unix(), Key: after.Key, KeyJSON: after.KeyJSON, Change: c.Kind.String(),
		Before: before.Entry, BeforeJSON: before.EntryJSON, StatusBefore: before.Status, LiveUntilBefore: before.LiveUntil,
		After: after.Entry, AfterJSON: after.EntryJSON, StatusAfter: after.Status, LiveUntilAfter: after.LiveUntil,
	}, cmp.Or(beforeErr, afterErr)
}

// A ChangePage is a bounded part of the changes after Since, up to Ledger. Its JSON fields are a promise to users.
type ChangePage struct {
	Ledger uint32      `json:"ledger"`
	Since  uint32      `json:"since"`
	Rows   []ChangeRow `json:"rows"`
	// Cursor is where the next page starts, and is nil on the last page. A page can have a cursor and no rows.
	Cursor []byte `json:"cursor,omitempty"`

	size int
}

// A ChangeListing asks for the changes up to the source's ledger. The fields are those of store.ChangeFilter.
type ChangeListing struct {
	Since  uint32
	Filter store.Filter
	Keys   []xdr.LedgerKeyView
	Net    bool
	// Cursor, unless nil, is that of the page before.
	Cursor []byte
}

// A cursor is the ledger up to which all is listed, and then the last key listed after it, if there is one.
func changeCursor(since uint32, key []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, since), key...)
}

// CursorAfter returns the cursor that goes on behind a row of the page.
func (p ChangePage) CursorAfter(row ChangeRow, net bool) []byte {
	if net {
		return changeCursor(p.Since, row.Key)
	}
	return changeCursor(row.Ledger-1, row.Key)
}

// ParseChangeCursor reads the cursor of a ChangePage.
func ParseChangeCursor(text string) ([]byte, error) {
	cursor, err := base64.StdEncoding.DecodeString(strings.TrimFunc(text, isFiller))
	if err == nil {
		_, err = ChangeListing{Cursor: cursor}.rest()
	}
	if err != nil || len(cursor) == 0 {
		return nil, invalid("%s is not a cursor of changes; copy it again", quote(text))
	}
	return cursor, nil
}

// rest returns the filter for what the cursor leaves.
func (l ChangeListing) rest() (f store.ChangeFilter, err error) {
	const ledgerSize = 4
	f = store.ChangeFilter{Since: l.Since, Filter: l.Filter, Keys: l.Keys, Net: l.Net}
	switch {
	case l.Cursor == nil:
		return f, nil
	case len(l.Cursor) < ledgerSize:
		return f, invalid("the cursor is cut short")
	case len(l.Cursor) > ledgerSize:
		f.Filter.AfterRaw = l.Cursor[ledgerSize:]
		err = keyType.Check(f.Filter.AfterRaw)
	}
	f.Since = binary.BigEndian.Uint32(l.Cursor)
	return f, err
}

// ChangePages yields a listing's pages, each of at most size rows. An error ends the iteration.
func ChangePages(ctx context.Context, source Source, listing ChangeListing, size int) iter.Seq2[ChangePage, error] {
	if local, isLocal := source.(Local); isLocal {
		return local.changePages(ctx, listing, size)
	}
	return func(yield func(ChangePage, error) bool) {
		for rest := listing; ; {
			page, err := source.Changes(ctx, rest, size)
			if rest.Cursor = page.Cursor; !yield(page, err) || err != nil || page.Cursor == nil {
				return
			}
		}
	}
}

// Changes implements Source. A page that is out of time ends where the search is.
func (l Local) Changes(ctx context.Context, listing ChangeListing, limit int) (ChangePage, error) {
	p := &changePager{snapshot: l.Snapshot, limit: min(limit, MaxRows), yield: func(ChangePage, error) bool { return false }}
	deadline := time.Now().Add(pageTime)
	err := p.read(ctx, listing, func(since uint32, after xdr.LedgerKeyView) error {
		if time.Now().Before(deadline) {
			return nil
		}
		return p.turn(changeCursor(since, after))
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return p.page, err
}

// changePages cuts one reading of the history into pages, since each new one starts with a search.
func (l Local) changePages(ctx context.Context, listing ChangeListing, limit int) iter.Seq2[ChangePage, error] {
	return func(yield func(ChangePage, error) bool) {
		p := &changePager{snapshot: l.Snapshot, limit: min(limit, MaxRows), yield: yield}
		if err := p.read(ctx, listing, nil); !errors.Is(err, errEnough) {
			yield(p.page, err)
		}
	}
}

// A changePager fills the pages of one listing of changes.
type changePager struct {
	snapshot *store.Snapshot
	limit    int
	yield    func(ChangePage, error) bool
	page     ChangePage
}

func (p *changePager) read(ctx context.Context, listing ChangeListing, passed func(uint32, xdr.LedgerKeyView) error) error {
	f, err := listing.rest()
	if err != nil {
		return err
	}
	last := p.snapshot.Sequence()
	if f.Since, f.Passed = cmp.Or(f.Since, p.snapshot.OldestLedger()), passed; f.Since > last {
		return invalid("cannot list the changes since ledger %d up to ledger %d, which is earlier", f.Since, last)
	}
	p.begin(cmp.Or(listing.Since, f.Since))
	for change, err := range p.snapshot.Changes(ctx, f) {
		// A full page ends once something is known to follow it.
		if n := len(p.page.Rows); err == nil && (n >= p.limit || p.page.size >= pageBytes) {
			err = p.turn(p.page.CursorAfter(p.page.Rows[n-1], f.Net))
		}
		if err != nil {
			return err
		}
		row, err := newChangeRow(change)
		if err != nil {
			return err
		}
		p.page.Rows = append(p.page.Rows, row)
		p.page.size += (len(row.Key)+len(row.Before)+len(row.After))*4/3 + len(row.KeyJSON) + len(row.BeforeJSON) + len(row.AfterJSON)
	}
	return nil
}

func (p *changePager) begin(since uint32) {
	p.page = ChangePage{Ledger: p.snapshot.Sequence(), Since: since, Rows: []ChangeRow{}}
}

func (p *changePager) turn(cursor []byte) error {
	if p.page.Cursor = cursor; !p.yield(p.page, nil) {
		return errEnough
	}
	p.begin(p.page.Since)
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
