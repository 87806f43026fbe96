package server

import (
	"context"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

// parseHeader answers the first question of an export, so more questions about the same ledger will follow.
func parseHeader(*form) question {
	return func(ctx context.Context, source query.Local) (any, bool, error) {
		header, err := source.Header(ctx)
		return header, true, err
	}
}

func parseTally(f *form) question {
	filter := store.Filter{Contract: one(f, "contract", query.ParseContract), AfterRaw: orZero(one(f, "cursor", query.ParseKey))}
	return func(ctx context.Context, source query.Local) (any, bool, error) {
		tally, err := source.Tally(ctx, filter)
		return tally, tally.Cursor != nil, err
	}
}
