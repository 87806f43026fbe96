package query

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

// A Kind is what a query asks for, and its place in Routes.
type Kind int

// The kinds of query.
const (
	ScanKind     Kind = iota // the entries that a filter picks, in key order
	GetKind                  // a row for each of the first keys: as many as fit a page, and at least one
	ExpiringKind             // the entries that expire soon
	BookKind                 // an order book's offers, from the best
	ChangesKind              // the changes up to the source's ledger
	TallyKind                // the counts of all entries, or of a contract's
	HeaderKind
	InfoKind
	EntriesKind // a scan's entries without their rows, from an ItemSource
)

// A Route describes one kind of query.
type Route struct {
	// Name is its path on a server.
	Name string
	// Fields are what it takes besides MomentFields.
	Fields []Field
	// Searches is set if it may read far more than it returns.
	Searches bool
	// NewAnswer returns an empty page of its answer. It is nil for a route that exists only on the store's socket.
	NewAnswer func() Answer

	answer func(Local, context.Context, Query, func(Answer) error) error
}

// Routes has every kind of query.
var Routes = [...]Route{
	ScanKind: {
		Name: "scan", Searches: true, NewAnswer: newAnswer[Page], answer: Local.scan,
		Fields: withFilter(limitField, keyCursorField),
	},
	GetKind: {
		Name: "get", NewAnswer: newAnswer[Page], answer: Local.get,
		Fields: []Field{nameField, moreField},
	},
	ExpiringKind: {
		Name: "expiring", Searches: true, NewAnswer: newAnswer[Page], answer: Local.expiring,
		Fields: []Field{withinField, extendToField, sortField, contractsField, limitField, cursorField},
	},
	BookKind: {
		Name: "book", Searches: true, NewAnswer: newAnswer[Page], answer: Local.book,
		Fields: []Field{sellingField, buyingField, limitField, cursorField},
	},
	ChangesKind: {
		Name: "changes", Searches: true, NewAnswer: newAnswer[ChangePage], answer: Local.changes,
		Fields: withFilter(sinceField, untilField, netField, keyField, limitField, cursorField),
	},
	TallyKind: {
		Name: "tally", Searches: true, NewAnswer: newAnswer[Tally], answer: Local.tally,
		Fields: []Field{ContractField, keyCursorField},
	},
	HeaderKind:  {Name: "header", NewAnswer: newAnswer[Header], answer: Local.header},
	InfoKind:    {Name: "info", NewAnswer: newAnswer[Info], answer: Local.info},
	EntriesKind: {Name: "entries", Fields: withFilter(liveOnlyField)},
}

func newAnswer[A any]() Answer { return any(new(A)).(Answer) }

func withFilter(more ...Field) []Field { return slices.Concat(FilterFields, more) }

func (k Kind) fields() []Field { return slices.Concat(Routes[k].Fields, MomentFields) }

// Form returns the parameters from which Parse makes the same query.
func (q Query) Form() url.Values {
	form := url.Values{}
	for _, field := range q.Kind.fields() {
		if texts := field.Get(&q); len(texts) > 0 {
			form[field.Name] = texts
		}
	}
	return form
}

// Parse reads a query from parameters, none of which may come more than mostRepeats times. Its errors are ErrInvalid.
func Parse(kind Kind, form url.Values, mostRepeats int) (Query, error) {
	q, fields := Query{Kind: kind}, kind.fields()
	var known []string
	for _, field := range fields {
		known = append(known, field.Name)
	}
	// A mistyped filter would pick everything. It comes before other faults, which it may have caused.
	for name := range form {
		if !slices.Contains(known, name) {
			return q, invalid("this route has no parameter %.40q; it takes %s", name, strings.Join(known, ", "))
		}
	}
	for _, field := range fields {
		texts, rival := form[field.Name], slices.IndexFunc(field.Excludes, form.Has)
		switch {
		case len(texts) == 0 && field.Required:
			return q, invalid("give %s: %s", field.Name, field.Usage)
		case len(texts) > 1 && !field.Repeats:
			return q, invalid("give %s once", field.Name)
		case len(texts) > mostRepeats:
			return q, invalid("give %s at most %d times", field.Name, mostRepeats)
		case len(texts) > 0 && rival >= 0:
			return q, invalid("give %s or %s, not both", field.Name, field.Excludes[rival])
		}
		for _, text := range texts {
			if err := field.Set(&q, text); err != nil {
				return q, invalid("%s: %w", field.Name, err)
			}
		}
	}
	return q, q.Check()
}
