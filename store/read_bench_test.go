package store_test

import (
	"fmt"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/bench/fixture"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func BenchmarkPointRead(b *testing.B) {
	s, picker := fixture.Store(b)
	snapshot, err := s.Snapshot()
	storetest.Check(b, err)
	defer snapshot.Close()
	for _, present := range []bool{true, false} {
		keys := make([]xdr.LedgerKey, 10_000)
		for i := range keys {
			keys[i] = picker.Lookup(present)
		}
		b.Run(fmt.Sprint("present=", present), func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, found, err := snapshot.Get(keys[i%len(keys)]); err != nil || found != present {
					b.Fatalf("found is %t, with error %v", found, err)
				}
			}
		})
	}
}
