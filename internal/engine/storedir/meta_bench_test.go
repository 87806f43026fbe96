package storedir

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"
)

// BenchmarkWriteMeta is what keeping a meta of the public network's size adds to a commit.
func BenchmarkWriteMeta(b *testing.B) {
	d, meta := &Dir{fs: vfs.Default, Path: b.TempDir()}, make([]byte, 1<<20)
	for ledger := byte(0); b.Loop(); ledger++ {
		if err := d.WriteMeta(xdr.Hash{ledger}, xdr.Hash{ledger + 1}, meta); err != nil {
			b.Fatal(err)
		}
	}
}
