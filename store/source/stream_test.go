package source

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
)

func marked(metas [][]byte) (stream []byte) {
	for _, meta := range metas {
		stream = record.Append(stream, meta)
	}
	return stream
}

func gzipped(t *testing.T, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func fromStdin(t *testing.T, stdin io.Reader) *follower {
	o := quick()
	o.Stdin = stdin
	return follow(t, "-", 2, o)
}

func TestStreamsYieldEverything(t *testing.T) {
	metas := testenv.EmptyMetas(t, 2, 30)
	plain := marked(metas)
	dir := t.TempDir()
	url := serveDir(t, dir)
	for name, data := range map[string][]byte{"plain": plain, "gzip": gzipped(t, plain), "zstd": testenv.Zstd(t, plain)} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(dir, name)
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			for _, from := range []string{"-", path, "file://" + filepath.ToSlash(path), url + "/" + name} {
				o := quick()
				o.Stdin = bytes.NewReader(data)
				f := follow(t, from, 20, o)
				f.want(metas)
				f.wantEnd()
			}
		})
	}
	fromStdin(t, bytes.NewReader(nil)).wantEnd()
}

func TestLongStreamReusesItsBuffers(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	bodies := make([][]byte, 48)
	for i := range bodies {
		bodies[i] = make([]byte, random.Uint64()%(512<<10))
		_, _ = random.Read(bodies[i])
	}
	f := fromStdin(t, bytes.NewReader(marked(bodies)))
	f.want(bodies)
	f.wantEnd()
}

func TestCutStreamNamesTheOffset(t *testing.T) {
	metas := testenv.EmptyMetas(t, 2, 4)
	whole, offset := marked(metas), len(marked(metas[:2]))
	for _, size := range []int{offset + 1, offset + record.MarkSize, len(whole) - 1} {
		f := fromStdin(t, bytes.NewReader(whole[:size]))
		f.want(metas[:2])
		f.wantError("standard input", fmt.Sprint("offset ", offset), "cut")
	}
	compressed := gzipped(t, whole)
	f := fromStdin(t, bytes.NewReader(compressed[:len(compressed)-1]))
	f.want(metas)
	f.wantError(fmt.Sprint("offset ", len(whole)), "cut")
}

func TestIdleStdin(t *testing.T) {
	for _, metas := range [][][]byte{nil, testenv.EmptyMetas(t, 2, 3)} {
		r, w := io.Pipe()
		defer w.Close()
		go func() { _, _ = w.Write(marked(metas)) }()
		f := fromStdin(t, r)
		f.want(metas)
		f.wantInterruptible()
	}
}

func TestSingleLedgerWithoutAMark(t *testing.T) {
	metas := testenv.EmptyMetas(t, 2, 3)
	text := base64.StdEncoding.EncodeToString(metas[0])
	for _, content := range []string{string(metas[0]), string(gzipped(t, metas[0])), text + "\n", `"` + text + `"`, "\ufeff" + text[:76] + "\r\n" + text[76:] + "\r\n"} {
		url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, content) }))
		for _, f := range []*follower{fromStdin(t, strings.NewReader(content)), follow(t, url, 2, quick())} {
			f.want(metas[:1])
			f.wantEnd()
		}
	}
	for content, phrase := range map[string]string{
		string(slices.Concat(metas...)): "bytes follow the first",
		text[:100]:                      "not a single ledger, bare or in base64",
		text + "\n" + text:              "not a single ledger, bare or in base64",
		"\xff\xfeA\x00A\x00":            "UTF-16",
		`{"result": {}}`:                "it is JSON",
		string(testenv.Zstd(t, testenv.Batch(2, 3, metas))): "batch of a data lake",
	} {
		fromStdin(t, strings.NewReader(content)).wantError("standard input", phrase)
	}
}

func TestReplacedStreamIsReadAgain(t *testing.T) {
	metas := testenv.EmptyMetas(t, 2, 5)
	var replaced atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("GET /stream", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			replaced.Store(true)
		}
		if replaced.Load() {
			w.Header().Set("ETag", `"new"`)
			_, _ = w.Write(marked(metas))
			return
		}
		_, _ = w.Write(marked(metas[:2]))
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	f := follow(t, serve(t, mux)+"/stream", 2, quick())
	f.want(slices.Concat(metas[:2], metas))
	f.wantEnd()
}
