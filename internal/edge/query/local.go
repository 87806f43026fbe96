package query

import (
	"context"
	"iter"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/store"
)

// Local is the Source that reads a snapshot.
type Local struct{ Snapshot *store.Snapshot }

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
func (l Local) List(ctx context.Context, listing Listing, limit int) (Page, error) {
	page := l.newPage()
	selection, err := l.selection(listing)
	if err != nil {
		return page, err
	}
	deadline, full := time.Now().Add(pageTime), false
	var last []byte
	for item, err := range selection.items {
		if err == nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return page, err
		}
		if full {
			page.Cursor = last
			return page, nil
		}
		if last, err = ledgerkey.AppendRawKey(last[:0], item.Entry); err != nil {
			return page, err
		}
		if selection.wants(item) {
			row, err := newRow(page.Ledger, last, item)
			if err == nil {
				err = selection.advise(&row, item)
			}
			if err != nil {
				return page, err
			}
			page.add(row)
		}
		full = len(page.Rows) >= min(limit, MaxRows) || page.size >= pageBytes || time.Now().After(deadline)
	}
	return page, nil
}

// A selection is the entries that a listing looks at, those of them that it returns, and what it adds to their rows.
type selection struct {
	items  iter.Seq2[store.RawItem, error]
	wants  func(store.RawItem) bool
	advise func(*Row, store.RawItem) error
}

func (l Local) selection(listing Listing) (selection, error) {
	if listing.Expiry != nil {
		return expiring(l.Snapshot, listing)
	}
	return selection{
		items:  l.Snapshot.ScanRawItems(listing.Filter),
		wants:  func(store.RawItem) bool { return true },
		advise: func(*Row, store.RawItem) error { return nil },
	}, nil
}
