// Package query answers the questions that people ask of one ledger: look-ups, scans, what expires, and exports.
//
// An answer is a series of pages of rows, and each row is about one key. The pages come from a Source, which is either
// a snapshot (Local) or the client of a server that has one. So a command prints the same with --server as without.
package query

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/store"
)

// A page ends when it has this many rows, holds this many bytes, or has taken this long, whichever comes first.
const (
	MaxRows   = 1000
	pageBytes = 4 << 20
	pageTime  = 250 * time.Millisecond
)

// ErrInvalid marks a fault in the question rather than in the store.
var ErrInvalid = errors.New("invalid query")

// ErrNoContract marks a question about a contract of which the ledger has nothing.
var ErrNoContract = errors.New("no such contract")

func invalid(format string, args ...any) error { return fault.New(ErrInvalid, format, args...) }

// A Page is a bounded part of an answer. Its JSON fields are a promise to users.
type Page struct {
	Ledger uint32 `json:"ledger"`
	Rows   []Row  `json:"rows"`
	// Cursor is where the next page starts: in a listing by key, the key before it. It is nil on the last page. A page can
	// have a cursor and no rows, if its time ran out before any entry matched.
	Cursor []byte `json:"cursor,omitempty"`

	size int
}

func (p *Page) add(row Row) {
	p.Rows = append(p.Rows, row)
	p.size += (len(row.Key)+len(row.Entry))*4/3 + len(row.KeyJSON) + len(row.EntryJSON)
}

// A Listing asks for the entries that its filter picks. With Expiry it asks for those that expire soon instead, and
// uses only the filter's AfterRaw.
type Listing struct {
	store.Filter
	Expiry *Expiry
	// Book asks for an order book's offers instead, from the best. It does not use the filter.
	Book *Book
	// Place is the cursor behind which a Book or a Soonest listing starts. They are not in key order, and take no key.
	Place []byte
}

// A Source gives pages that all come from one ledger.
type Source interface {
	// Get returns a row for each of the first keys, in their order. It answers as many as fit a page, and at least one.
	Get(ctx context.Context, keys []xdr.LedgerKeyView) (Page, error)
	// List gives the listing's first rows, at most limit.
	List(ctx context.Context, listing Listing, limit int) (Page, error)
	// Changes gives the listing's first changes, at most limit.
	Changes(ctx context.Context, listing ChangeListing, limit int) (ChangePage, error)
	// Header describes the ledger.
	Header(ctx context.Context) (Header, error)
	// Tally counts the first of the entries that a filter picks. It uses only the filter's Contract and AfterRaw.
	Tally(ctx context.Context, filter store.Filter) (Tally, error)
}

// Lookups yields the pages that answer all the keys. An error ends the iteration.
func Lookups(ctx context.Context, source Source, keys []xdr.LedgerKeyView) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		for rest := keys; len(rest) > 0; {
			page, err := source.Get(ctx, rest)
			if !yield(page, err) || err != nil {
				return
			}
			rest = rest[len(page.Rows):]
		}
	}
}

// Pages yields a listing's pages, each of at most size rows. An error ends the iteration.
func Pages(ctx context.Context, source Source, listing Listing, size int) iter.Seq2[Page, error] {
	if local, ok := source.(Local); ok {
		return local.pages(ctx, listing, size)
	}
	return func(yield func(Page, error) bool) {
		for rest := listing; ; {
			page, err := source.List(ctx, rest, size)
			if err == nil && page.Cursor != nil {
				rest.continueAt(page.Cursor)
			}
			if !yield(page, err) || err != nil || page.Cursor == nil {
				return
			}
		}
	}
}

// rowsOf yields all of a listing's rows. An error ends the iteration.
func rowsOf(ctx context.Context, source Source, listing Listing) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for page, err := range Pages(ctx, source, listing, MaxRows) {
			if err != nil {
				yield(Row{}, err)
				return
			}
			for _, row := range page.Rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}
