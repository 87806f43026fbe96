package server

import (
	"errors"
	"fmt"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

// acquire returns a ledger that the server holds, or else one from the store's history. It stays open until release.
// A ledger that neither has gives errLedgerGone.
func (h *Handler) acquire(moment query.Moment, paging bool) (ledger *heldLedger, release func(), err error) {
	if moment, err = moment.Resolve(h.store); err != nil {
		return nil, nil, err
	}
	if moment.Time == nil {
		if ledger, release = h.ledgers.acquire(moment.Ledger, paging); ledger != nil {
			return ledger, release, nil
		}
	}
	if h.ledgers.isClosed() {
		return nil, nil, fmt.Errorf("the server is closing: %w", store.ErrClosed)
	}
	snapshot, err := moment.Snapshot(h.store)
	if errors.Is(err, store.ErrNotKept) {
		err = h.explainGone(moment, err)
	}
	if err != nil {
		return nil, nil, err
	}
	return &heldLedger{Snapshot: snapshot}, snapshot.Close, nil
}

func (h *Handler) explainGone(moment query.Moment, notKept error) error {
	if _, newest := h.ledgers.span(); moment.Ledger != nil && errors.Is(notKept, fault.ErrNoHistory) {
		return fmt.Errorf("%w: the server does not hold ledger %d, and is at ledger %d; start the query again", errLedgerGone, *moment.Ledger, newest.Sequence())
	}
	return fmt.Errorf("%w: %w", errLedgerGone, notKept)
}
