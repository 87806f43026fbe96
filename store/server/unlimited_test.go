package server

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/client"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/edge/socket"
	qt "github.com/ledgerstore/ledgerstore/internal/testing/querytest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// onSocket serves a handler on a socket, and returns a client of it and the server.
func onSocket(t *testing.T, handler http.Handler) (*socket.Client, *http.Server) {
	dir := t.TempDir()
	listener, err := socket.Listen(dir)
	storetest.Check(t, err)
	web := &http.Server{Handler: socket.SameVersion(handler), ReadHeaderTimeout: readTimeout}
	go func() { _ = web.Serve(listener) }()
	t.Cleanup(func() { _ = web.Close() })
	return socket.NewClient(dir), web
}

func hold(t *testing.T, web *socket.Client) *client.Holder {
	holder, err := client.Hold(t.Context(), web, query.Moment{})
	storetest.Check(t, err)
	t.Cleanup(holder.Close)
	return holder
}

func TestAHoldKeepsItsLedgerWithoutTheServersLimits(t *testing.T) {
	r := newRig(t, func(l *limits) { l.time = 0 })
	r.want("/info", "", http.StatusServiceUnavailable, "*")
	r.want("/holds", "{}", http.StatusNotFound, "*")
	r.want("/entries", "", http.StatusNotFound, "*")
	web, _ := onSocket(t, r.Unlimited())
	holder := hold(t, web)
	snapshot, err := r.node.Snapshot()
	storetest.Check(t, err)
	defer snapshot.Close()
	for balance := range int64(maxLeased + recentLedgers + 1) {
		r.commit(sample.Account(1, balance))
	}
	read := func(source query.Source) (rows []query.Row, exported []byte) {
		for row, err := range query.Rows(t.Context(), source, query.Query{Limit: 2}) {
			storetest.Check(t, err)
			rows = append(rows, row)
		}
		var out bytes.Buffer
		for _, export := range []query.Exporter{query.ExportXDR, query.ExportJSON} {
			_, err := export(t.Context(), &out, source, store.Filter{})
			storetest.Check(t, err)
		}
		return rows, out.Bytes()
	}
	wantRows, want := read(query.Local{Snapshot: snapshot})
	if rows, got := read(holder); !reflect.DeepEqual(rows, wantRows) || !bytes.Equal(got, want) || rows[0].Ledger != qt.Ledger {
		t.Errorf("the holder gave %d rows and %d bytes, which differ from the store's %d and %d", len(rows), len(got), len(wantRows), len(want))
	}

	if _, err := client.Hold(t.Context(), web, query.Moment{Ledger: new(uint32(qt.Ledger))}); !errors.Is(err, fault.ErrNoHistory) {
		t.Errorf("a second hold of that ledger gave %v", err)
	}
	manyKeys := query.Query{Kind: query.ChangesKind, Keys: qt.RawKeys(accounts(11 * query.MaxRows)...)}
	if _, err := query.First[query.Answer](t.Context(), holder, manyKeys); !errors.Is(err, fault.ErrNoHistory) {
		t.Errorf("the changes of many keys gave %v", err)
	}
}

func TestAPausedCallerBlocksNobodyAndLearnsOfAStop(t *testing.T) {
	r := newRig(t)
	for i := range 8 {
		r.commit(sample.Code(100+i, 512<<10), sample.TTL(sample.Code(100+i, 1), 999))
	}
	web, listening := onSocket(t, r.Unlimited())
	next, stop := iter.Pull2(hold(t, web).Items(t.Context(), query.Query{Kind: query.EntriesKind}))
	defer stop()
	_, err, _ := next()
	storetest.Check(t, err)
	r.commit()
	r.want("/scan", "type=account", http.StatusOK, "*")
	_, err = query.ReadStats(t.Context(), hold(t, web), nil, 1)
	storetest.Check(t, err)

	storetest.Check(t, listening.Close())
	for more := true; more && err == nil; {
		_, err, more = next()
	}
	if !errors.Is(err, socket.ErrCutOff) {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestProgressCrossesTheSocket(t *testing.T) {
	want := progress.Report{Step: "searching", Done: 7, Unit: "entries"}
	web, _ := onSocket(t, socket.Route(func(ctx context.Context, _ *http.Request, _ struct{}, _ *socket.FrameWriter) error {
		query.ReportEntries(ctx, want.Step, want.Done)
		return fault.New(fault.ErrPebbleDamaged, "torn")
	}))
	var got progress.Report
	_, err := client.Hold(progress.With(t.Context(), func(now progress.Report) { got = now }), web, query.Moment{})
	if got != want || !errors.Is(err, fault.ErrPebbleDamaged) || err.Error() != "torn" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOnlyWorkingQueriesOnTheSocketTakeAWorker(t *testing.T) {
	r := newRig(t, func(l *limits) { l.lookups = 1 })
	for i := range 12 {
		r.commit(sample.Code(100+i, 512<<10), sample.TTL(sample.Code(100+i, 1), 999))
	}
	web, _ := onSocket(t, r.Unlimited())
	stats := func(ctx context.Context) error {
		_, err := query.ReadStats(ctx, hold(t, web), nil, 1)
		return err
	}
	// The second page is larger than the socket's buffers, so its write is stuck.
	next, stop := iter.Pull2(query.Rows(t.Context(), hold(t, web), query.Query{}))
	defer stop()
	_, err, _ := next()
	storetest.Check(t, err)
	storetest.Check(t, stats(t.Context()))

	free, err := r.heldListings.take(t.Context())
	storetest.Check(t, err)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := stats(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a search without a worker gave %v", err)
	}
	_, err = query.ReadHeader(t.Context(), hold(t, web))
	storetest.Check(t, err)
	free()
	storetest.Check(t, stats(t.Context()))
}
