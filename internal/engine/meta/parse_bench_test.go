package meta_test

import (
	"testing"

	"github.com/ledgerstore/ledgerstore/bench/fixture"
	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func BenchmarkParse(b *testing.B) {
	s, picker := fixture.Store(b)
	closed, err := picker.CloseLedger(b.Context(), s, workload.Checkpoint+1, 300)
	storetest.Check(b, err)
	raw := sample.XDR(closed)
	b.SetBytes(int64(len(raw)))
	var ledger meta.Ledger
	for b.Loop() {
		storetest.Check(b, ledger.Parse(raw))
	}
}
