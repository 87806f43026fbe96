package service

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/source"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func init() {
	stuckAfter, headStart, turnTime, roundTime = time.Second, 300*time.Millisecond, time.Second, 2*time.Second
}

// A rig is a call of Run on a signed chain, whose ledgers are 64 to 333.
type rig struct {
	*testing.T
	chain   *chaintest.Chain
	archive string
	plan    Plan
	options Options

	url   string
	ended chan error
	stop  func()
	mu    sync.Mutex
	log   strings.Builder
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, chain: chaintest.Generate(t, chaintest.Plan{Start: 63, Ledgers: 270, Signed: true, Transactions: 1})}
	r.archive = r.chain.Write(t).Archive
	r.plan = Plan{
		Dir: t.TempDir(), Store: store.Options{Validators: signers.Validators(), Logger: slog.New(slog.NewTextHandler(r, nil))}, Checkpoint: store.Checkpoint{Ledger: 63},
		OpenArchive: func(ctx context.Context) (*remote.Tree, error) { return remote.Open(ctx, r.archive, remote.Options{}) },
	}
	r.plan.Feed.Source.Poll = 20 * time.Millisecond
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) rpc(metas chaintest.Metas) *testenv.RPC {
	return testenv.StartRPC(r, chaintest.Passphrase, metas)
}

func (r *rig) file(metas chaintest.Metas) string {
	path := filepath.Join(r.TempDir(), "ledgers.xdr")
	storetest.Check(r, os.WriteFile(path, metas.Framed(), 0o600))
	return path
}

func (r *rig) run(locations ...string) {
	r.plan.Feed.From = nil
	for _, location := range locations {
		r.plan.Feed.From = append(r.plan.Feed.From, Origin{Location: location})
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	storetest.Check(r, err)
	ctx, cancel := context.WithCancel(r.Context())
	ended := make(chan error, 1)
	r.url, r.ended, r.stop = "http://"+listener.Addr().String(), ended, func() { cancel(); <-ended }
	r.Cleanup(r.stop)
	options := r.options
	options.Listener = listener
	go func() {
		defer close(ended)
		_, err := Run(ctx, r.plan, options)
		ended <- err
	}()
}

func (r *rig) get(path string) string {
	response, err := http.Get(r.url + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

// await waits for words in a page, or in the log if there is no path.
func (r *rig) await(path, words string) {
	r.Helper()
	for began, text := time.Now(), ""; !strings.Contains(text, words); time.Sleep(5 * time.Millisecond) {
		if text = r.logged(); path != "" {
			text = r.get(path)
		}
		if time.Since(began) > 30*time.Second {
			r.Fatalf("%s lacks %q: %.500s\n%s", path, words, text, r.logged())
		}
	}
}

func (r *rig) awaitLedger(ledger uint32) {
	r.Helper()
	r.await("/info", r.chain.Header(ledger).Hash.HexString())
}

func (r *rig) wantEnd(class error) {
	r.Helper()
	select {
	case err := <-r.ended:
		if !errors.Is(err, class) {
			r.Fatalf("got %v, want %v\n%s", err, class, r.logged())
		}
	case <-time.After(30 * time.Second):
		r.Fatalf("it goes on:\n%s", r.logged())
	}
}

func TestALakeFillsWhatAServerHasDropped(t *testing.T) {
	r := newRig(t)
	lake := testenv.Lake{Location: t.TempDir(), Passphrase: chaintest.Passphrase}
	lake.Write(t, r.chain.Between(64, 140))
	r.run(r.rpc(r.chain.Between(130, 200)).URL, lake.Location)
	r.awaitLedger(200)
	if strings.Contains(r.logged(), "jumped") {
		t.Error(r.logged())
	}
}

func TestASourceThatIsDownOrStuckIsLeftAndAskedAgain(t *testing.T) {
	r := newRig(t)
	first, second := r.rpc(r.chain.Between(64, 70)), r.rpc(r.chain.Between(64, 80))
	r.run(first.URL, second.URL)
	r.awaitLedger(80)
	second.Down.Store(true)
	first.Append(t, r.chain.Between(71, 90))
	r.awaitLedger(90)
	first.Down.Store(true)
	second.Down.Store(false)
	second.Append(t, r.chain.Between(81, 91))
	r.awaitLedger(91)

	// The second never stalls now, so only the end of its turn can bring the first back.
	first.Append(t, r.chain.Between(91, r.chain.Last))
	first.Down.Store(false)
	for ledger := uint32(92); ledger < 300 && !strings.Contains(r.get("/healthz"), `"ledger":333`); ledger++ {
		second.Append(t, r.chain.Between(ledger, ledger))
		time.Sleep(100 * time.Millisecond)
	}
	if !strings.Contains(r.get("/healthz"), `"ledger":333`) {
		t.Error(r.logged())
	}
}

func TestAWrongLedgerIsAskedOfTheNextSource(t *testing.T) {
	altered := func(r *rig, alter func([]byte) []byte) chaintest.Metas {
		return slices.Concat(r.chain.Between(64, 99), chaintest.Metas{alter(r.chain.Between(100, 100)[0])}, r.chain.Between(101, 260))
	}
	for name, wrong := range map[string]func(*rig) chaintest.Metas{
		"malformed": func(r *rig) chaintest.Metas { return altered(r, func(raw []byte) []byte { return raw[:800] }) },
		"wrong changes": func(r *rig) chaintest.Metas {
			meta := r.chain.Meta(r, 100)
			meta.V2.TxProcessing[0].FeeProcessing = nil
			return altered(r, func([]byte) []byte { return sample.XDR(meta) })
		},
		"contradicted": func(r *rig) chaintest.Metas { return r.chain.Forge(r, 99, 10, r.chain.RealSets(r)) },
		"never confirmed": func(r *rig) chaintest.Metas {
			return r.chain.Forge(r, 99, 135, func(header *xdr.LedgerHeader, meta *xdr.LedgerCloseMetaV2) {
				signers.Sign(header, meta, chaintest.Passphrase, signers.Listed)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			bad := r.file(wrong(r))
			if r.run(bad, bad); name == "malformed" {
				r.await("/readyz", "cannot be read")
			} else {
				r.wantEnd(store.ErrHashMismatch)
			}
			r.stop()
			r.plan.Dir = t.TempDir()
			r.run(bad, r.rpc(r.chain.Metas).URL)
			r.awaitLedger(r.chain.Last)
			r.await("", `"a source is wrong; asking the others" source="1 (`+bad)
		})
	}
}

func TestLedgersThatEverySourceContradictsAreSuspect(t *testing.T) {
	r := newRig(t)
	forged := r.chain.Forge(t, 70, 2, r.chain.RealSets(t))
	first, second := r.rpc(forged[:8]), r.rpc(forged[:7])
	r.run(first.URL, second.URL)
	r.await("/healthz", `"ledger":71`)
	first.Append(t, forged[8:])
	second.Append(t, r.chain.Between(71, 75))
	if r.wantEnd(store.ErrSuspect); strings.Contains(r.logged(), `wrong; asking the others" source="2`) {
		t.Errorf("the honest source is blamed:\n%s", r.logged())
	}
}

func TestRunJumpsUnlessItKeepsAllHistory(t *testing.T) {
	r := newRig(t)
	later := r.rpc(r.chain.Between(150, 280))
	r.plan.Feed.KeepHistory = &store.Retention{All: true}
	r.run(r.file(r.chain.Between(64, 70)), later.URL)
	r.await("/readyz", "a jump would leave a gap")
	r.await("", "ledgerstore jump --ledger 191")
	r.stop()

	r.plan.Feed.KeepHistory = &store.Retention{Ledgers: 1000}
	r.run(later.URL)
	r.awaitLedger(280)
	r.await("/info", `"historyGaps":[{"first":71,"last":190}]`)
	r.await("/readyz", `"ready":true`)
}

func TestAJumpLandsAsEarlyAsTheHistoryNeeds(t *testing.T) {
	gone := &source.GoneError{Resumes: 1000, Checkpoint: 6399}
	for want, got := range map[uint32]uint32{
		6399: landing(gone, store.Retention{}, 0),
		6335: landing(gone, store.Retention{Ledgers: 1}, 0),
		5631: landing(gone, store.Retention{Age: time.Hour}, 0),
		1023: landing(gone, store.Retention{Ledgers: 1 << 31}, 0),
		1727: landing(gone, store.Retention{All: true}, time.Hour),
	} {
		if got != want {
			t.Errorf("the landing is %d, not %d", got, want)
		}
	}
}

// forgeCheckpoint leaves a store at a forged ledger 127, which is unconfirmed.
func (r *rig) forgeCheckpoint() {
	r.plan.Feed.KeepHistory = &store.Retention{Ledgers: 1000}
	r.run(r.file(r.chain.Forge(r, 126, 1, r.chain.RealSets(r))))
	r.await("/healthz", `"ledger":127`)
	r.stop()
}

func TestNoLaterConfirmationReachesTheLedgersBeforeAJump(t *testing.T) {
	r := newRig(t)
	published := new(storetest.Archive)
	r.options.PublishTo = published
	r.forgeCheckpoint()
	for _, ledger := range []uint32{63, 127} { // so the archive cannot expose the forgery
		storetest.Check(t, os.Remove(filepath.Join(r.archive, archive.HeadersPath(ledger))))
	}
	r.run(r.rpc(r.chain.Between(192, 270)).URL)
	r.await("", "msg=published checkpoint=255")
	if forged, _ := published.Has(t.Context(), archive.StatePath(127)); forged {
		t.Error("the forged checkpoint is published")
	}
	r.await("/?at=127", "jumped before validators had confirmed")
	r.stop()

	r.plan.Store.ConfirmedOnly = true
	r.run(r.rpc(r.chain.Between(192, 270)).URL)
	r.await("/scan?ledger=100", `"rows"`)
	r.await("/scan?ledger=127", "have not confirmed ledger 127")
	r.await("/header?ledger=127", "have not confirmed ledger 127")
}

func TestPublishingGoesOnAfterAJumpFromACheckpointThatWasPublishedUnconfirmed(t *testing.T) {
	r := newRig(t)
	r.options.PublishTo, r.plan.Feed.From = new(storetest.Archive), []Origin{{Location: r.file(r.chain.Between(64, 127))}}
	_, err := Run(t.Context(), r.plan, r.options)
	storetest.Check(t, err)
	r.await("", "checkpoint=127")
	r.run(r.rpc(r.chain.Between(256, 270)).URL)
	r.await("", "msg=published checkpoint=255")
}

func TestAForgeryThatTheArchiveExposesIsNoReset(t *testing.T) {
	r := newRig(t)
	r.forgeCheckpoint()
	r.run(r.rpc(r.chain.Between(192, 270)).URL)
	r.wantEnd(fault.ErrDisowned)
}

func TestANewHistoryWaitsForASourceThatIsDownAndNoMistypedURLIsLogged(t *testing.T) {
	r := newRig(t)
	later, earlier := r.rpc(r.chain.Between(200, 210)), r.rpc(r.chain.Between(64, 199))
	earlier.Down.Store(true)
	r.plan.Feed.KeepHistory = &store.Retention{Ledgers: 1000}
	r.run(later.URL, earlier.URL, "127.0.0.1:1/KEY?k=KEY")
	r.await("", "no source gives the next ledger")
	earlier.Down.Store(false)
	if r.awaitLedger(210); strings.Contains(r.logged(), "jumped") || strings.Contains(r.logged(), "KEY") {
		t.Error(r.logged())
	}
}

func TestRunJumpsAGapInsideAFile(t *testing.T) {
	r := newRig(t)
	r.run(r.file(slices.Concat(r.chain.Between(64, 70), r.chain.Between(128, 140), r.chain.Between(250, 260))))
	r.awaitLedger(260)
	r.await("/readyz", `"ready":true`)
}

func TestRunSaysThatTheNetworkWasReset(t *testing.T) {
	r := newRig(t)
	r.run(r.file(r.chain.Between(64, 70)))
	r.awaitLedger(70)
	r.stop()
	reset := chaintest.Generate(t, chaintest.Plan{Start: 63, Ledgers: 70, Seed: 1})
	r.archive = reset.Write(t).Archive
	r.run(r.rpc(reset.Between(120, 133)).URL)
	r.await("/readyz", "has been reset")
	r.awaitLedger(70)
}

func TestRunNeverGivesUpOnAServerThatRefuses(t *testing.T) {
	r := newRig(t)
	var allowed atomic.Bool
	rpc := r.rpc(r.chain.Between(64, 70))
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		if allowed.Load() {
			http.Redirect(w, in, rpc.URL+in.URL.Path, http.StatusTemporaryRedirect)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(gate.Close)
	r.run(gate.URL)
	r.await("/readyz", "the source has failed")
	allowed.Store(true)
	r.awaitLedger(70)
	r.await("/readyz", `"ready":true`)
}

func TestRunRepairsOnlyWhatCostsNothing(t *testing.T) {
	r := newRig(t)
	source := r.rpc(r.chain.Between(64, 70))
	r.run(source.URL)
	r.awaitLedger(70)
	r.stop()
	storetest.Check(t, os.RemoveAll(filepath.Join(r.plan.Dir, "pebble")))
	r.plan.Feed.KeepHistory = &store.Retention{All: true}
	r.run(source.URL)
	source.Append(t, r.chain.Between(71, 80))
	r.awaitLedger(80)
	r.await("/metrics", "ledgerstore_repairs_total 1")
	r.stop()

	storetest.Check(t, os.RemoveAll(filepath.Join(r.plan.Dir, "pebble")))
	r.run(source.URL)
	r.wantEnd(store.ErrCorrupt)
}
