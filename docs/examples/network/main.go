// Command network is a private network of one node. It closes ledgers, writes their meta to a data lake, publishes
// checkpoints to an archive and answers look-ups. It can be killed at any moment, and goes on when it is run again.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net"
	"path/filepath"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/service"
	"github.com/ledgerstore/ledgerstore/store/source"
	"github.com/ledgerstore/ledgerstore/txn"
)

const passphrase = "Example Network"

// firstClose is the start of 2026. A real node takes each close time from consensus.
const firstClose = 1_767_225_600

// The keys of the node's own records.
var feePoolKey, changesKey = []byte("fee pool"), []byte("changes")

func main() {
	dir := flag.String("dir", "example-network", "the directory for the store, the lake and the archive")
	listen := flag.String("listen", "127.0.0.1:8000", "the address for look-ups")
	pace := flag.Duration("pace", 100*time.Millisecond, "the time between ledgers")
	until := flag.Uint("until", 0, "the last ledger, if there is one")
	flag.Parse()
	ctx := context.Background()

	s, err := store.Open(filepath.Join(*dir, "store"), nil)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrUnfinished) {
		s, err = store.Genesis(ctx, filepath.Join(*dir, "store"), store.Network{Passphrase: passphrase, Protocol: 22, Entries: firstEntries()}, nil)
	}
	check(err)
	defer func() { check(s.Close()) }()
	check(s.AddIndex(ctx, store.IndexOffers))

	lake := must(remote.Open(ctx, filepath.Join(*dir, "lake"), remote.Options{}))
	archive := must(remote.Open(ctx, filepath.Join(*dir, "archive"), remote.Options{}))
	listener := must(net.Listen("tcp", *listen))
	services := must(service.Start(s, service.Options{Listener: listener, PublishTo: archive}))
	fmt.Println("serving at", listener.Addr())

	for *until == 0 || uint(s.Sequence()) < *until {
		time.Sleep(*pace)
		sealed := s.Pending()
		if sealed == nil {
			sealed = seal(ctx, s)
		}
		services.OfferMeta(commit(ctx, sealed, lake))
		fmt.Println("closed ledger", s.Sequence())
	}
	check(services.Shutdown(ctx))
}

// seal runs the next ledger. It keeps the ledger's changes in a record, since commit may be left to a later process.
func seal(ctx context.Context, s *store.Store) *store.Sealed {
	ledger := must(s.Begin(s.Sequence() + 1))
	changes, protocol := runTransactions(ledger), ledger.Protocol()
	if ledger.Sequence() == upgradeLedger {
		protocol = 23
		settings := append(must(store.MissingSettings(ledger, protocol)), quickEviction())
		changes = append(changes, must(s.Upgrade(ledger, protocol, settings...))...)
	}
	must(ledger.Update(func(tx *txn.Tx) error { return tx.PutRecord(changesKey, must(changes.MarshalBinary())) }))
	return must(s.Seal(ctx, ledger, protocol))
}

// commit depends on the sealed ledger alone, so after a kill it writes the same meta again. It returns that meta.
func commit(ctx context.Context, sealed *store.Sealed, lake *remote.Tree) []byte {
	header := sealed.Header()
	header.ScpValue.CloseTime = firstClose + 5*xdr.TimePoint(header.LedgerSeq)
	check(header.FeePool.UnmarshalBinary(must(sealed.GetRecord(feePoolKey))))
	var changes xdr.LedgerEntryChanges
	check(changes.UnmarshalBinary(must(sealed.GetRecord(changesKey))))

	meta := must(must(sealed.Meta(header, changes)).MarshalBinary())
	check(source.WriteLedger(ctx, lake, passphrase, meta))
	check(sealed.Commit(header))
	return meta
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
