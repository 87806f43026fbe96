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
	AssetKind                // the supply of an asset or a token
	HoldersKind              // who holds it, the largest first
	HoldingsKind             // what an address holds
	ContractKind             // what a contract is
	HeaderKind
	InfoKind
	EntriesKind // a scan's entries without their rows, from an ItemSource
)

// A Route describes one kind of query.
type Route struct {
	// Name is its path on a server.
	Name string
	// Summary says what it gives.
	Summary string
	// Fields are what it takes besides MomentFields.
	Fields []Field
	// Searches is set if it may read far more than it returns.
	Searches bool
	// NewAnswer returns an empty page of its answer. It is nil for a route that exists only on the store's socket.
	NewAnswer func() Answer

	// Gather, unless it is nil, makes the answer from simpler queries. A client does that itself, since the work may
	// outlast a server's limit on time.
	Gather func(context.Context, Source, Query, func(Answer) error) error

	answer func(Local, context.Context, Query, func(Answer) error) error
}

// Routes has every kind of query.
var Routes = [...]Route{
	ScanKind: {
		Name: "scan", Summary: "The entries that the filters pick, in key order",
		Searches: true, NewAnswer: newAnswer[Page], answer: Local.scan,
		Fields: withFilter(limitField, keyCursorField),
	},
	GetKind: {
		Name: "get", Summary: "One row for each key",
		NewAnswer: newAnswer[Page], answer: Local.get,
		Fields: []Field{nameField, moreField},
	},
	ExpiringKind: {
		Name: "expiring", Summary: "The contract data and code that expire soon",
		Searches: true, NewAnswer: newAnswer[Page], answer: Local.expiring,
		Fields: []Field{withinField, extendToField, sortField, contractsField, limitField, cursorField},
	},
	BookKind: {
		Name: "book", Summary: "The offers that sell one asset for another, from the best price",
		Searches: true, NewAnswer: newAnswer[Page], answer: Local.book,
		Fields: []Field{sellingField, buyingField, limitField, cursorField},
	},
	ChangesKind: {
		Name: "changes", Summary: "What ledgers have changed",
		Searches: true, NewAnswer: newAnswer[ChangePage], answer: Local.changes,
		Fields: withFilter(sinceField, untilField, netField, keyField, limitField, cursorField),
	},
	TallyKind: {
		Name: "tally", Summary: "The counts and sizes of one page of entries",
		Searches: true, NewAnswer: newAnswer[Tally], answer: Local.tally,
		Fields: []Field{ContractField, keyCursorField},
	},
	AssetKind: {
		Name: "asset", Summary: "The supply of an asset or a token, by where it is held",
		Searches: true, NewAnswer: newAnswer[Supply], Gather: gatherSupply,
		Fields: []Field{tokenField},
	},
	HoldersKind: {
		Name: "holders", Summary: "Who holds an asset or a token, the largest first",
		Searches: true, NewAnswer: newAnswer[HolderPage], Gather: gatherHolders,
		Fields: []Field{tokenField, limitField, cursorField},
	},
	HoldingsKind: {
		Name: "holdings", Summary: "All that an account or a contract holds",
		Searches: true, NewAnswer: newAnswer[HoldingPage], answer: Local.holdings,
		Fields: []Field{addressField, limitField, keyCursorField},
	},
	ContractKind: {
		Name: "contract", Summary: "A contract's executable, functions, types, metadata, storage and first expiry",
		Searches: true, NewAnswer: newAnswer[Contract], Gather: gatherContract,
		Fields: []Field{oneContractField},
	},
	HeaderKind:  {Name: "header", Summary: "The ledger's number, protocol and close time", NewAnswer: newAnswer[Header], answer: Local.header},
	InfoKind:    {Name: "info", Summary: "The ledger and its store", NewAnswer: newAnswer[Info], answer: Local.info},
	EntriesKind: {Name: "entries", Fields: withFilter(liveOnlyField)},
}

func newAnswer[A any]() Answer { return any(new(A)).(Answer) }

func withFilter(more ...Field) []Field { return slices.Concat(FilterFields, more) }

// Fields returns all that a kind of query takes.
func (k Kind) Fields() []Field { return slices.Concat(Routes[k].Fields, MomentFields) }

// Form returns the parameters from which Parse makes the same query.
func (q Query) Form() url.Values {
	form := url.Values{}
	for _, field := range q.Kind.Fields() {
		if texts := field.Get(&q); len(texts) > 0 {
			form[field.Name] = texts
		}
	}
	return form
}

// Command returns the words after the program's name that ask the same query. No value has a character that a shell minds.
func (q Query) Command() string {
	words := []string{Routes[q.Kind].Name}
	for _, field := range q.Kind.Fields() {
		if q.Kind == ChangesKind && field.Name == "ledger" {
			field.Name = untilField.Name
		}
		for _, text := range field.Get(&q) {
			if !field.NoFlag {
				words = append(words, "--"+field.Flag())
			}
			if field.Value != "" {
				words = append(words, text)
			}
		}
	}
	return strings.Join(words, " ")
}

// Parse reads a query from parameters, none of which may come more than mostRepeats times. Its errors are ErrInvalid.
func Parse(kind Kind, form url.Values, mostRepeats int) (Query, error) {
	q, fields := Query{Kind: kind}, kind.Fields()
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
