package source

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/support/datastore"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
)

func newLake(t *testing.T, ledgersPerBatch, batchesPerPartition uint32) testenv.Lake {
	return testenv.Lake{Location: t.TempDir(), Passphrase: passphrase, LedgersPerBatch: ledgersPerBatch, BatchesPerPartition: batchesPerPartition}
}

// serveUnlistable serves dir as a public bucket does, with 403 for what is absent.
func serveUnlistable(t *testing.T, dir string, outage *atomic.Int32) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, err := os.ReadFile(filepath.Join(dir, r.URL.Path))
		switch status := outage.Load(); {
		case status != 0:
			w.WriteHeader(int(status))
		case err != nil:
			w.WriteHeader(http.StatusForbidden)
		default:
			_, _ = w.Write(data)
		}
	}))
}

func TestNamesMatchTheSDK(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, perBatch := range []uint32{1, 2, 7, 64, 1000} {
		for _, perPartition := range []uint32{0, 1, 2, 10, 64000} {
			ours := layout{LakeSizes: LakeSizes{perBatch, perPartition}}
			theirs := datastore.DataStoreSchema{LedgersPerFile: perBatch, FilesPerPartition: perPartition}
			for _, ledger := range []uint32{2, 63, 64, 63999, 64000, random.Uint32(), math.MaxUint32} {
				if got, want := ours.stem(ours.batchOf(ledger))+extensions[0], theirs.GetObjectKeyFromSequenceNumber(ledger); got != want {
					t.Errorf("%+v, ledger %d: got %s, want %s", ours, ledger, got, want)
				}
			}
		}
	}
}

func TestLakeLayouts(t *testing.T) {
	metas := testenv.EmptyMetas(t, 2, 39)
	for _, shape := range [][2]uint32{{1, 1}, {1, 8}, {2, 1}, {8, 2}} {
		t.Run(fmt.Sprint(shape), func(t *testing.T) {
			lake := newLake(t, shape[0], shape[1])
			lake.Write(t, metas[:14])
			lake.Extension = "zstd"
			lake.Write(t, metas[14:])
			for _, location := range []string{lake.Location, serveDir(t, lake.Location) + "/"} {
				follow(t, location, 0, quick()).want(metas)
				f := follow(t, location, 13, quick())
				f.want(metas[11:])
				f.wantInterruptible()
			}
		})
	}
}

func TestLakeConfig(t *testing.T) {
	lake, metas := newLake(t, 2, 4), testenv.EmptyMetas(t, 2, 3)
	lake.Write(t, metas)
	lake.Put(t, configName, []byte("\ufeff{\r\n \"note\": [1],\r\n \"ledgersPerBatch\": 2,\r\n \"batchesPerPartition\": 4\r\n}\r\n"))
	follow(t, lake.Location, 2, quick()).want(metas)

	for config, phrase := range map[string]string{
		`{}`:                      "ledgersPerBatch is missing",
		`{"ledgersPerBatch": -1}`: "ledgersPerBatch",
		`{"ledgersPerBatch": 1`:   "unexpected end",
		`{"ledgersPerBatch": 1, "compression": "lz4"}`: "only zstd",
	} {
		lake.Put(t, configName, []byte(config))
		_, err := Open(t.Context(), lake.Location, quick())
		wantError(t, err, configName, phrase)
	}
}

func TestLakeWaitsAtTheTipAndThroughOutages(t *testing.T) {
	lake, metas := newLake(t, 2, 4), testenv.EmptyMetas(t, 2, 21)
	lake.Write(t, metas[:6])
	var outage atomic.Int32
	o := quick()
	o.patience = 200 * time.Millisecond
	f := follow(t, serveUnlistable(t, lake.Location, &outage), 2, o)
	f.want(metas[:6])
	f.wantAfter(f.logged("waiting for the lake", 1), func() { lake.Write(t, metas[6:8]) }, metas[6:8])

	// Lapsed credentials must not pass for the tip.
	for i, status := range []int32{http.StatusServiceUnavailable, http.StatusForbidden} {
		more := metas[8+2*i:][:2]
		outage.Store(status)
		f.wantAfter(f.logged("the source is down", f.log.count("the source is down")+3), func() {
			lake.Write(t, more)
			outage.Store(0)
		}, more)
	}
}

func TestLakeBehindTheStore(t *testing.T) {
	lake, metas := newLake(t, 2, 4), testenv.EmptyMetas(t, 2, 21)
	lake.Write(t, metas[:4])
	f := follow(t, lake.Location, 8, quick())
	f.wantAfter(f.logged(resetWarning, 2), func() { lake.Write(t, metas[6:8]) }, metas[6:8])
}

func TestLakeLacksTheLedger(t *testing.T) {
	early, late := testenv.EmptyMetas(t, 2, 15), testenv.EmptyMetas(t, 72, 135)
	for _, perPartition := range []uint32{1, 4} {
		lake := newLake(t, 8, perPartition)
		lake.Write(t, late)
		locations := []string{lake.Location, serveDir(t, lake.Location), serveUnlistable(t, lake.Location, new(atomic.Int32))}
		for _, location := range locations {
			follow(t, location, 5, quick()).wantGone(5, 72, 127)
		}
		lake.Write(t, early)
		for _, location := range locations {
			f := follow(t, location, 2, quick())
			f.want(early)
			f.wantGone(16, 72, 127)
		}
	}
}

func TestListingFindsADistantLake(t *testing.T) {
	lake := newLake(t, 1, 64000)
	lake.Write(t, testenv.EmptyMetas(t, 50_000_000, 50_000_002))
	follow(t, lake.Location, 1000, quick()).wantGone(1000, 50_000_000, 49_999_999)
}

func TestLakeBearsWithUploadsUnderWay(t *testing.T) {
	lake, metas := newLake(t, 1, 1), testenv.EmptyMetas(t, 2, 4)
	lake.Write(t, metas[1:])
	lake.Put(t, lake.Name(4), []byte{0x28, 0xb5})
	o := quick()
	o.patience = time.Hour
	f := follow(t, lake.Location, 2, o)
	f.wantAfter(f.logged("may be faulty", 1), func() { lake.Write(t, metas[:1]) }, metas[:2])
	f.wantAfter(f.logged("may be faulty", 2), func() { lake.Write(t, metas[2:]) }, metas[2:])
}

func TestDamagedBatch(t *testing.T) {
	metas := testenv.EmptyMetas(t, 4, 8)
	good := testenv.Batch(4, 7, metas[:4])
	// A zstd frame whose header claims a terabyte.
	huge := []byte{0x28, 0xb5, 0x2f, 0xfd, 0xc0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0}
	for name, c := range map[string]struct {
		data   []byte
		phrase string
	}{
		"other range": {testenv.Zstd(t, testenv.Batch(5, 8, metas[1:])), "holds ledgers 5 to 8, but its name says 4 to 7"},
		"ends early":  {testenv.Zstd(t, testenv.Batch(4, 6, metas[:3])), "holds ledgers 4 to 6"},
		"too few":     {testenv.Zstd(t, testenv.Batch(4, 7, metas[:3])), "holds 3 ledgers"},
		"other metas": {testenv.Zstd(t, testenv.Batch(4, 7, metas[1:])), "ledger 5 in the place of ledger 4"},
		"trailer":     {testenv.Zstd(t, slices.Concat(good, make([]byte, 4))), "bytes follow"},
		"cut XDR":     {testenv.Zstd(t, good[:len(good)-4]), "damaged"},
		"not zstd":    {good, "decompress"},
		"empty":       {nil, "damaged"},
		"wide window": {[]byte{0x28, 0xb5, 0x2f, 0xfd, 0, 18 << 3, 1, 0, 0}, "window size exceeded"}, // 256 MiB
		"huge":        {huge, "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			lake := newLake(t, 4, 1)
			lake.Write(t, nil)
			lake.Put(t, lake.Name(4), c.data)
			follow(t, lake.Location, 7, quick()).wantError(lake.Name(4), c.phrase)
		})
	}
}

func TestLakeWithoutConfig(t *testing.T) {
	lake, metas := newLake(t, 2, 4), testenv.EmptyMetas(t, 2, 21)
	lake.Write(t, metas[:10])
	o := quick()
	o.Lake = LakeSizes{2, 8}
	_, err := Open(t.Context(), lake.Location, o)
	wantError(t, err, "partitions of 4, but batches of 2 and partitions of 8 were given")

	if err := os.Remove(filepath.Join(lake.Location, configName)); err != nil {
		t.Fatal(err)
	}
	_, err = Open(t.Context(), lake.Location, o)
	wantError(t, err, "do not fit batches of 2 and partitions of 8")
	o.Lake = LakeSizes{2, 4}
	for _, location := range []string{lake.Location, serveDir(t, lake.Location), serveUnlistable(t, lake.Location, new(atomic.Int32))} {
		if _, err := Open(t.Context(), location, quick()); !errors.Is(err, fault.ErrNoLakeConfig) {
			t.Errorf("without sizes: %v", err)
		}
		f := follow(t, location, 2, o)
		f.want(metas[:10])
		f.wantAfter(f.logged("waiting for the lake's next batch", 1), func() {
			lake.Put(t, lake.Name(12), testenv.Zstd(t, testenv.Batch(12, 13, metas[10:12])))
		}, metas[10:12])
		if err := os.Remove(filepath.Join(lake.Location, lake.Name(12))); err != nil {
			t.Fatal(err)
		}
	}
}
