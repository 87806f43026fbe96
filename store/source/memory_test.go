package source

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
)

// largeMeta returns a ledger that is padded with size bytes of noise.
func largeMeta(t *testing.T, ledger uint32, size int) []byte {
	filler := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(ledger)}).Read(filler)
	big := xdr.ScpStatement{Pledges: xdr.ScpStatementPledges{Type: xdr.ScpStatementTypeScpStNominate, Nominate: &xdr.ScpNomination{Votes: []xdr.Value{filler}}}}
	big.NodeId.Ed25519 = new(xdr.Uint256)
	meta := xdr.LedgerCloseMeta{V0: &xdr.LedgerCloseMetaV0{ScpInfo: []xdr.ScpHistoryEntry{{V0: &xdr.ScpHistoryEntryV0{}}}}}
	meta.V0.ScpInfo[0].V0.LedgerMessages.Messages = []xdr.ScpEnvelope{{Statement: big}}
	meta.V0.LedgerHeader.Header.LedgerSeq = xdr.Uint32(ledger)
	raw, err := meta.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func TestLedgersLargerThanEveryBuffer(t *testing.T) {
	// The first fills the window to its last byte, with the batch's range in front of it.
	exact := firstWindowSize - batchRangeSize - len(largeMeta(t, 4, 0))
	var metas [][]byte
	for i, size := range []int{exact, 3 << 20, 0, 1500 << 10} {
		metas = append(metas, largeMeta(t, uint32(4+i), size))
	}
	o := quick()
	o.Memory, o.Stdin = 16<<20, bytes.NewReader(marked(metas))
	locations := []string{"-", testenv.StartRPC(t, passphrase, metas).URL}
	for _, ledgersPerBatch := range []uint32{1, 4} {
		lake := newLake(t, ledgersPerBatch, 1)
		lake.Write(t, metas)
		locations = append(locations, serveDir(t, lake.Location))
	}
	for _, location := range locations {
		follow(t, location, 4, o).want(metas)
	}
}

// swollenStarts are the first bytes of metas of ledger 4 that go on with zeros for ever, by the words of their refusal.
func swollenStarts(t *testing.T) map[string][]byte {
	empty, padded := testenv.EmptyMetas(t, 4, 4)[0], largeMeta(t, 4, 0)
	return map[string][]byte{
		"bytes follow": empty,
		// The last word of an empty meta counts its SCP entries, and zeros are valid entries.
		"at least 8590":    binary.BigEndian.AppendUint32(slices.Clip(empty[:len(empty)-4]), 1<<31),
		"at least 1073742": binary.BigEndian.AppendUint32(slices.Clip(padded[:len(padded)-12]), 1<<30), // the filler's length
	}
}

// wantCheapRefusal fails if the source allocates more than a few of its first buffers before it gives up.
func wantCheapRefusal(t *testing.T, location string, o Options, phrase string) {
	t.Helper()
	o.patience = time.Hour // bad bytes are no upload under way
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	follow(t, location, 4, o).wantError(phrase)
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 32 {
		t.Errorf("%q: %d MiB were allocated", phrase, allocated)
	}
}

func TestSwollenBatchAndStream(t *testing.T) {
	zeros := bytes.Repeat(testenv.Zstd(t, make([]byte, 1<<20)), 1100)
	lake := newLake(t, 1, 1)
	lake.Write(t, nil)
	lake.Put(t, lake.Name(4), zeros)
	wantCheapRefusal(t, lake.Location, quick(), "holds ledgers 0 to 0")

	for phrase, start := range swollenStarts(t) {
		lake.Put(t, lake.Name(4), append(testenv.Zstd(t, testenv.Batch(4, 4, [][]byte{start})), zeros...))
		wantCheapRefusal(t, lake.Location, quick(), phrase)

		for _, mark := range [][]byte{nil, record.AppendMark(nil, record.MaxMetaSize)} {
			o := quick()
			o.Stdin = bytes.NewReader(append(testenv.Zstd(t, slices.Concat(mark, start)), zeros...))
			wantCheapRefusal(t, "-", o, phrase)
		}
	}
}

// servePages answers each getLedgers call with what write writes.
func servePages(t *testing.T, write func(w io.Writer, request string)) string {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		if request, _ := io.ReadAll(r.Body); bytes.Contains(request, []byte("getLedgers")) {
			write(w, string(request))
		} else {
			fmt.Fprintf(w, `{"result": {"passphrase": %q}}`, passphrase)
		}
	})
	return serve(t, mux)
}

func TestSwollenPage(t *testing.T) {
	const toMeta = `{"result": {"ledgers": [{"metadataXdr": "`
	type swelling struct{ start, filler, phrase string }
	cases := []swelling{
		{toMeta, "!", "illegal base64"},
		{`{"result": `, " ", "too large"},
		{`{"result": {"note": "`, "x", "too large"},
		{`{"result": {"ledgers": [{"x": `, "[", "too large"},
		{`{"result": {"ledgers": [`, "{},", "no metadataXdr"},
	}
	for phrase, start := range swollenStarts(t) {
		start = append(start, 0, 0)[:(len(start)+2)/3*3] // so that it needs no padding
		cases = append(cases, swelling{toMeta + base64.StdEncoding.EncodeToString(start), "A", phrase})
	}
	for _, c := range cases {
		var filler bytes.Buffer
		zipped := gzip.NewWriter(&filler)
		_, _ = io.WriteString(zipped, strings.Repeat(c.filler, 1<<20))
		_ = zipped.Close()
		page := append(gzipped(t, []byte(c.start)), bytes.Repeat(filler.Bytes(), 300)...)
		o := quick()
		url := servePages(t, func(w io.Writer, request string) {
			if c.phrase == "too large" && !strings.Contains(request, `"limit":1}`) {
				return // each size is tried, and one try is what is measured
			}
			_, _ = w.Write(page)
		})
		wantCheapRefusal(t, url, o, c.phrase)
	}
}

func TestPageAsOtherEncodersWriteIt(t *testing.T) {
	meta := largeMeta(t, 4, 1000)
	text := strings.NewReplacer("/", `\/`, "+", `\u002B`).Replace(base64.StdEncoding.EncodeToString(meta))
	page := `{ "error" : null, "id": "a\"}",` + "\r\n\t" + `"result": {"latestLedger": 4 , "x": [{"y": "]"}, -1.5e3, true],
		"ledgers": [ { "MetadataXDR" : "` + text + `\n" , "sequence": 4 } ] } }` + "\n"
	follow(t, servePages(t, func(w io.Writer, _ string) { _, _ = io.WriteString(w, page) }), 4, quick()).want([][]byte{meta})
}

func TestCutPageContinuesAfterItsLastWholeLedger(t *testing.T) {
	metas := testenv.EmptyMetas(t, 4, 6)
	follow(t, servePages(t, func(w io.Writer, request string) {
		for i, meta := range metas {
			if strings.Contains(request, fmt.Sprintf(`"startLedger":%d,`, 4+i)) {
				fmt.Fprintf(w, `{"result": {"ledgers": [{"metadataXdr": %q}, {"metadataXdr": "AAAAA`, base64.StdEncoding.EncodeToString(meta))
			}
		}
	}), 4, quick()).want(metas)
}

func TestReadAheadFollowsTheBudget(t *testing.T) {
	const size = 64 << 10
	var metas [][]byte
	for ledger := range uint32(96) {
		metas = append(metas, largeMeta(t, 2+ledger, size))
	}
	lake := newLake(t, 1, 1)
	lake.Write(t, metas)
	var fetched atomic.Int64
	files := http.FileServer(http.Dir(lake.Location))
	lakeURL := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetched.Add(1)
		files.ServeHTTP(w, r)
	}))
	for _, location := range []string{lakeURL, testenv.StartRPC(t, passphrase, metas).URL} {
		for _, memory := range []int64{8 << 20, 64 << 20} {
			fetched.Store(0)
			o := quick()
			o.Memory = memory
			f := follow(t, location, 2, o)
			spy := &feedSpy{kind: f.source.(*opened).kind}
			f.source.(*opened).kind = spy
			f.want(metas[:1])
			ahead := spy.feed
			queued := func() (bytes int64) {
				ahead.update(func() { bytes = int64(ahead.size) })
				return bytes
			}
			eventually(t, "a full queue", func() bool { return queued() > memory/16-size-size/4 })
			time.Sleep(20 * time.Millisecond) // time to overshoot
			if queued() > memory/16+size/4 || fetched.Load()*size > memory/8 {
				t.Errorf("with a budget of %d, %d bytes are queued and %d files fetched", memory, queued(), fetched.Load())
			}
			f.want(metas[1:])
			f.wantInterruptible()
		}
	}
}

// A feedSpy keeps the feed that a source fills.
type feedSpy struct {
	kind
	feed *feed
}

func (s *feedSpy) fill(ctx context.Context, from uint32, out *feed) error {
	s.feed = out
	return s.kind.fill(ctx, from, out)
}
