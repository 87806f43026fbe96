package remote_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

var content = noise(100_000)

// script answers the nth request with its nth step, and all later ones with its last.
type script struct {
	steps    []http.HandlerFunc
	requests atomic.Int64
}

func play(steps ...http.HandlerFunc) *script { return &script{steps: steps} }

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.steps[min(int(s.requests.Add(1)), len(s.steps))-1](w, r)
}

func (s *script) wantRequests(t *testing.T, want int64) {
	t.Helper()
	if got := s.requests.Load(); got != want {
		t.Errorf("the server saw %d requests, want %d", got, want)
	}
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// locate returns a location of the given kind whose requests go to h.
func locate(t *testing.T, kind string, h http.Handler) string {
	url := serve(t, h)
	append(testenv.NoCloud(t), "AWS_ENDPOINT_URL_S3="+url, "STORAGE_EMULATOR_HOST="+url,
		"AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret").Set(t)
	if kind == "http" {
		return url + "/bucket/root"
	}
	return kind + "://bucket/root"
}

// poster returns the client by which an RPC source calls location.
func poster(t *testing.T, location string, o remote.Options) *transfer.Client {
	client, err := transfer.NewClient(location, transfer.Settings{Logger: o.Logger, Header: o.Header, Timings: transfer.Timings(o.Timings)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func eachKind(t *testing.T, test func(t *testing.T, kind string)) {
	for _, kind := range []string{"http", "s3", "gs"} {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

func whole(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

func status(code int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(code)
	}
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func stall(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// upTo ignores Range, sends the content up to an offset, and goes on with then.
func upTo(offset int, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(content[:offset])
		w.(http.Flusher).Flush()
		then(w, r)
	}
}

func tagged(etag string, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", strconv.Quote(etag))
		then(w, r)
	}
}

func TestReadsSurviveFaults(t *testing.T) {
	finish := func(http.ResponseWriter, *http.Request) {}
	for name, steps := range map[string][]http.HandlerFunc{
		"429 and 5xx":         {status(429), status(503), whole},
		"dropped at once":     {drop, whole},
		"stalled headers":     {stall, whole},
		"stalled body":        {upTo(5000, stall), whole},
		"dropped at the end":  {upTo(len(content), drop), whole},
		"no Range support":    {upTo(5000, drop), upTo(2000, drop), upTo(len(content), finish)},
		"drops with progress": {upTo(1, drop), upTo(2, drop), upTo(3, drop), upTo(4, drop), upTo(5, drop), whole},
		"Retry-After capped":  {status(429, "Retry-After", "86400"), whole},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, kind string) {
				o := quick
				if strings.HasPrefix(name, "stalled") {
					o.Stall, o.Attempts = 100*time.Millisecond, 50
				}
				wantContent(t, open(t, locate(t, kind, play(steps...)), o), "f", content)
			})
		})
	}
}

func TestResumeAsksForTheRest(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		s := play(upTo(5000, drop), func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/bucket/root/a/f" || r.Header.Get("Range") != "bytes=5000-" {
				t.Errorf("asked for %s, range %q", r.URL.Path, r.Header.Get("Range"))
			}
			whole(w, r)
		})
		wantContent(t, open(t, locate(t, kind, s), quick), "a/f", content)
		s.wantRequests(t, 2)
	})
}

func TestReadsThatFail(t *testing.T) {
	for name, c := range map[string]struct {
		steps    []http.HandlerFunc
		kind     error
		phrase   string
		requests int64
	}{
		"absent":      {[]http.HandlerFunc{status(404)}, fs.ErrNotExist, "read f at ", 1},
		"forbidden":   {[]http.HandlerFunc{status(403)}, remote.ErrForbidden, "or the file is absent", 1},
		"down":        {[]http.HandlerFunc{status(500)}, remote.ErrUnavailable, "HTTP 500", 3},
		"no progress": {[]http.HandlerFunc{upTo(10, drop), upTo(5, drop)}, remote.ErrUnavailable, "connection failed", 3},
		"replaced":    {[]http.HandlerFunc{tagged("1", upTo(10, drop)), tagged("2", whole)}, nil, "changed while", 2},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, kind string) {
				s := play(c.steps...)
				_, err := read(t.Context(), open(t, locate(t, kind, s), quick), "f")
				wantError(t, err, c.kind, c.phrase)
				want := c.requests
				if kind == "s3" && name == "forbidden" {
					want++ // once more without the credentials
				}
				s.wantRequests(t, want)
			})
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		for _, header := range []string{"120", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)} {
			ctx, cancel := context.WithCancel(t.Context())
			var pause time.Duration
			o := quick
			o.MaxBackoff = 2 * time.Minute
			o.Logger = slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
				if a.Key == "pause" {
					pause = a.Value.Duration()
					cancel()
				}
				return a
			}}))
			_, err := open(t, locate(t, kind, status(429, "Retry-After", header)), o).Has(ctx, "f")
			cancel()
			wantError(t, err, context.Canceled)
			if pause != 2*time.Minute {
				t.Errorf("Retry-After %s: paused %v", header, pause)
			}
		}
	})
}

func TestCancelInterruptsAStall(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		for _, step := range []http.HandlerFunc{stall, upTo(10, stall)} {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			_, err := read(ctx, open(t, locate(t, kind, step), remote.Options{Clouds: testenv.Clouds, Timings: remote.Timings{Stall: time.Hour}}), "f")
			cancel()
			wantError(t, err, context.DeadlineExceeded)
		}
	})
}

func TestSlowCallerIsNoStall(t *testing.T) {
	resume := make(chan struct{})
	s := play(upTo(10, func(w http.ResponseWriter, _ *http.Request) {
		<-resume
		_, _ = w.Write(content[10:])
	}))
	o := quick
	o.Stall = 500 * time.Millisecond
	file, err := open(t, serve(t, s), o).Open(t.Context(), "f")
	time.Sleep(o.Stall + 100*time.Millisecond)
	close(resume)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, content) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
	s.wantRequests(t, 1)
}

func TestGzipIsLeftAlone(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		wantContent(t, open(t, locate(t, kind, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(content)
		})), quick), "f.xdr.gz", content)
	})
}

func TestPutStartsAgain(t *testing.T) {
	for _, kind := range []string{"s3", "gs"} {
		t.Run(kind, func(t *testing.T) {
			data := noise(3 << 20)
			s := play(drop, status(503), func(_ http.ResponseWriter, r *http.Request) {
				if got, err := io.ReadAll(r.Body); err != nil || !bytes.Contains(got, data) || len(got) > len(data)+1000 {
					t.Errorf("received %d bytes, %v", len(got), err)
				}
			})
			if err := open(t, locate(t, kind, s), quick).Put(t.Context(), "f", writing(data, nil)); err != nil {
				t.Fatal(err)
			}
			s.wantRequests(t, 3)
		})
	}
}

func TestHTTPIsReadOnly(t *testing.T) {
	s := play(whole)
	wantError(t, open(t, serve(t, s), quick).Put(t.Context(), "f", writing(nil, nil)), errors.ErrUnsupported, "read-only")
	s.wantRequests(t, 0)
}

func TestCredentialsAreSentButNotShown(t *testing.T) {
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "secret1" || password != "secret2" || r.URL.RawQuery != "sig=secret3" {
			t.Errorf("got %s:%s and the query %q", user, password, r.URL.RawQuery)
		}
		drop(w, r)
	}))
	var shown bytes.Buffer
	o := quick
	o.Logger = slog.New(slog.NewTextHandler(&shown, nil))
	location := strings.Replace(url, "//", "//secret1:secret2@", 1) + "/secret4?sig=secret3"
	tree := open(t, location, o)
	_, readErr := tree.Open(t.Context(), "f")
	_, postErr := poster(t, location, o).Post(t.Context(), nil, 1)
	fmt.Fprintln(&shown, tree, readErr, postErr)
	if text := shown.String(); strings.Contains(text, "secret") || !strings.Contains(text, "retrying") {
		t.Error(text)
	}
}

func TestSize(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		chunked := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }
		tree := open(t, locate(t, kind, play(whole, chunked)), quick)
		wantSize(t, tree, "f", len(content))
		wantSize(t, tree, "f", 0)
	})
}

func TestHeaderGoesToItsHostAlone(t *testing.T) {
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text := fmt.Sprint(r.Header); strings.Contains(text, "secret") {
			t.Errorf("another server got %s", text)
		}
		whole(w, r)
	}))
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != "secret1" || r.Header.Get("Authorization") != "Bearer secret2" {
			t.Errorf("the server got %v", r.Header)
		}
		http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
	}))
	o := quick
	var err error
	if o.Header, err = transfer.ParseHeader("x-api-key:secret1\r\n\r\n Authorization: Bearer secret2 "); err != nil {
		t.Fatal(err)
	}
	tree := open(t, url+"/secret3", o)
	wantContent(t, tree, "f", content)
	client := poster(t, url+"/secret3", o)
	if _, err := client.Post(t.Context(), []byte("{}"), 1<<20); err != nil {
		t.Error(err)
	}
	if text := client.Redact("neither secret1 nor secret2 is valid"); strings.Contains(text, "secret") {
		t.Error(text)
	}
	for _, text := range []string{"secret", "Key secret: x", "secret:", "Key: secret\x00"} {
		if _, err := transfer.ParseHeader(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestCompressedAnswer(t *testing.T) {
	client := poster(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if accepted := r.Header.Get("Accept-Encoding"); accepted != "gzip" {
			t.Errorf("the client accepts %q", accepted)
		}
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		_, _ = zipped.Write(make([]byte, 1<<20))
		_ = zipped.Close()
	})), quick)
	if answer, err := client.Post(t.Context(), nil, 1<<20); err != nil || len(answer) != 1<<20 {
		t.Errorf("got %d bytes, %v", len(answer), err)
	}
	_, err := client.Post(t.Context(), nil, 1<<19)
	wantError(t, err, transfer.ErrTooLarge)
}

func TestTryPostRepeatsOnlyAfterAPause(t *testing.T) {
	s := play(status(429), status(504), whole)
	err := poster(t, serve(t, s), quick).TryPost(t.Context(), nil, 1<<20, func(io.Reader) error { return nil })
	wantError(t, err, transfer.ErrServer, "504")
	s.wantRequests(t, 2)
}
