package source

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// listener records what a source tells its caller.
type listener struct {
	tip     atomic.Uint32
	retried logbook
}

func (l *listener) options() Options {
	o := quick()
	o.Tip = l.tip.Store
	o.Retried = func(err error) { _, _ = l.retried.Write([]byte(err.Error() + "\n")) }
	return o
}

func TestRPCTellsItsTipAndItsRetries(t *testing.T) {
	metas := testenv.EmptyMetas(t, 2, 30)
	server := testenv.StartRPC(t, passphrase, metas)
	var failing atomic.Bool
	slow, release := context.WithCancel(t.Context())
	defer release()
	url, _ := gateway(t, server, func(w http.ResponseWriter, start uint32, _ uint) bool {
		if start > 2 {
			<-slow.Done()
		}
		refuse := failing.Load()
		if refuse {
			w.WriteHeader(http.StatusBadGateway)
		}
		return refuse
	})
	var heard listener
	f := follow(t, url, 2, heard.options())
	f.want(metas[:firstPageLimit])
	eventually(t, "the tip", func() bool { return heard.tip.Load() == 30 }) // with nothing read ahead

	failing.Store(true)
	release()
	eventually(t, "a retry", func() bool { return heard.retried.count("HTTP 502") > 0 })
	failing.Store(false)
	f.want(metas[firstPageLimit:])

	retries := heard.retried.count("\n")
	eventually(t, "a wait at the tip", func() bool { return server.Overruns.Load() > 3 })
	server.Append(t, testenv.EmptyMetas(t, 31, 31))
	eventually(t, "the next ledger", func() bool { return heard.tip.Load() == 31 })
	if heard.retried.count("\n") != retries {
		t.Error("waiting at the tip was reported as a failure")
	}
}

func TestLakeTellsItsTipAndItsRetries(t *testing.T) {
	lake, metas := newLake(t, 2, 4), testenv.EmptyMetas(t, 2, 23)
	lake.Write(t, metas[:20])
	var outage atomic.Int32
	var heard listener
	f := follow(t, serveUnlistable(t, lake.Location, &outage), 2, heard.options())
	f.want(metas[:20])
	if heard.tip.Load() != 21 || heard.retried.count("\n") > 0 {
		t.Errorf("the tip is %d, after %d retries", heard.tip.Load(), heard.retried.count("\n"))
	}
	outage.Store(http.StatusServiceUnavailable)
	eventually(t, "a retry", func() bool { return heard.retried.count("HTTP 503") > 0 })
	lake.Write(t, metas[20:])
	outage.Store(0)
	eventually(t, "the next batch", func() bool { return heard.tip.Load() == 23 })
}

func TestListingShowsATipBeyondAHole(t *testing.T) {
	lake, metas := newLake(t, 1, 100), testenv.EmptyMetas(t, 2, 3)
	lake.Write(t, metas)
	lake.Write(t, testenv.EmptyMetas(t, 5000, 5000))
	var heard listener
	o := heard.options()
	o.patience = time.Hour
	f := follow(t, lake.Location, 2, o)
	f.want(metas)
	eventually(t, "the tip", func() bool { return heard.tip.Load() == 5000 })
}

func TestStreamThatStartsLaterHasMovedOn(t *testing.T) {
	stream := string(marked(testenv.EmptyMetas(t, 70, 71)))
	fromStdin(t, strings.NewReader(stream)).wantGone(2, 70, 127)

	o := quick()
	o.Stdin = strings.NewReader(stream)
	follow(t, "-", 0, o).want(testenv.EmptyMetas(t, 70, 71))
}

func TestCancelledOpenIsNoFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Open(ctx, serve(t, http.NotFoundHandler()), quick()); !errors.Is(err, context.Canceled) || errors.Is(err, ErrFailed) {
		t.Errorf("got %v", err)
	}
}
