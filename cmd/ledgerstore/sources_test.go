package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/network"

	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestFollowLake(t *testing.T) {
	t.Parallel()
	stream, metas := generatedNetwork(t)
	o := importing(t, stream)
	lake := testenv.Lake{Location: t.TempDir(), Passphrase: chaintest.Passphrase, LedgersPerBatch: 4, BatchesPerPartition: 2}
	lake.Write(t, metas(60, 71))
	o.run("follow", "--from", lake.Location, "--until", "66")
	o.run("follow", "--from", "file://"+lake.Location, "--until", "71") // from the middle of a batch

	// Over HTTP, from the tip, through an error.
	web := serveArchive(t, lake.Location, func(w http.ResponseWriter, r *http.Request, attempt int) bool {
		fail := attempt == 1 && strings.HasSuffix(r.URL.Path, lake.Name(72))
		if fail {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return fail
	})
	p := o.start("follow", "--from", web.URL, "--until", "78")
	p.awaitLog("waiting for the lake")
	lake.Write(t, metas(72, 79))
	p.wantExit(0, "503").wantOutput("applied 7 ledgers")

	if vectors.All() { // a lake gets ten seconds to fill a hole
		later := lake
		later.Location = t.TempDir()
		later.Write(t, metas(200, 207))
		o.start("follow", "--from", later.Location).wantExit(exitFailed, "does not hold ledger 79", "jump --ledger 255")
	}
	archive := serveArchive(t, stream.Archive, func(http.ResponseWriter, *http.Request, int) bool { return false })
	o.start("follow", "--from", archive.URL).wantExit(exitFailed, "is a history archive")

	foreign := testenv.Lake{Location: t.TempDir(), Passphrase: network.FutureNetworkPassphrase}
	foreign.Write(t, metas(79, 80))
	o.start("follow", "--from", foreign.Location).wantExit(exitFailed, network.FutureNetworkPassphrase, chaintest.Passphrase)
	o.wantAt(stream.Archive, 78)
}

func TestFollowRPC(t *testing.T) {
	t.Parallel()
	stream, metas := generatedNetwork(t)
	o := importing(t, stream)
	server := testenv.StartRPC(t, chaintest.Passphrase, metas(60, 70))
	server.MaxLimit.Store(3)
	p := o.start("follow", "--from", server.URL, "--until", "78")
	p.await("the tip", func() bool { return server.Overruns.Load() > 0 })
	server.Down.Store(true)
	p.awaitLog("503")
	server.Append(t, metas(71, 80))
	server.Down.Store(false)
	p.wantExit(0).wantOutput("applied 15 ledgers")

	later := testenv.StartRPC(t, chaintest.Passphrase, metas(200, 207))
	o.start("follow", "--from", later.URL).wantExit(exitFailed, "does not hold ledger 79", "jump --ledger 255")

	foreign := testenv.StartRPC(t, network.FutureNetworkPassphrase, metas(79, 80))
	o.start("follow", "--from", foreign.URL).wantExit(exitFailed, network.FutureNetworkPassphrase, chaintest.Passphrase)
	o.wantAt(stream.Archive, 78)
}

func TestEverySourceFollowsProtocol30(t *testing.T) {
	t.Parallel()
	dir := vectors.Path(t, "recent", "p30")
	want := vectors.JSON[struct {
		StartLedger, LastLedger uint32
		StateSha256             string
	}](t, filepath.Join(dir, "expect.json"))
	file := filepath.Join(dir, "ledgers.xdr.gz")
	metas := vectors.Records(t, file)
	start := importing(t, vectors.Stream{Archive: filepath.Join(dir, "archive"), Start: want.StartLedger})
	lake := testenv.Lake{Location: t.TempDir(), LedgersPerBatch: 4, BatchesPerPartition: 16}
	lake.Write(t, metas)
	storetest.Check(t, os.Remove(filepath.Join(lake.Location, ".config.json")))
	start.start("follow", "--from", lake.Location).wantExit(exitFailed, "give --ledgers-per-batch")

	for _, from := range [][]string{
		{file},
		{lake.Location, "--ledgers-per-batch", "4", "--batches-per-partition", "16"},
		{testenv.StartRPC(t, start.info().NetworkPassphrase, metas).URL},
	} {
		o := newOperator(t)
		o.restore(start)
		o.run(append([]string{"follow", "--until", decimal(want.LastLedger), "--from"}, from...)...)
		o.start("export", "--json", "--out", filepath.Join(t.TempDir(), "state.xdr")).wantExit(0).wantOutput(want.StateSha256)
	}
}
