// Command node is a whole node in one page: it starts a network, stores contract data, extends it, lets it expire and
// be evicted, restores it and restarts.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

func main() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "node"))
	defer func() { check(os.RemoveAll(dir)) }()

	// These archival settings evict within a few ledgers. Every other setting gets its default.
	archival := xdr.StateArchivalSettings{
		MaxEntryTtl: 100_000, MinPersistentTtl: 100, PersistentRentRateDenominator: 1000, TempRentRateDenominator: 10_000,
		StartingEvictionScanLevel: 1, EvictionScanSize: 100_000, MaxEntriesToArchive: 100,
		LiveSorobanStateSizeWindowSampleSize: 30, LiveSorobanStateSizeWindowSamplePeriod: 64,
	}
	setting := must(xdr.NewConfigSettingEntry(xdr.ConfigSettingIdConfigSettingStateArchival, archival))
	first := xdr.LedgerEntry{Data: must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeConfigSetting, setting))}
	s := must(store.Genesis(ctx, dir, store.Network{Passphrase: "My Network", Protocol: 25, Entries: []xdr.LedgerEntry{first}}, nil))

	counter := counterAt(1)
	key := must(counter.LedgerKey())

	closeLedger(ctx, s, func(ledger *txn.Ledger) {
		must(ledger.Update(func(tx *txn.Tx) error {
			ttl := xdr.TtlEntry{KeyHash: must(ops.ComputeLedgerKeyHash(key)), LiveUntilLedgerSeq: 3}
			return errors.Join(tx.Put(counter), ttlstore.CreateTTL(tx, ttl))
		}))
		_, err := ledger.Update(func(tx *txn.Tx) error {
			check(tx.Put(counterAt(2)))
			return errors.New("the contract trapped")
		})
		fmt.Println("rolled back:", err)
	})
	show(s, key)

	closeLedger(ctx, s, func(ledger *txn.Ledger) {
		rules := must(ops.NetworkRules(ledger))
		resources := xdr.SorobanResources{Footprint: xdr.LedgerFootprint{ReadOnly: []xdr.LedgerKey{key}}}
		must(ledger.Update(func(tx *txn.Tx) error {
			result, err := ops.ExtendFootprintTTL(tx, rules, xdr.ExtendFootprintTtlOp{ExtendTo: 1}, ops.Input{Resources: &resources, RefundableFee: 100_000})
			fmt.Println("extended:", result.Succeeded(), "rent:", result.Rent)
			return err
		}))
	})
	for show(s, key) != store.Archived {
		closeLedger(ctx, s, func(*txn.Ledger) {})
	}

	closeLedger(ctx, s, func(ledger *txn.Ledger) {
		rules := must(ops.NetworkRules(ledger))
		resources := xdr.SorobanResources{Footprint: xdr.LedgerFootprint{ReadWrite: []xdr.LedgerKey{key}}, DiskReadBytes: 1000, WriteBytes: 1000}
		must(ledger.Update(func(tx *txn.Tx) error {
			result, err := ops.RestoreFootprint(tx, rules, ops.Input{Resources: &resources, RefundableFee: 100_000})
			fmt.Println("restored:", result.Succeeded(), "rent:", result.Rent)
			return err
		}))
	})

	check(s.Close())
	s = must(store.Open(dir, nil))
	defer s.Close()
	fmt.Println("restarted")
	show(s, key)
}

// closeLedger runs the next ledger. A real node fills in the header's consensus fields before it commits.
func closeLedger(ctx context.Context, s *store.Store, transactions func(*txn.Ledger)) {
	ledger := must(s.Begin(s.Sequence() + 1))
	transactions(ledger)
	sealed := must(s.Seal(ctx, ledger, ledger.Protocol()))
	check(sealed.Commit(sealed.Header()))
}

func show(s *store.Store, key xdr.LedgerKey) store.Status {
	snapshot := must(s.Snapshot())
	defer snapshot.Close()
	item := must(snapshot.Lookup(key))
	fmt.Printf("ledger %d: the counter is %v, %v, with a TTL of %d\n", snapshot.Sequence(), item.Entry.Data.ContractData.Val, item.Status, item.LiveUntil)
	return item.Status
}

func counterAt(value xdr.Uint32) xdr.LedgerEntry {
	return xdr.LedgerEntry{Data: must(xdr.NewLedgerEntryData(xdr.LedgerEntryTypeContractData, xdr.ContractDataEntry{
		Contract:   must(xdr.NewScAddress(xdr.ScAddressTypeScAddressTypeContract, xdr.ContractId{1})),
		Key:        must(xdr.NewScVal(xdr.ScValTypeScvSymbol, xdr.ScSymbol("counter"))),
		Durability: xdr.ContractDataDurabilityPersistent,
		Val:        must(xdr.NewScVal(xdr.ScValTypeScvU32, value)),
	}))}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
