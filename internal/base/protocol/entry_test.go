package protocol_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

func TestCheckEntryTakesWhatTheNetworksHaveStored(t *testing.T) {
	var data int
	for _, archive := range []string{vectors.Futurenet(t), vectors.Path(t, "testnet", "archive")} {
		paths, _ := filepath.Glob(filepath.Join(archive, "bucket/*/*/*/*.xdr.gz"))
		for _, path := range paths {
			file, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			records, err := buckets.NewReader(path, file)
			for err == nil {
				var r buckets.Record
				if r, err = records.Next(); err == nil && !r.IsTombstone() {
					err = protocol.CheckEntry(protocol.Latest, r.Key, r.Body())
					if xdr.LedgerEntryType(r.Key[0]) == xdr.LedgerEntryTypeContractData {
						data++
					}
				}
			}
			if _ = file.Close(); !errors.Is(err, io.EOF) {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
	if t.Logf("%d entries of contract data", data); data == 0 {
		t.Error("there was no contract data")
	}
}
