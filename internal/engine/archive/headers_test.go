package archive_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

func TestSkipListAdvancesAsOnFuturenet(t *testing.T) {
	var previous *xdr.LedgerHeader
	for checkpoint := uint32(247_359); checkpoint <= 247_487; checkpoint += archive.CheckpointSize {
		file, err := os.Open(filepath.Join(vectors.Futurenet(t), archive.HeadersPath(checkpoint)))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		chain, err := archive.ReadHeaders(file, checkpoint)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range chain {
			if got := want.Header; previous != nil {
				got.SkipList = previous.SkipList
				if archive.AdvanceSkipList(&got); got.SkipList != want.Header.SkipList {
					t.Errorf("ledger %d: got %x, want %x", got.LedgerSeq, got.SkipList, want.Header.SkipList)
				}
			}
			previous = &want.Header
		}
	}
}

func TestSkipListReachesItsLaterSlots(t *testing.T) {
	for ledger, want := range map[xdr.Uint32][4]xdr.Hash{
		5_000:   {{9}, {2}, {3}, {4}},
		5_050:   {{9}, {1}, {3}, {4}},
		55_050:  {{9}, {1}, {2}, {4}},
		555_050: {{9}, {1}, {2}, {3}},
	} {
		header := xdr.LedgerHeader{LedgerSeq: ledger, BucketListHash: xdr.Hash{9}, SkipList: [4]xdr.Hash{{1}, {2}, {3}, {4}}}
		if archive.AdvanceSkipList(&header); header.SkipList != want {
			t.Errorf("ledger %d: got %x, want %x", ledger, header.SkipList, want)
		}
	}
}
