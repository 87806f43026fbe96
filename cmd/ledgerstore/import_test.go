package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

// A webArchive serves a directory on loopback and counts the requests for each file.
type webArchive struct {
	*httptest.Server
	mu     sync.Mutex
	counts map[string]int
}

// serveArchive offers each request to intercept first, with its number among those for the same file.
func serveArchive(t *testing.T, dir string, intercept func(w http.ResponseWriter, r *http.Request, attempt int) (handled bool)) *webArchive {
	a := &webArchive{counts: map[string]int{}}
	files := http.FileServer(http.Dir(dir))
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			files.ServeHTTP(w, r)
			return
		}
		a.mu.Lock()
		a.counts[path.Base(r.URL.Path)]++
		attempt := a.counts[path.Base(r.URL.Path)]
		a.mu.Unlock()
		if !intercept(w, r, attempt) {
			files.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(a.Close)
	return a
}

func (a *webArchive) requests(name string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.counts[name]
}

func isBucket(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/bucket/") }

func TestImportOutlastsAFlakyServer(t *testing.T) {
	t.Parallel()
	dir := vectors.Futurenet(t)
	var faults atomic.Int32
	archive := serveArchive(t, dir, func(w http.ResponseWriter, r *http.Request, attempt int) bool {
		if attempt > 1 {
			return false
		}
		switch faults.Add(1) % 4 {
		case 0:
			w.WriteHeader(http.StatusTooManyRequests)
		case 1:
			w.WriteHeader(http.StatusBadGateway)
		case 2:
			panic(http.ErrAbortHandler)
		case 3: // the connection drops halfway through the file
			content, err := os.ReadFile(filepath.Join(dir, r.URL.Path))
			if err != nil {
				t.Error(err)
			}
			if info, err := os.Stat(filepath.Join(dir, r.URL.Path)); err == nil {
				w.Header().Set("Last-Modified", info.ModTime().UTC().Format(http.TimeFormat))
			}
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
			_, _ = w.Write(content[:len(content)/2])
		}
		return true
	})
	const newest = 247487
	o := newOperator(t)
	o.start("import", "--network", "futurenet", "--archive", archive.URL, "--trusted-hash", archivedHeader(t, dir, newest).Hash.HexString()).
		wantExit(0, "retrying", "429", "502", "unexpected EOF")
	o.wantAt(dir, newest)
}

func TestImportNamesWhatAServerGetsWrong(t *testing.T) {
	t.Parallel()
	const bucket = "bucket-95079eba2ff8ef53c179aa3dedb62b78acd7aa9ba5ddcc391436812c5f7084aa.xdr.gz"
	dir := vectors.Futurenet(t)
	o := newOperator(t)
	for _, fault := range []struct {
		code, status int
		body, phrase string
	}{
		{http.StatusNotFound, exitFailed, "", "another archive"},
		{http.StatusForbidden, exitFailed, "", "403"},
		{http.StatusOK, exitDamage, "<html>Please sign in</html>", "another archive"},
		{http.StatusOK, exitDamage, "", "another archive"},
	} {
		archive := serveArchive(t, dir, func(w http.ResponseWriter, r *http.Request, _ int) bool {
			if path.Base(r.URL.Path) != bucket {
				return false
			}
			w.WriteHeader(fault.code)
			_, _ = w.Write([]byte(fault.body))
			return true
		})
		p := o.start("import", "--archive", strings.Replace(archive.URL, "//", "//me:secret@", 1))
		if p.wantExit(fault.status, bucket[7:71], fault.phrase); strings.Contains(p.stderr.String(), "secret") {
			p.fatalf("the error shows the password")
		}
	}
	o.run("import", "--archive", dir)
	o.wantAt(dir, 247487)
}

// Each file is replaced halfway through its first download, a bucket by the same content in other bytes.
func TestImportRestartsAFileThatChanges(t *testing.T) {
	t.Parallel()
	dir := vectors.Futurenet(t)
	archive := serveArchive(t, dir, func(w http.ResponseWriter, r *http.Request, attempt int) bool {
		if attempt > 1 {
			return false
		}
		content, err := os.ReadFile(filepath.Join(dir, r.URL.Path))
		if err != nil {
			return false
		}
		if isBucket(r) {
			plain, _ := gzip.NewReader(bytes.NewReader(content))
			var stored bytes.Buffer
			zipped, _ := gzip.NewWriterLevel(&stored, gzip.NoCompression)
			_, _ = io.Copy(zipped, plain)
			_ = zipped.Close()
			content = stored.Bytes()
		}
		w.Header().Set("ETag", `"old"`)
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = w.Write(content[:len(content)/2])
		return true
	})
	o := newOperator(t)
	o.start("import", "--archive", archive.URL).wantExit(0, "retrying")
	o.wantAt(dir, 247487)
}

func TestAPIKeyIsSentButNotShown(t *testing.T) {
	t.Parallel()
	archive := serveArchive(t, vectors.Futurenet(t), func(w http.ResponseWriter, r *http.Request, _ int) bool {
		refused := r.Header.Get("X-Api-Key") != "secret"
		if refused {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return refused
	})
	o := newOperator(t, "LEDGERSTORE_ARCHIVE_HEADER=X-Api-Key: secret")
	for _, c := range []struct {
		status int
		phrase string
		args   []string
	}{
		{0, "", []string{"import", "--help"}},
		{exitUsage, "a colon", []string{"import", "--archive", archive.URL, "--header", "secret"}},
		{exitUsage, "in quotes", []string{"import", "--archive", archive.URL, "--header", "X-Api-Key:", "secret"}},
		{exitFailed, "401", []string{"import", "--archive", archive.URL, "--header", "X-Api-Key: secret2"}},
		{0, "", []string{"import", "--archive", archive.URL}},
		{exitFailed, "401", []string{"follow", "--from", archive.URL}}, // a source has a variable of its own
		{exitFailed, "is a history archive", []string{"follow", "--from", archive.URL, "--header", "A: b", "--header", "X-Api-Key: secret"}},
	} {
		if p := o.start(c.args...).wantExit(c.status, c.phrase); strings.Contains(p.stdout.String()+p.stderr.String(), "secret") {
			p.fatalf("the key is shown")
		}
	}
}
