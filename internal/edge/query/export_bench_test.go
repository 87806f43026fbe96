package query_test

import (
	"io"
	"testing"

	"github.com/ledgerstore/ledgerstore/bench/fixture"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func BenchmarkExport(b *testing.B) {
	s, _ := fixture.Store(b)
	snapshot, err := s.Snapshot()
	storetest.Check(b, err)
	defer snapshot.Close()
	for name, export := range map[string]query.Exporter{"xdr": query.ExportXDR, "jsonl": query.ExportJSON} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := export(b.Context(), io.Discard, query.Local{Snapshot: snapshot}, store.Filter{})
				storetest.Check(b, err)
			}
		})
	}
}
