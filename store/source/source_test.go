package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"
	"go.uber.org/goleak"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

const passphrase = "Test network"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// logbook is a log that a test may read while the source writes to it.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) count(phrase string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), phrase)
}

func quick() Options {
	return Options{
		Passphrase: passphrase,
		Clouds:     testenv.Clouds,
		Timings:    remote.Timings{Backoff: time.Millisecond, MaxBackoff: 4 * time.Millisecond, Attempts: 2},
		Poll:       2 * time.Millisecond,
		patience:   20 * time.Millisecond,
	}
}

// follower takes ledgers from a source as a test asks for them.
type follower struct {
	t      *testing.T
	source Source
	log    logbook
	next   func() (xdr.LedgerCloseMetaView, error, bool)
	cancel context.CancelFunc
}

func follow(t *testing.T, location string, from uint32, o Options) *follower {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	f := &follower{t: t, cancel: cancel}
	o.Logger = slog.New(slog.NewTextHandler(&f.log, nil))
	s, err := Open(ctx, location, o)
	if err != nil {
		t.Fatal(err)
	}
	f.source = s
	var stop func()
	f.next, stop = iter.Pull2(s.Ledgers(ctx, from))
	t.Cleanup(func() {
		stop()
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func (f *follower) want(metas [][]byte) {
	f.t.Helper()
	for i, want := range metas {
		if got, err, _ := f.next(); err != nil || !bytes.Equal(got, want) {
			f.t.Errorf("meta %d of %d: got other bytes (%d of them), error %v", i, len(metas), len(got), err)
			return
		}
	}
}

// wantAfter expects metas, which change supplies once the source is seen to be waiting.
func (f *follower) wantAfter(waiting func() bool, change func(), metas [][]byte) {
	f.t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		f.want(metas)
	}()
	for !waiting() {
		select {
		case <-done:
			f.t.Fatal("the source did not wait")
		case <-time.After(time.Millisecond):
		}
	}
	change()
	<-done
}

func (f *follower) logged(phrase string, times int) func() bool {
	return func() bool { return f.log.count(phrase) >= times }
}

func (f *follower) wantEnd() {
	f.t.Helper()
	if _, err, more := f.next(); more {
		f.t.Errorf("the source goes on, with error %v", err)
	}
}

func (f *follower) wantError(phrases ...string) {
	f.t.Helper()
	_, err, _ := f.next()
	wantFailure(f.t, err, phrases...)
	f.wantEnd()
}

func (f *follower) wantGone(needed, resumes, checkpoint uint32) {
	f.t.Helper()
	_, err, _ := f.next()
	gone, ok := errors.AsType[*GoneError](err)
	if !ok || *gone != (GoneError{gone.Source, needed, resumes, checkpoint}) || !errors.Is(err, ErrGone) || errors.Is(err, ErrFailed) {
		f.t.Errorf("got %#v (%v), want ledger %d gone until %d, and checkpoint %d", gone, err, needed, resumes, checkpoint)
	}
	f.wantEnd()
}

// wantInterruptible cancels a source that has nothing to give.
func (f *follower) wantInterruptible() {
	f.t.Helper()
	time.AfterFunc(10*time.Millisecond, f.cancel)
	if _, err, _ := f.next(); !errors.Is(err, context.Canceled) {
		f.t.Errorf("got error %v, want a cancellation", err)
	}
	f.wantEnd()
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q lacks %q", fmt.Sprint(err), phrase)
		}
	}
}

// wantFailure expects the class of a source that has failed for good, and neither of those that blame the store.
func wantFailure(t *testing.T, err error, phrases ...string) {
	t.Helper()
	wantError(t, err, phrases...)
	if !errors.Is(err, ErrFailed) || errors.Is(err, ErrGone) || errors.Is(err, fault.ErrHashMismatch) || errors.Is(err, fault.ErrCorrupt) {
		t.Errorf("error %q is of the wrong class", fmt.Sprint(err))
	}
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func serveDir(t *testing.T, dir string) string { return serve(t, http.FileServer(http.Dir(dir))) }

func TestOpenRefuses(t *testing.T) {
	other := testenv.Lake{Location: t.TempDir(), Passphrase: "Other network"}
	other.Write(t, nil)
	closed := httptest.NewServer(nil)
	closed.Close()
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	networks := []string{`"Other network"`, `"Test network"`}
	for name, c := range map[string]struct {
		from    string
		phrases []string
	}{
		"lake of another network":      {other.Location, networks},
		"http lake of another network": {serveDir(t, other.Location), networks},
		"RPC of another network":       {testenv.StartRPC(t, "Other network", nil).URL, networks},
		"missing path":                 {other.Location + "/typo", []string{"typo", "no source of ledgers"}},
		"plain directory":              {t.TempDir(), []string{"not a data lake", ".config.json"}},
		"missing URL":                  {serve(t, http.NotFoundHandler()), []string{"not a data lake", "not an RPC server", "not a stream file", "404"}},
		"web page":                     {serve(t, page), []string{"not JSON-RPC", "record mark"}},
		"server that is down":          {closed.URL, []string{"unavailable"}},
		"no standard input":            {"-", []string{"no standard input"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Open(t.Context(), c.from, quick())
			wantFailure(t, err, c.phrases...)
		})
	}
}
