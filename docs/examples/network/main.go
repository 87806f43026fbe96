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

	n := node{
		dir:      filepath.Join(*dir, "store"),
		lake:     must(remote.Open(ctx, filepath.Join(*dir, "lake"), remote.Options{})),
		archive:  must(remote.Open(ctx, filepath.Join(*dir, "archive"), remote.Options{})),
		listener: must(net.Listen("tcp", *listen)),
	}
	fmt.Println("serving at", n.listener.Addr())
	n.run(ctx, func(ledger uint32) bool {
		fmt.Println("at ledger", ledger)
		time.Sleep(*pace)
		return *until == 0 || uint(ledger) < *until
	})
}

// A node gets all that it touches from outside, so a test can put it on a machine in memory.
type node struct {
	dir      string
	options  *store.Options
	lake     *remote.Tree
	archive  store.WritableArchive
	listener net.Listener
}

// run closes ledgers for as long as goOn, which is told the last one, returns true.
func (n node) run(ctx context.Context, goOn func(ledger uint32) bool) {
	s, err := store.Open(n.dir, n.options)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrUnfinished) {
		s, err = store.Genesis(ctx, n.dir, store.Network{Passphrase: passphrase, Protocol: 22, Entries: firstEntries()}, n.options)
	}
	check(err)
	defer func() { check(s.Close()) }()
	check(s.AddIndex(ctx, store.IndexOffers))

	services := must(service.Start(s, service.Options{Listener: n.listener, PublishTo: n.archive}))
	for goOn(s.Sequence()) {
		sealed := s.Pending()
		if sealed == nil {
			sealed = seal(ctx, s)
		}
		services.OfferMeta(commit(ctx, sealed, n.lake))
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
		log.Panic(err)
	}
}
