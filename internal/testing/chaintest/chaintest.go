// Package chaintest generates and crafts chains of ledgers for the project's own tests, and looks inside a store's files.
// Each helper fails the test on an error.
package chaintest

import (
	"context"
	"io"
	"io/fs"
	"iter"
	"os"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// An FS is a store.Archive in a file system.
type FS struct{ Files fs.FS }

// Open implements store.Archive.
func (a FS) Open(_ context.Context, name string) (io.ReadCloser, error) { return a.Files.Open(name) }

// Checkpoint returns the state that a stream starts from.
func Checkpoint(stream vectors.Stream) store.Checkpoint {
	return store.Checkpoint{Archive: FS{Files: os.DirFS(stream.Archive)}, Ledger: stream.Start}
}

// Import imports the state that a stream starts from.
func Import(t testing.TB, stream vectors.Stream) *storetest.Node {
	t.Helper()
	return storetest.Import(t, Checkpoint(stream))
}

// Metas is a store.LedgerSource that yields raw ledgers from the first on.
type Metas [][]byte

// Ledgers implements store.LedgerSource.
func (m Metas) Ledgers(context.Context, uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		for _, raw := range m {
			if !yield(raw, nil) {
				return
			}
		}
	}
}
