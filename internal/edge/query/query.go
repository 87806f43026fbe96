// Package query answers the questions that people ask of one ledger: look-ups, scans, what expires, and exports.
//
// A question is data: a Query. Routes lists the kinds of query, with the fields of each. From that one table come a
// command's flags, the server's parameters, and the form in which a client sends them.
//
// Answers come from a Source, which is a snapshot (Local) or the client of a process that has one. So a command prints
// the same whichever it asks.
package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/store"
)

// ErrInvalid marks a fault in the question rather than in the store.
var ErrInvalid = errors.New("invalid query")

// ErrNoContract marks a question about a contract of which the ledger has nothing.
var ErrNoContract = errors.New("no such contract")

func invalid(format string, args ...any) error { return fault.New(ErrInvalid, format, args...) }

// A Query is one question. Its kind reads only the fields that its Route lists. The zero value scans everything.
type Query struct {
	Kind Kind
	// Moment is for opening a source, which then stays at that ledger.
	Moment
	store.Filter
	// Limit is the most rows in a page. Zero means MaxRows.
	Limit  uint32
	Cursor Cursor

	// Keys are the entries to look up, or the only ones whose changes are listed.
	Keys []xdr.LedgerKeyView
	// Names stand for Keys in a look-up that a server has parsed.
	Names []Name
	// More asks a server to keep its ledger, since further keys will follow.
	More bool

	// Within picks the live entries whose last ledger is at most that long after the current one.
	Within Span
	// ExtendTo, unless zero, adds to each row the rent that an ExtendFootprintTTL of that one key would pay in the next ledger.
	ExtendTo Span
	// Contracts, unless empty, narrows what expires to their storage, instances, Wasm and token balances. It then also
	// picks what has lapsed and can be restored, so that a contract that no longer runs never looks healthy.
	Contracts []xdr.ContractId
	// Soonest lists what expires by its last ledger instead of by key.
	Soonest bool

	// Selling and Buying name an order book.
	Selling, Buying xdr.Asset

	// Address is the account or the contract whose holdings are listed.
	Address *xdr.ScAddress
	// Deadline, unless zero, is when a query that gathers gives what it has so far, and marks that as partial.
	Deadline time.Time

	// Since and Net are those of store.ChangeFilter. SinceTime stands for the last ledger that had closed by then.
	Since     uint32
	SinceTime *time.Time
	Net       bool

	// LiveOnly leaves the hot archive out of the entries, and does not read their TTLs, which is faster.
	LiveOnly bool
}

// Check refuses, with ErrInvalid, fields that do not fit each other.
func (q Query) Check() error {
	switch {
	case q.Account != nil && q.Contract != nil:
		return invalid("give one account or one contract, not both")
	case q.Confirmed && (q.Ledger != nil || q.Time != nil):
		return invalid("ask for the last confirmed ledger or for a given one, not both")
	case q.Cursor != nil && !q.cursorFits():
		return invalid("cursor: it is from another kind of listing, or not a cursor; give the one that the page before ended with")
	default:
		return nil
	}
}

// A Source answers queries, all from one ledger.
type Source interface {
	// Ask gives send the first page of a query's answer, and as many more as it can without being asked again.
	// An error from send ends it, and is returned.
	Ask(ctx context.Context, q Query, send func(Answer) error) error
}

// An Answer is a pointer to one page of what a query gives.
type Answer interface{ Position() Position }

// A Position says where a page lies in a whole answer.
type Position struct {
	Ledger uint32
	// Cursor is where the next page starts, and is nil on the last page.
	Cursor Cursor
	// More is set if another question about the ledger will follow, though the page has no cursor.
	More bool
	// Size is about the length of a page's JSON, where it was made.
	Size int
}

var errEnough = errors.New("no more pages are wanted")

// Answers yields all pages of an answer, whose type is the one that the query's kind names. An error ends the iteration.
func Answers[A Answer](ctx context.Context, source Source, q Query) iter.Seq2[A, error] {
	return func(yield func(A, error) bool) {
		for rest := q; ; {
			err := source.Ask(ctx, rest, func(page Answer) error {
				if rest.Cursor = page.Position().Cursor; !yield(page.(A), nil) {
					return errEnough
				}
				return nil
			})
			if err != nil && !errors.Is(err, errEnough) {
				var none A
				yield(none, err)
			}
			if err != nil || rest.Cursor == nil {
				return
			}
		}
	}
}

// First returns the first page of an answer, which for a kind without a cursor is all of it.
func First[A Answer](ctx context.Context, source Source, q Query) (page A, err error) {
	for page, err = range Answers[A](ctx, source, q) {
		break
	}
	return page, err
}

// Lookups yields the pages that answer all the keys, in their order. An error ends the iteration.
func Lookups(ctx context.Context, source Source, keys []xdr.LedgerKeyView) iter.Seq2[*Page, error] {
	// So many bytes of keys fit a server's limit on a body, even if every character of their base64 is escaped.
	const mostBytes = 96 << 10
	return func(yield func(*Page, error) bool) {
		for rest := keys; len(rest) > 0; {
			n := 1
			for size := len(rest[0]); n < min(len(rest), MaxRows) && size+len(rest[n]) <= mostBytes; n++ {
				size += len(rest[n])
			}
			page, err := First[*Page](ctx, source, Query{Kind: GetKind, Keys: rest[:n], More: n < len(rest)})
			if err == nil && (len(page.Rows) == 0 || len(page.Rows) > n) {
				err = fmt.Errorf("the server gave %d rows for %d keys", len(page.Rows), n)
			}
			if !yield(page, err) || err != nil {
				return
			}
			rest = rest[len(page.Rows):]
		}
	}
}

// Rows yields all of a listing's rows. An error ends the iteration.
func Rows(ctx context.Context, source Source, q Query) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for page, err := range Answers[*Page](ctx, source, q) {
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

// each visits the items of a sequence until one of the two fails, or ctx ends.
func each[T any](ctx context.Context, items iter.Seq2[T, error], visit func(T) error) error {
	for item, err := range items {
		if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			err = visit(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A Failure is the body of an error from the server's own routes. Its JSON fields are a promise to users.
type Failure struct {
	Error   string `json:"error"`
	Damaged bool   `json:"damaged,omitempty"`
	Suspect bool   `json:"suspect,omitempty"`
	NotKept bool   `json:"notKept,omitempty"`
}
