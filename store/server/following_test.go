package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"iter"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestEachAnswerComesFromOneLedger(t *testing.T) {
	r, entries := newRig(t), accounts(50)
	r.commit(entries...)
	var writer sync.WaitGroup
	var done atomic.Bool
	defer writer.Wait()
	writer.Go(func() {
		defer done.Store(true)
		for range 40 {
			r.commit(entries...)
		}
	})
	for more := true; more; more = !done.Load() {
		var response struct {
			Entries []coreEntry
			Ledger  uint32 `json:"ledgerSeq"`
		}
		_, body := r.send(http.MethodPost, "/getledgerentry", keyForm(entries...))
		storetest.Check(t, json.Unmarshal([]byte(body), &response))
		for i, entry := range entries {
			if string(response.Entries[i].Entry) != string(sample.XDR(qt.Stored(entry, response.Ledger))) {
				t.Fatalf("entry %d is not from ledger %d", i, response.Ledger)
			}
		}
	}
}

// BenchmarkLookupsWhileFollowing asks for random entries over loopback, from eight clients in this process, for as long
// as a store on disk takes to follow 128 futurenet ledgers at up to fifty a second. One iteration is one such run.
func BenchmarkLookupsWhileFollowing(b *testing.B) {
	stream := vectors.FuturenetStream(b)
	metas := pacedMetas{vectors.Records(b, stream.File), 20 * time.Millisecond}
	rpcCall := func(entries ...xdr.LedgerEntry) string { return entriesCall("", entries...) }
	for _, load := range []lookupLoad{
		{"no clients", "", 0, 1, keyForm},
		{"core/1key", "/getledgerentry", 8, 1, keyForm}, {"core/200keys", "/getledgerentry", 8, 200, keyForm},
		{"rpc/1key", "/", 8, 1, rpcCall}, {"rpc/200keys", "/", 8, 200, rpcCall},
	} {
		b.Run(load.name, func(b *testing.B) {
			var requests, ledgers int
			var closing time.Duration
			for range b.N {
				b.StopTimer()
				st, err := store.Import(b.Context(), b.TempDir(), chaintest.Checkpoint(stream), nil)
				storetest.Check(b, err)
				b.Cleanup(func() { storetest.Check(b, st.Close()) })
				_, url := start(b, st)
				stop := load.start(b, url, load.bodies(b, st))
				b.StartTimer()
				_, err = st.Follow(b.Context(), metas, store.FollowOptions{Committed: func(_ uint32, took time.Duration) {
					ledgers, closing = ledgers+1, closing+took
				}})
				requests += stop()
				storetest.Check(b, err)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(requests*load.keys)/b.Elapsed().Seconds(), "lookups/s")
			b.ReportMetric(float64(ledgers)/b.Elapsed().Seconds(), "ledgers/s")
			b.ReportMetric(closing.Seconds()*1000/float64(ledgers), "ms/close")
		})
	}
}

type lookupLoad struct {
	name, path    string
	clients, keys int
	body          func(...xdr.LedgerEntry) string
}

// bodies cover the live accounts, trust lines and contract data, in a random order.
func (l lookupLoad) bodies(b *testing.B, st *store.Store) (bodies []string) {
	snapshot, err := st.Snapshot()
	storetest.Check(b, err)
	defer snapshot.Close()
	var entries []xdr.LedgerEntry
	types := []xdr.LedgerEntryType{xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeTrustline, xdr.LedgerEntryTypeContractData}
	for item, err := range snapshot.Scan(store.Filter{Types: types}) {
		if storetest.Check(b, err); item.Status == store.Live {
			entries = append(entries, item.Entry)
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	for ; len(entries) >= l.keys; entries = entries[l.keys:] {
		bodies = append(bodies, l.body(entries[:l.keys]...))
	}
	return bodies
}

// start runs the clients until stop, which returns the number of their requests.
func (l lookupLoad) start(b *testing.B, url string, bodies []string) (stop func() int) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: l.clients}}
	var running sync.WaitGroup
	var requests atomic.Int64
	var stopped atomic.Bool
	for range l.clients {
		running.Go(func() {
			var answer bytes.Buffer
			for !stopped.Load() {
				response, err := client.Post(url+l.path, "", strings.NewReader(bodies[int(requests.Add(1))%len(bodies)]))
				if answer.Reset(); err == nil {
					_, err = io.Copy(&answer, response.Body)
					_ = response.Body.Close()
				}
				if err != nil || !bytes.Contains(answer.Bytes(), []byte(`"entries":[`)) {
					b.Errorf("%v: %.200s", err, &answer)
					return
				}
			}
		})
	}
	return func() int {
		stopped.Store(true)
		running.Wait()
		client.CloseIdleConnections()
		return int(requests.Load())
	}
}

// pacedMetas is a store.LedgerSource that gives a ledger at each interval.
type pacedMetas struct {
	metas    chaintest.Metas
	interval time.Duration
}

func (p pacedMetas) Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		tick := time.Tick(p.interval)
		for meta, err := range p.metas.Ledgers(ctx, from) {
			if <-tick; !yield(meta, err) {
				return
			}
		}
	}
}
