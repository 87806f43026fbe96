// Command futurenet closes five real futurenet ledgers as a node, and prints each hash beside the network's.
// Its arguments are a store at checkpoint 247359 and the history archive that it came from. `make demo` runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/stellar/go-stellar-sdk/strkey"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/txn"
)

const (
	contract    = "CDZFVEBB57T3GIMEEN5JITCNF25WF2KQZBTUBTXZDPOANKAP7Z4X5UDB"
	headersFile = "ledger/00/03/c6/ledger-0003c67f.xdr.gz" // from ledger 247360 on
	idleLedgers = 5                                        // the network closed these without transactions
	extendTo    = 500_000
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: futurenet STORE ARCHIVE")
	}
	headers := must(xdr.NewGzStream(must(os.Open(filepath.Join(os.Args[2], headersFile)))))
	defer headers.Close()
	s := must(store.Open(os.Args[1], &store.Options{KeepHistory: &store.Retention{All: true}}))
	defer s.Close()

	for i := range idleLedgers {
		var network xdr.LedgerHeaderHistoryEntry
		check(headers.ReadOne(&network))
		ledger := must(s.Begin(uint32(network.Header.LedgerSeq)))
		if i == idleLedgers-1 {
			extendAndRollBack(ledger, liveStorage(s))
		}
		sealed := must(s.Seal(context.Background(), ledger, ledger.Protocol()))
		fmt.Printf("ledger %d  computed %x\n               network  %x\n", ledger.Sequence(), sealed.BucketListHash(), network.Header.BucketListHash)
		check(sealed.Commit(network.Header))
	}
}

// extendAndRollBack extends all of a real contract's storage in a transaction that then fails.
func extendAndRollBack(ledger *txn.Ledger, keys []xdr.LedgerKey) {
	rules := must(ops.NetworkRules(ledger))
	tx := must(ledger.Begin())
	defer tx.Rollback()

	input := ops.Input{Resources: &xdr.SorobanResources{Footprint: xdr.LedgerFootprint{ReadOnly: keys}}, RefundableFee: 1 << 40}
	var rent int64
	changes := must(tx.Nested(func(tx *txn.Tx) error {
		result, err := ops.ExtendFootprintTTL(tx, rules, xdr.ExtendFootprintTtlOp{ExtendTo: extendTo}, input)
		if rent = result.Rent; err == nil && !result.Succeeded() {
			err = errors.New(result.Code.String())
		}
		return err
	}))
	fmt.Printf("\nextending %d of the %d live entries of %s costs %d stroops of rent:\n", len(changes)/2, len(keys), contract, rent)
	for i := 0; i < min(len(changes), 6); i += 2 {
		before, after := changes[i].State.Data.Ttl, changes[i+1].Updated.Data.Ttl
		fmt.Printf("  TTL %x...  %d -> %d\n", before.KeyHash[:8], before.LiveUntilLedgerSeq, after.LiveUntilLedgerSeq)
	}
	fmt.Print("  ...\nrolled back, so the next hash is still the network's\n\n")
}

func liveStorage(s *store.Store) (keys []xdr.LedgerKey) {
	snapshot := must(s.Snapshot())
	defer snapshot.Close()
	id := xdr.ContractId(strkey.MustDecode(strkey.VersionByteContract, contract))
	for item, err := range snapshot.Scan(store.Filter{Contract: &id}) {
		check(err)
		if item.Status == store.Live {
			keys = append(keys, must(item.Entry.LedgerKey()))
		}
	}
	return keys
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check ends the process, which is as safe as any other kill.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
