package store_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestImportRefusesAnArchiveThatIsNotWhatItClaims(t *testing.T) {
	crafted := func(balance int64) fstest.MapFS {
		return chaintest.Crafted{Ledger: 127, Protocol: 19, Passphrase: "ours", Curr: levels{0: {sample.Account(1, balance)}}}.Files(t)
	}
	bucketOf := func(files fstest.MapFS) string {
		names, _ := fs.Glob(files, "bucket/*/*/*/*")
		return names[0]
	}
	other, bucket := crafted(2), bucketOf(crafted(1))
	for want, c := range map[string]struct {
		spoil func(fstest.MapFS, *store.Checkpoint)
		class error
	}{
		"but its header has": {func(f fstest.MapFS, _ *store.Checkpoint) { f[archive.NewestStatePath] = other[archive.NewestStatePath] }, store.ErrHashMismatch},
		"hashes to":          {func(f fstest.MapFS, _ *store.Checkpoint) { f[bucket] = other[bucketOf(other)] }, store.ErrHashMismatch},
		"is cut":             {func(f fstest.MapFS, _ *store.Checkpoint) { f[bucket].Data = f[bucket].Data[:30] }, store.ErrCorrupt},
		bucket:               {func(f fstest.MapFS, _ *store.Checkpoint) { delete(f, bucket) }, fs.ErrNotExist},
		"not the trusted":    {func(_ fstest.MapFS, c *store.Checkpoint) { c.TrustedHash = xdr.Hash{1} }, store.ErrHashMismatch},
		"import ledger 127":  {func(_ fstest.MapFS, c *store.Checkpoint) { c.Ledger = 130 }, fs.ErrNotExist},
		`not "theirs"`:       {func(_ fstest.MapFS, c *store.Checkpoint) { c.Passphrase = "theirs" }, nil},
	} {
		files, options := crafted(1), storetest.Options(vfs.NewMem())
		from := store.Checkpoint{Archive: chaintest.FS{Files: files}}
		c.spoil(files, &from)
		if _, err := store.Import(t.Context(), "/store", from, options); err == nil || !strings.Contains(err.Error(), want) || c.class != nil && !errors.Is(err, c.class) {
			t.Errorf("got %v, want %v with %q", err, c.class, want)
		}
		if _, err := store.Open("/store", options); err == nil {
			t.Fatalf("%s: the refused import left a store", want)
		}
		s, err := store.Import(t.Context(), "/store", store.Checkpoint{Archive: chaintest.FS{Files: crafted(1)}}, options)
		check(t, err)
		check(t, s.Close())
	}
}

func TestImportAcceptsACheckpointEveryEightLedgers(t *testing.T) {
	for _, ledger := range []uint32{7, 31, 63} {
		files := chaintest.Crafted{Ledger: ledger, Protocol: 25, Curr: map[int][]xdr.LedgerEntry{5: {dataA}}}.Files(t)
		// The file where a 64-ledger archive would have this header holds a later checkpoint's.
		own, later := files[archive.HeadersPath(ledger)], chaintest.Crafted{Ledger: 63, Protocol: 25}.Files(t)
		files[archive.HeadersPath(ledger)] = later[archive.HeadersPath(63)]
		files[fmt.Sprintf("ledger/00/00/00/ledger-%08x.xdr.gz", ledger)] = own
		s, err := store.Import(t.Context(), storetest.Dir, store.Checkpoint{Archive: chaintest.FS{Files: files}}, storetest.Options(vfs.NewMem()))
		if check(t, err); s.Sequence() != ledger {
			t.Errorf("imported ledger %d, want %d", s.Sequence(), ledger)
		}
		check(t, s.Close())
	}
}

func TestImportWarnsThatAnUnnamedNetworkIsNotChecked(t *testing.T) {
	for named, warns := range map[string]bool{"": true, "some network": false} {
		var log strings.Builder
		options := storetest.Options(vfs.NewMem())
		options.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
		files := chaintest.FS{Files: chaintest.Crafted{Ledger: 63, Protocol: 25, Passphrase: named}.Files(t)}
		s, err := store.Import(t.Context(), storetest.Dir, store.Checkpoint{Archive: files, Passphrase: "some network"}, options)
		check(t, err)
		if check(t, s.Close()); strings.Contains(log.String(), "does not name its network") != warns {
			t.Errorf("an archive of the network %q logs %q", named, &log)
		}
	}
}
