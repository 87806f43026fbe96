package query

import (
	"cmp"
	"time"
)

// A page ends when it has this many rows, holds this many bytes, or has taken this long, whichever comes first.
const (
	MaxRows   = 1000
	pageBytes = 4 << 20
	pageTime  = 250 * time.Millisecond
)

// A PageOf is a bounded part of a list of rows. Its JSON fields are a promise to users.
type PageOf[R Listed] struct {
	Ledger uint32 `json:"ledger"`
	// Since is set in a list of changes, which are those after that ledger.
	Since uint32 `json:"since,omitempty"`
	// Supply is set in a list of holders.
	Supply *Supply `json:"supply,omitempty"`
	Rows   []R     `json:"rows"`
	// Cursor is nil on the last page. A page can have a cursor and no rows, if its time ran out before anything matched.
	Cursor Cursor `json:"cursor,omitempty"`

	// Partial is set if the query's Deadline came before all was read that a sorted list needs.
	Partial bool `json:"-"`

	size int
	more bool
}

type (
	// A Page has rows that are each about one key.
	Page = PageOf[Row]
	// A ChangePage has rows that are each about one change.
	ChangePage = PageOf[ChangeRow]
	// A HolderPage has rows that are each about one holder of an asset.
	HolderPage = PageOf[HolderRow]
	// A HoldingPage has rows that are each about one thing that an address holds.
	HoldingPage = PageOf[HoldingRow]
)

// Listed is a kind of row.
type Listed interface {
	// jsonSize is about the length of the row's JSON.
	jsonSize() int
	// cursor returns the place behind the row in a query's answer. since is that of its page.
	cursor(q Query, since uint32) Cursor
	// heading and cells are the row in a CSV file. heading does not depend on the row.
	heading(q Query) []string
	cells(q Query) ([]string, error)
}

// Position implements Answer.
func (p *PageOf[R]) Position() Position { return Position{p.Ledger, p.Cursor, p.more, p.size} }

// CursorAfter returns the cursor at which the page's query goes on behind a row.
func (p *PageOf[R]) CursorAfter(q Query, row R) Cursor { return row.cursor(q, p.Since) }

func (p *PageOf[R]) add(row R) {
	p.Rows = append(p.Rows, row)
	p.size += row.jsonSize()
}

// A pager cuts one reading of the store into pages. Many listings start with a search, so reading anew for each page
// would be slow.
type pager[R Listed] struct {
	query Query
	send  func(Answer) error

	page     *PageOf[R]
	deadline time.Time
}

func newPager[R Listed](q Query, ledger, since uint32, send func(Answer) error) *pager[R] {
	p := &pager[R]{query: q, send: send}
	p.begin(ledger, since)
	return p
}

func (p *pager[R]) begin(ledger, since uint32) {
	p.page, p.deadline = &PageOf[R]{Ledger: ledger, Since: since, Rows: []R{}}, time.Now().Add(pageTime)
}

func (p *pager[R]) isLate() bool { return time.Now().After(p.deadline) }

// add puts a row on a page. A full page ends only here, now that something is known to follow it.
func (p *pager[R]) add(row R) error {
	rows, limit := p.page.Rows, min(cmp.Or(p.query.Limit, MaxRows), MaxRows)
	if n := len(rows); n >= int(limit) || p.page.size >= pageBytes || n > 0 && !p.query.isSorted() && p.isLate() {
		if err := p.turn(p.page.CursorAfter(p.query, rows[n-1])); err != nil {
			return err
		}
	}
	p.page.add(row)
	return nil
}

// pass hears how far a search has come without a row to show for it, and ends a late page there.
func (p *pager[R]) pass(cursor Cursor) error {
	if p.query.isSorted() || !p.isLate() {
		return nil
	}
	return p.turn(cursor)
}

// turn sends the page, and begins the next. The last page has no cursor.
func (p *pager[R]) turn(cursor Cursor) error {
	p.page.Cursor = cursor
	sent := p.page
	err := p.send(sent)
	p.begin(sent.Ledger, sent.Since)
	p.page.Supply = sent.Supply
	return err
}

// end sends the last page, unless the reading has failed with err.
func (p *pager[R]) end(err error) error {
	if err != nil {
		return err
	}
	return p.turn(nil)
}

// isSorted reports whether a listing may have to read everything before its first row. Its pages do not end for want of
// time, since the next would start that reading again.
func (q Query) isSorted() bool { return q.Kind == BookKind || q.Kind == HoldersKind || q.Soonest }
