package main

// This file is what the network's transactions do. A generator seeded by the ledger's number stands in for consensus.

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

const fee = 1

var errUnderfunded = errors.New("underfunded")

// runTransactions returns the changes of all that it runs, in order.
func runTransactions(ledger *txn.Ledger) (changes xdr.LedgerEntryChanges) {
	seq := ledger.Sequence()
	rng := rand.New(rand.NewPCG(uint64(seq), 0))
	for i := range 8 {
		user, other := account(rng.IntN(accounts)), account(rng.IntN(accounts))
		amount, price := xdr.Int64(1+rng.IntN(200)), xdr.Int32(1+rng.IntN(9))
		operations := []func(*txn.Tx) error{
			func(tx *txn.Tx) error { return pay(tx, user, other, lumen, 20*amount) },
			func(tx *txn.Tx) error { return sell(tx, user, xdr.Int64(seq)<<8|xdr.Int64(i), amount, price) },
			func(tx *txn.Tx) error { return buy(tx, user, amount, price) },
		}
		changes = append(changes, charged(ledger, user, operations[rng.IntN(len(operations))])...)
	}
	changes = append(changes, must(ledger.Update(createSession))...)
	if ledger.Protocol() >= 23 {
		changes = append(changes, extendSessions(ledger, rng)...)
	}
	return changes
}

// charged runs one transaction. Its fee stays in the pool even if its operation fails.
func charged(ledger *txn.Ledger, user xdr.AccountId, operation func(*txn.Tx) error) xdr.LedgerEntryChanges {
	changes, err := ledger.Update(func(tx *txn.Tx) error {
		var pool xdr.Int64
		if saved := must(tx.GetRecord(feePoolKey)); saved != nil {
			check(pool.UnmarshalBinary(saved))
		}
		check(tx.PutRecord(feePoolKey, must((pool + fee).MarshalBinary())))
		if _, err := tx.Nested(operation); !errors.Is(err, errUnderfunded) {
			check(err)
		}
		return credit(tx, user, lumen, -fee) // if this fails, the pool and the operation roll back too
	})
	if !errors.Is(err, errUnderfunded) {
		check(err)
	}
	return changes
}

func pay(tx *txn.Tx, from, to xdr.AccountId, asset xdr.Asset, amount xdr.Int64) error {
	return errors.Join(credit(tx, to, asset, amount), credit(tx, from, asset, -amount))
}

func credit(tx *txn.Tx, owner xdr.AccountId, asset xdr.Asset, amount xdr.Int64) error {
	entry, _, err := tx.Get(keyOf(holding(owner, asset, 0)))
	if err != nil {
		return err
	}
	if amount += balanceOf(entry); amount < 0 {
		return errUnderfunded
	}
	return tx.Put(holding(owner, asset, amount))
}

// sell offers dollars at a price in lumens. The offer holds the dollars until it is crossed.
func sell(tx *txn.Tx, seller xdr.AccountId, id, amount xdr.Int64, price xdr.Int32) error {
	offer := xdr.OfferEntry{SellerId: seller, OfferId: id, Selling: dollar, Buying: lumen, Amount: amount, Price: xdr.Price{N: price, D: 1}}
	return errors.Join(credit(tx, seller, dollar, -amount), tx.Put(entryOf(xdr.LedgerEntryTypeOffer, offer)))
}

// buy crosses offers from the best, until it has its dollars or they cost more than its limit.
func buy(tx *txn.Tx, buyer xdr.AccountId, wanted xdr.Int64, limit xdr.Int32) error {
	for entry, err := range tx.OrderBook(dollar, lumen) {
		offer := entry.Data.Offer
		if err != nil || wanted == 0 || offer.Price.N > limit {
			return err
		}
		taken := min(wanted, offer.Amount)
		if wanted, offer.Amount = wanted-taken, offer.Amount-taken; offer.Amount == 0 {
			check(tx.Delete(keyOf(entry)))
		} else {
			check(tx.Put(entry))
		}
		check(credit(tx, buyer, dollar, taken))
		if err := pay(tx, buyer, offer.SellerId, lumen, taken*xdr.Int64(offer.Price.N)); err != nil {
			return err
		}
	}
	return nil
}

// createSession adds contract data that expires soon, unless it is extended.
func createSession(tx *txn.Tx) error {
	entry := session(tx.Sequence())
	ttl := xdr.TtlEntry{KeyHash: must(ops.ComputeLedgerKeyHash(keyOf(entry))), LiveUntilLedgerSeq: xdr.Uint32(tx.Sequence() + 4)}
	return errors.Join(tx.Put(entry), ttlstore.CreateTTL(tx, ttl))
}

// extendSessions runs one stage. Its clusters may extend the same session, and then the highest TTL wins.
func extendSessions(ledger *txn.Ledger, rng *rand.Rand) xdr.LedgerEntryChanges {
	rules := must(ops.NetworkRules(ledger))
	var changes [3]xdr.LedgerEntryChanges
	var clusters []func(*txn.Cluster) error
	for i := range changes {
		footprint := xdr.LedgerFootprint{ReadOnly: []xdr.LedgerKey{keyOf(session(ledger.Sequence() - rng.Uint32N(4)))}}
		op, input := xdr.ExtendFootprintTtlOp{ExtendTo: xdr.Uint32(5 + rng.IntN(10))}, ops.Input{Resources: &xdr.SorobanResources{Footprint: footprint}, RefundableFee: 100_000}
		clusters = append(clusters, func(c *txn.Cluster) (err error) {
			changes[i], err = c.Update(footprint, func(tx *txn.Tx) error {
				_, err := ops.ExtendFootprintTTL(tx, rules, op, input) // this network waives the rent
				return err
			})
			return err
		})
	}
	check(ledger.Stage(clusters...))
	return slices.Concat(changes[:]...)
}
