package source

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

func writeLedger(t *testing.T, location, network string, meta []byte) error {
	tree, err := remote.Open(t.Context(), location, remote.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer tree.Close()
	return WriteLedger(t.Context(), tree, network, meta)
}

func TestWrittenLedgersHaveTheSDKsNamesAndCanBeFollowed(t *testing.T) {
	lake, metas := newLake(t, 1, 64_000), testenv.EmptyMetas(t, 63_998, 64_001)
	for _, meta := range append(metas, metas[1]) {
		if err := writeLedger(t, lake.Location, passphrase, meta); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := os.Stat(filepath.Join(lake.Location, lake.Name(64_000))); err != nil {
		t.Error(err)
	}
	follow(t, lake.Location, 63_998, quick()).want(metas)

	wantError(t, writeLedger(t, lake.Location, "another network", metas[0]), "another network")
	wantError(t, writeLedger(t, lake.Location, passphrase, []byte("not meta")), "the meta to write")
	batched := newLake(t, 8, 1)
	batched.Write(t, nil)
	wantError(t, writeLedger(t, batched.Location, passphrase, metas[0]), "8 ledgers in each file")
}
