package buckets_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"runtime"
	"sync"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/pace"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
)

func TestLargeWritersThatTakeTurnsFinishAndKeepNoTurn(t *testing.T) {
	var raw []byte
	for n := 0; len(raw) < 12<<20; n++ {
		code := xdr.ContractCodeEntry{Hash: xdr.Hash{byte(n)}, Code: make([]byte, 100<<10)}
		entry := xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeContractCode, ContractCode: &code}}
		raw = record.Append(raw, sample.XDR(xdr.BucketEntry{LiveEntry: &entry}))
	}
	pacer := pace.New()
	defer pacer.Favour(0)()
	write := func(ctx context.Context, input []byte) (xdr.Hash, error) {
		records, err := buckets.NewReader("input", bytes.NewReader(input))
		if err != nil {
			return xdr.Hash{}, err
		}
		defer records.Close()
		empty, err := new(buckets.Bucket).Open()
		if err != nil {
			return xdr.Hash{}, err
		}
		defer empty.Close()
		return buckets.Merge(pacer.AtLevel(ctx, 10), io.Discard, empty, records, buckets.MergeOptions{})
	}
	var writers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8) + 1 {
		writers.Go(func() {
			if _, err := write(t.Context(), raw[:len(raw)-1]); err == nil {
				t.Error("a cut bucket was written")
			}
			if hash, err := write(t.Context(), raw); err != nil || hash != sha256.Sum256(raw) {
				t.Errorf("got %x and %v", hash, err)
			}
		})
	}
	writers.Wait()
}
