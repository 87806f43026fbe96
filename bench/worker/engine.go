package main

import (
	"context"
	"fmt"
	"math"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/txn"
)

type getter interface {
	Get(xdr.LedgerKey) (xdr.LedgerEntry, bool, error)
}

type transaction interface {
	getter
	Put(xdr.LedgerEntry) error
}

// An engine is ledgerstore or bare Pebble, so that one piece of code drives both.
type engine interface {
	begin(ledger uint32) error
	// prefetch starts to read keys in the background.
	prefetch(keys []xdr.LedgerKey) error
	// update runs a transaction, and rolls it back if work fails.
	update(work func(transaction) error) error
	// extend runs a transaction of one ExtendFootprintTTL.
	extend(keys []xdr.LedgerKey, extendTo uint32) error
	// commit makes the ledger durable.
	commit() error
	// view reads what is committed.
	view(work func(getter) error) error
}

func onBare(work func(*job, engine) error) func(*job) error {
	return func(j *job) error { return j.withBare(func(b *bare) error { return work(j, b) }) }
}

func onStore(work func(*job, engine) error) func(*job) error {
	return func(j *job) error {
		return withStore(j.out, j.options(), func(s *store.Store) error { return work(j, &node{store: s, wantsChanges: j.changes}) })
	}
}

// A node drives ledgerstore through its public API.
type node struct {
	store        *store.Store
	ledger       *txn.Ledger
	rules        ops.Rules
	wantsChanges bool
}

func (n *node) begin(ledger uint32) (err error) {
	if n.ledger, err = n.store.Begin(ledger); err == nil {
		n.rules, err = ops.NetworkRules(n.ledger)
	}
	return err
}

func (n *node) prefetch(keys []xdr.LedgerKey) error { return n.ledger.Prefetch(keys...) }

func (n *node) run(work func(*txn.Tx) error) error {
	_, err := n.ledger.Update(func(tx *txn.Tx) error {
		if !n.wantsChanges {
			tx.SkipChanges()
		}
		return work(tx)
	})
	return err
}

func (n *node) update(work func(transaction) error) error {
	return n.run(func(tx *txn.Tx) error { return work(tx) })
}

func (n *node) extend(keys []xdr.LedgerKey, extendTo uint32) error {
	return n.run(func(tx *txn.Tx) error {
		in := ops.Input{Resources: &xdr.SorobanResources{Footprint: xdr.LedgerFootprint{ReadOnly: keys}}, RefundableFee: math.MaxInt64}
		result, err := ops.ExtendFootprintTTL(tx, n.rules, xdr.ExtendFootprintTtlOp{ExtendTo: xdr.Uint32(extendTo)}, in)
		if err == nil && !result.Succeeded() {
			err = fmt.Errorf("the extension failed with %v", result.Code)
		}
		return err
	})
}

func (n *node) commit() error {
	sealed, err := n.store.Seal(context.Background(), n.ledger, n.ledger.Protocol())
	if err != nil {
		return err
	}
	return sealed.Commit(sealed.Header())
}

func (n *node) view(work func(getter) error) error {
	snapshot, err := n.store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return work(snapshot)
}
