package store_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestTheLastMetaOutlastsAStopAndABackup(t *testing.T) {
	t.Parallel()
	chain := chaintest.Generate(t, chaintest.Plan{Ledgers: 12})
	node := chain.Import(t)
	want := func(drive vfs.FS, dir string, ledger uint32, meta []byte) {
		t.Helper()
		check(t, withStore(drive, dir, func(s *store.Store) error {
			got, err := (*writer.Writer)(s).Storage().ReadMeta(chain.Header(ledger).Hash)
			if !bytes.Equal(got, meta) {
				t.Errorf("%s has %d bytes of meta for ledger %d, want %d", dir, len(got), ledger, len(meta))
			}
			return err
		}))
	}
	for ledger := uint32(2); ledger <= 4; ledger++ {
		check(t, errorOf(node.Follow(t.Context(), chain.Between(ledger, ledger), store.FollowOptions{})))
		// This is what a kill leaves between writing the next meta and committing its ledger.
		check(t, (*writer.Writer)(node.Store).KeepMeta(chain.Between(ledger+1, ledger+1)[0]))
		if got, err := (*writer.Writer)(node.Store).Storage().ReadMeta(chain.Header(ledger).Hash); err != nil || !bytes.Equal(got, chain.Between(ledger, ledger)[0]) {
			t.Errorf("the next ledger's meta has replaced that of ledger %d (%v)", ledger, err)
		}
	}
	check(t, errorOf(node.Follow(t.Context(), chain.Between(5, 9), store.FollowOptions{})))
	check(t, errors.Join(errorOf(node.Backup(t.Context(), "/copy")), node.Close()))
	drive, last := node.FS.CrashClone(vfs.CrashCloneCfg{}), chain.Between(9, 9)[0]
	want(drive, storetest.Dir, 9, last)
	want(drive, "/copy", 9, last)
	want(drive, "/copy", 8, nil)

	file, err := disk.ReadFile(drive, "/copy/META", 1<<20)
	check(t, err)
	file[len(file)-1]++
	for _, damaged := range [][]byte{file, file[:100], file[:10]} {
		check(t, disk.WriteFile(drive, "/copy/META", bytes.Clone(damaged)))
		want(drive, "/copy", 9, nil)
	}
}

func TestANodeKeepsItsOwnMeta(t *testing.T) {
	node := storetest.Genesis(t, 23)
	sealed, err := node.Seal(t.Context(), node.Next(), 23)
	check(t, err)
	meta, err := sealed.Meta(sealed.Header(), nil)
	check(t, errors.Join(err, (*writer.Writer)(node.Store).KeepMeta(sample.XDR(meta)), sealed.Commit(sealed.Header())))
	if got, err := (*writer.Writer)(node.Store).Storage().ReadMeta(meta.LedgerHash()); err != nil || !bytes.Equal(got, sample.XDR(meta)) {
		t.Errorf("the meta is %x (%v)", got, err)
	}
}
