package overlay

// A transaction writes the terms of the index of offers into its layer, beside the offers. So the order book shows its
// writes at once, and rolls back with them. The terms serve only reads: a commit derives its own from the ledger's changes.

import (
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// Describe tells a ledger, before its first transaction, its network, the header before it and the indexes that its view has whole.
func (l *Ledger) Describe(passphrase string, last rawxdr.Header, whole index.Set) {
	if l.passphrase, l.last = passphrase, last; whole.Has(index.Offers) {
		l.indexes, l.bestOffers = l.indexes.With(index.Offers), map[string]index.BestOffer{}
		return
	}
	// This ledger's offers will fill no gap among the terms, and the index may be back by the next ledger.
	gaps := l.layer.gaps
	gaps.gaps = slices.DeleteFunc(gaps.gaps, func(g gap) bool { return kv.Space(g.from[0]) == kv.Index })
}

// writeTerms is called before a touched entry becomes after, which may be nil.
func (t *Tx) writeTerms(touch *Touch, after []byte) error {
	return t.scope.indexes.Diff(kv.Live, touch.Key, touch.After, after, func(term []byte, comes bool) error {
		if comes {
			return t.layer.setRecord(kv.Index, term, xdr.BucketEntryTypeLiveentry, nil)
		}
		return t.layer.set(kv.Index, term, nil)
	})
}

// BookState is State for the terms of one order book.
func (t *Tx) BookState(book []byte) scan.State { return bookState{txState{t}, book} }

type bookState struct {
	txState
	book []byte
}

func (s bookState) First(from, end []byte) (key, value []byte, err error) {
	scope := s.scope
	if !scope.indexes.Has(index.Offers) {
		return nil, nil, fault.New(fault.ErrNoIndex,
			"ledger %d: a transaction's order book needs the index offers, which the store lacked when the ledger began", scope.sequence)
	}
	best, known := scope.bestOffers[string(s.book)]
	if !known {
		if best, err = index.ReadBestOffer(scope.view, s.book); err != nil {
			return nil, nil, err
		}
		scope.bestOffers[string(s.book)] = best
	}
	return s.firstOver(func(from, end []byte) ([]byte, []byte, error) { return best.First(scope.committed, from, end) }, from, end)
}
