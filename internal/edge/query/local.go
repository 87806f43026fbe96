package query

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/store"
)

// Local is the ItemSource that reads a snapshot.
type Local struct {
	Snapshot *store.Snapshot
	// Store is the snapshot's. Only InfoKind and a SinceTime need it.
	Store *store.Store
	// OnePage is set if the caller takes only the first page of an answer, and has little time for it.
	OnePage bool
	// XDROnly leaves it to the caller to add the JSON of a Page's rows, which is faster than sending and parsing it.
	XDROnly bool
}

// Ask implements Source.
func (l Local) Ask(ctx context.Context, q Query, send func(Answer) error) error {
	if err := cmp.Or(q.Check(), context.Cause(ctx)); err != nil {
		return err
	}
	if l.OnePage {
		q.Limit = min(cmp.Or(q.Limit, MaxRows), MaxRows)
	}
	if gather := Routes[q.Kind].Gather; gather != nil {
		l.XDROnly = true
		return gather(ctx, l, q, send)
	}
	return Routes[q.Kind].answer(l, ctx, q, send)
}

// Items implements ItemSource.
func (l Local) Items(ctx context.Context, q Query) iter.Seq2[store.RawItem, error] {
	if q.Passed = whileSearching(ctx, nil); !q.LiveOnly {
		return l.Snapshot.ScanRawItems(q.Filter)
	}
	return asItems(l.Snapshot.ScanRaw(q.Filter))
}

// asItems takes entries of the live list, and does not read their TTLs.
func asItems(entries iter.Seq2[xdr.LedgerEntryView, error]) iter.Seq2[store.RawItem, error] {
	return func(yield func(store.RawItem, error) bool) {
		entries(func(entry xdr.LedgerEntryView, err error) bool {
			return yield(store.RawItem{Entry: entry, Status: store.Live}, err)
		})
	}
}

// visitKey looks a key up and visits its item, unless ctx has ended.
func (l Local) visitKey(ctx context.Context, key xdr.LedgerKeyView, visit func(store.RawItem) error) error {
	item, err := l.Snapshot.LookupRaw(key)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return err
	}
	return visit(item)
}

func (l Local) get(ctx context.Context, q Query, send func(Answer) error) error {
	page := &Page{Ledger: l.Snapshot.Sequence(), Rows: []Row{}}
	named, err := Resolve(ctx, l, q.Names)
	if err != nil {
		return err
	}
	keys := slices.Concat(q.Keys, named)
	for _, key := range keys {
		if len(page.Rows) == MaxRows || page.size >= pageBytes {
			break
		}
		item, err := l.Snapshot.LookupRaw(key)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		row, err := l.newRow(key, item)
		if err != nil {
			return err
		}
		page.add(row)
	}
	page.more = q.More || len(page.Rows) < len(keys)
	return send(page)
}

func (l Local) scan(ctx context.Context, q Query, send func(Answer) error) error {
	list := l.newListing(ctx, q, send)
	q.AfterRaw, q.Passed = xdr.LedgerKeyView(q.Cursor), list.passed
	return list.end(each(ctx, l.Snapshot.ScanRawItems(q.Filter), list.take))
}

// A listing makes pages of entries.
type listing struct {
	*pager[Row]
	source Local
	// passed is the hook for the entries that are read and not listed.
	passed func(xdr.LedgerEntryView) error
	// wants and advise, unless nil, pick among the entries, and add to their rows.
	wants  func(store.RawItem) bool
	advise func(*Row, store.RawItem) error
}

func (l Local) newListing(ctx context.Context, q Query, send func(Answer) error) listing {
	pages := newPager[Row](q, l.Snapshot.Sequence(), 0, send)
	return listing{pager: pages, source: l, passed: pages.whileSearching(ctx)}
}

// whileSearching returns the hook that ends a late page of a listing by key.
func (p *pager[R]) whileSearching(ctx context.Context) func(xdr.LedgerEntryView) error {
	return whileSearching(ctx, func(entry xdr.LedgerEntryView) error {
		key, err := ledgerkey.AppendRawKey(nil, entry)
		if err != nil {
			return err
		}
		return p.pass(key)
	})
}

func (l listing) take(item store.RawItem) error {
	key, err := ledgerkey.AppendRawKey(nil, item.Entry)
	if err != nil {
		return err
	}
	if l.wants != nil && !l.wants(item) {
		return l.pass(key)
	}
	row, err := l.source.newRow(key, item)
	if err == nil && l.advise != nil {
		err = l.advise(&row, item)
	}
	if err != nil {
		return err
	}
	return l.add(row)
}

// whileSearching returns a hook for the entries that a scan passes over. Now and then it reports progress, looks at
// ctx, and calls also, which may be nil.
func whileSearching(ctx context.Context, also func(xdr.LedgerEntryView) error) func(xdr.LedgerEntryView) error {
	const entriesPerCheck, entriesPerReport = 256, 1 << 16
	var passed int64
	return func(entry xdr.LedgerEntryView) error {
		if passed++; passed%entriesPerCheck != 0 {
			return nil
		}
		if passed%entriesPerReport == 0 {
			ReportEntries(ctx, "searching", passed)
		}
		if err := context.Cause(ctx); err != nil || also == nil {
			return err
		}
		return also(entry)
	}
}

// ReportEntries tells the context's listener how many entries a step has read.
func ReportEntries(ctx context.Context, step string, entries int64) {
	progress.Send(ctx, progress.Report{Step: step, Done: entries, Unit: "entries"})
}
