// Command indexer follows a network and keeps a table of its live entries in a database of its own. It can be killed at
// any moment, and the table is still exact once it has run again.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/source"
)

func main() {
	dir := flag.String("dir", "example-indexer", "the directory for the store and the table")
	archive := flag.String("archive", "example-network/archive", "the network's history archive")
	lake := flag.String("lake", "example-network/lake", "the network's meta")
	from := flag.Uint("from", 0, "the checkpoint to start at, if not the newest")
	until := flag.Uint("until", 0, "the last ledger, if there is one")
	flag.Parse()
	ctx := context.Background()

	s, err := store.Open(filepath.Join(*dir, "store"), nil)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrUnfinished) {
		checkpoint := store.Checkpoint{Archive: must(remote.Open(ctx, *archive, remote.Options{})), Ledger: uint32(*from)}
		s, err = store.Import(ctx, filepath.Join(*dir, "store"), checkpoint, nil)
	}
	check(err)
	defer func() { check(s.Close()) }()

	t := table{must(pebble.Open(filepath.Join(*dir, "table"), nil))}
	defer func() { check(t.Close()) }()
	if t.ledger() == 0 {
		t.fill(s)
	}
	ledgers := must(source.Open(ctx, *lake, source.Options{}))
	defer ledgers.Close()
	must(s.Follow(ctx, ledgers, store.FollowOptions{Until: uint32(*until), Checked: t.update}))
}

// A table maps the XDR of each key to that of its entry. One more row says which ledger it is at.
type table struct{ *pebble.DB }

var ledgerRow = []byte("ledger")

// fill starts the table from the imported state.
func (t table) fill(s *store.Store) {
	snapshot, batch := must(s.Snapshot()), t.NewBatch()
	defer snapshot.Close()
	for item, err := range snapshot.Scan(store.Filter{}) {
		if check(err); item.Status != store.Archived {
			setRow(batch, must(item.Entry.LedgerKey()), &item.Entry)
		}
	}
	check(commit(batch, snapshot.Sequence()))
}

// update runs before the store commits the ledger. So the table is never behind the store, though a kill may leave it ahead.
func (t table) update(ledger *store.CheckedLedger) error {
	if ledger.Sequence <= t.ledger() {
		return nil
	}
	batch := t.NewBatch()
	for _, change := range must(ledger.Changes()) {
		if change.List == xdr.BucketListTypeLive {
			setRow(batch, change.Key, change.After)
		}
	}
	fmt.Println("indexing ledger", ledger.Sequence)
	return commit(batch, ledger.Sequence)
}

func setRow(batch *pebble.Batch, key xdr.LedgerKey, entry *xdr.LedgerEntry) {
	if entry == nil {
		check(batch.Delete(must(key.MarshalBinary()), nil))
	} else {
		check(batch.Set(must(key.MarshalBinary()), must(entry.MarshalBinary()), nil))
	}
}

// commit makes the rows durable together with their ledger's number.
func commit(batch *pebble.Batch, ledger uint32) error {
	check(batch.Set(ledgerRow, binary.BigEndian.AppendUint32(nil, ledger), nil))
	return errors.Join(batch.Commit(pebble.Sync), batch.Close())
}

func (t table) ledger() uint32 {
	value, closer, err := t.Get(ledgerRow)
	if errors.Is(err, pebble.ErrNotFound) {
		return 0
	}
	check(err)
	defer closer.Close()
	return binary.BigEndian.Uint32(value)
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
