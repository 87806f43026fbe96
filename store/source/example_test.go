package source_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/source"
)

// A store follows an RPC server until the server no longer can be followed.
func Example() {
	ctx := context.Background()
	s, err := store.Open("./ledgerstore-data", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	ledgers, err := source.Open(ctx, "https://rpc.example.org", source.Options{
		Header:  http.Header{"X-Api-Key": {"KEY"}},
		Tip:     func(ledger uint32) { log.Println("the server is at ledger", ledger) },
		Retried: func(err error) { log.Println("trying again after:", err) },
	})
	if err != nil {
		log.Println(err)
		return
	}
	defer ledgers.Close()

	switch _, err := s.Follow(ctx, ledgers, store.FollowOptions{}); {
	case errors.Is(err, source.ErrGone), errors.Is(err, source.ErrFailed):
		log.Println("the store is sound, but needs another source:", err)
	case errors.Is(err, store.ErrHashMismatch):
		log.Println("a ledger was wrong:", err)
	}
}

// A source can be read without a store. This stream holds ledgers 70 and 71.
func ExampleOpen() {
	var stream bytes.Buffer
	for _, ledger := range []xdr.Uint32{70, 71} {
		meta := xdr.LedgerCloseMeta{V0: &xdr.LedgerCloseMetaV0{}}
		meta.V0.LedgerHeader.Header.LedgerSeq = ledger
		if err := xdr.MarshalFramed(&stream, meta); err != nil {
			log.Fatal(err)
		}
	}

	ctx := context.Background()
	ledgers, err := source.Open(ctx, "-", source.Options{Stdin: &stream})
	if err != nil {
		log.Fatal(err)
	}
	defer ledgers.Close()
	for raw, err := range ledgers.Ledgers(ctx, 70) {
		var meta xdr.LedgerCloseMeta
		if err != nil || meta.UnmarshalBinary(raw) != nil {
			break
		}
		fmt.Println("ledger", meta.LedgerSequence())
	}
	// Output:
	// ledger 70
	// ledger 71
}
