package ledgerkey_test

import (
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
)

func BenchmarkKeyEncoding(b *testing.B) {
	picker := workload.State{Entries: 100_000}.Picker()
	var keys [1024]xdr.LedgerKey
	var raws [len(keys)][]byte
	for i := range keys {
		keys[i] = picker.Lookup(true)
		raws[i] = sample.XDR(keys[i])
	}
	b.Run("from=value", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if _, _, err := ledgerkey.Encode(keys[i%len(keys)]); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("from=xdr", func(b *testing.B) {
		b.ReportAllocs()
		ordered := make([]byte, 0, 256)
		for i := 0; b.Loop(); i++ {
			if _, err := ledgerkey.AppendKey(ordered, raws[i%len(raws)]); err != nil {
				b.Fatal(err)
			}
		}
	})
}
