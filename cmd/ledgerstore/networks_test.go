package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// futurenetStart is the first checkpoint in the SDK's archive.
const futurenetStart = 247359

func decimal(ledger uint32) string { return strconv.FormatUint(uint64(ledger), 10) }

// futurenetCheckpoint is a stream's start that needs no vectors.
func futurenetCheckpoint(t *testing.T) vectors.Stream {
	return vectors.Stream{Archive: vectors.Futurenet(t), Start: futurenetStart}
}

// generatedNetwork has ledgers 2 to 507 and starts from a tiny state at ledger 63. metas gives its ledgers from first to last.
func generatedNetwork(t *testing.T) (stream vectors.Stream, metas func(first, last uint32) chaintest.Metas) {
	chain := chaintest.Generate(t, chaintest.Plan{Ledgers: 506})
	stream = chain.Write(t)
	stream.Start = 63
	return stream, chain.Between
}

// archivedHeader returns a header as the network published it.
func archivedHeader(t testing.TB, files string, ledger uint32) (entry xdr.LedgerHeaderHistoryEntry) {
	t.Helper()
	for _, body := range vectors.Records(t, filepath.Join(files, archive.HeadersPath(ledger))) {
		storetest.Check(t, entry.UnmarshalBinary(body))
		if uint32(entry.Header.LedgerSeq) == ledger {
			return entry
		}
	}
	t.Fatalf("%s has no header for ledger %d", files, ledger)
	return entry
}

func checkInfo(info infoResult, want xdr.LedgerHeaderHistoryEntry) error {
	if info.Ledger != uint32(want.Header.LedgerSeq) || info.LedgerHash != want.Hash.HexString() || info.BucketListHash != want.Header.BucketListHash.HexString() {
		return fmt.Errorf("the store is at %+v, want ledger %d with hash %x and bucket list hash %x", info, want.Header.LedgerSeq, want.Hash, want.Header.BucketListHash)
	}
	return nil
}
