package txn_test

import (
	"fmt"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// nest returns work that writes one account at each of the given number of savepoints, one inside the other.
func nest(depth int) func(*txn.Tx) error {
	return func(tx *txn.Tx) error {
		err := tx.Put(sample.Account(depth, 1))
		if depth > 0 && err == nil {
			_, err = tx.Nested(nest(depth - 1))
		}
		return err
	}
}

func BenchmarkSavepoints(b *testing.B) {
	for _, depth := range []int{64, 128, 256} {
		b.Run(fmt.Sprint("depth ", depth), func(b *testing.B) {
			node := storetest.Genesis(b, 25)
			for b.Loop() {
				ledger := node.Next()
				_, err := ledger.Update(nest(depth))
				check(b, err)
				check(b, ledger.Abort())
			}
		})
	}
}

// BenchmarkRewrites is for measuring peak memory: build it with `go test -c`, and run it under `time -v`.
func BenchmarkRewrites(b *testing.B) {
	node, code := storetest.Genesis(b, 25), sample.Code(1, 64<<10)
	for b.Loop() {
		ledger := node.Next()
		for range 5000 {
			_, err := ledger.Update(storetest.Put(code))
			check(b, err)
		}
		node.Finish(ledger)
	}
}
