package query

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/store"
)

// Local is the Source that reads a snapshot.
type Local struct {
	Snapshot *store.Snapshot
	// Searching, unless nil, hears now and then how many entries a question has read only to search among them.
	Searching func(entries int64)
}

func (l Local) newPage() Page { return Page{Ledger: l.Snapshot.Sequence(), Rows: []Row{}} }

// Get implements Source.
func (l Local) Get(ctx context.Context, keys []xdr.LedgerKeyView) (Page, error) {
	page := l.newPage()
	for _, key := range keys[:min(len(keys), MaxRows)] {
		if err := context.Cause(ctx); err != nil || page.size >= pageBytes {
			return page, err
		}
		item, err := l.Snapshot.LookupRaw(key)
		if err != nil {
			return page, err
		}
		row, err := newRow(page.Ledger, key, item)
		if err != nil {
			return page, err
		}
		page.add(row)
	}
	return page, nil
}

// List implements Source.
func (l Local) List(ctx context.Context, listing Listing, limit int) (page Page, err error) {
	for page, err = range l.pages(ctx, listing, limit) {
		break
	}
	return page, err
}

// pages cuts one scan into pages. A sorted listing without its index would otherwise search the state for each page.
func (l Local) pages(ctx context.Context, listing Listing, limit int) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		p := &pager{Local: l, limit: min(limit, MaxRows), yield: yield, timed: !listing.IsSorted()}
		p.begin()
		listing.Passed = l.whileSearching(ctx, p.pass)
		if err := p.read(ctx, listing); !errors.Is(err, errEnough) {
			yield(p.page, err)
		}
	}
}

// whileSearching returns a hook for the entries that a scan passes over. Now and then it reports progress, looks at
// ctx, and calls also, which may be nil.
func (l Local) whileSearching(ctx context.Context, also func(xdr.LedgerEntryView) error) func(xdr.LedgerEntryView) error {
	const entriesPerCheck, entriesPerReport = 256, 1 << 16
	var passed int64
	return func(entry xdr.LedgerEntryView) error {
		if passed++; passed%entriesPerCheck != 0 {
			return nil
		}
		if passed%entriesPerReport == 0 && l.Searching != nil {
			l.Searching(passed)
		}
		if err := context.Cause(ctx); err != nil || also == nil {
			return err
		}
		return also(entry)
	}
}

var errEnough = errors.New("no more pages are wanted")

// A pager fills the pages of one listing.
type pager struct {
	Local
	limit int
	yield func(Page, error) bool
	timed bool // whether a page may end when its time is up

	page     Page
	deadline time.Time
}

func (p *pager) begin() { p.page, p.deadline = p.newPage(), time.Now().Add(pageTime) }

func (p *pager) isLate() bool { return p.timed && time.Now().After(p.deadline) }

// turn ends the page with its cursor.
func (p *pager) turn(cursor []byte) error {
	if p.page.Cursor = cursor; !p.yield(p.page, nil) {
		return errEnough
	}
	p.begin()
	return nil
}

// pass ends a late page behind an entry that the scan has left out.
func (p *pager) pass(entry xdr.LedgerEntryView) error {
	if !p.isLate() {
		return nil
	}
	key, err := ledgerkey.AppendRawKey(nil, entry)
	if err != nil {
		return err
	}
	return p.turn(key)
}

func (p *pager) read(ctx context.Context, listing Listing) error {
	selection, err := p.selection(ctx, listing)
	if err != nil {
		return err
	}
	var key []byte
	for item, err := range selection.items {
		if err == nil {
			err = context.Cause(ctx)
		}
		// A full page has its cursor, and ends now that something is known to follow it.
		if err == nil && p.page.Cursor != nil {
			err = p.turn(p.page.Cursor)
		}
		if err == nil {
			key, err = ledgerkey.AppendRawKey(key[:0], item.Entry)
		}
		if err == nil && selection.wants(item) {
			err = p.add(key, item, selection)
		}
		if err != nil {
			return err
		}
		if len(p.page.Rows) >= p.limit || p.page.size >= pageBytes || p.isLate() {
			p.page.Cursor = listing.cursorAfter(key, item)
		}
	}
	p.page.Cursor = nil
	return nil
}

func (p *pager) add(key []byte, item store.RawItem, selection selection) error {
	row, err := newRow(p.page.Ledger, key, item)
	if err == nil {
		err = selection.advise(&row, item)
	}
	p.page.add(row)
	return err
}

// A selection is the entries that a listing looks at, those of them that it returns, and what it adds to their rows.
type selection struct {
	items  iter.Seq2[store.RawItem, error]
	wants  func(store.RawItem) bool
	advise func(*Row, store.RawItem) error
}

func (l Local) selection(ctx context.Context, listing Listing) (s selection, err error) {
	if listing.Expiry != nil {
		return l.expiring(ctx, listing)
	}
	s = selection{
		items:  l.Snapshot.ScanRawItems(listing.Filter),
		wants:  func(store.RawItem) bool { return true },
		advise: func(*Row, store.RawItem) error { return nil },
	}
	if listing.Book != nil {
		s.items, err = bookItems(l.Snapshot, listing)
	}
	return s, err
}
