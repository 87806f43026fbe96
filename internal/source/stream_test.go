package source

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/record"
	"github.com/ledgerstore/ledgerstore/internal/testenv"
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
	bodies := make([][]byte, 3*chunksAhead)
	for i := range bodies {
		bodies[i] = make([]byte, random.Uint64()%(2*chunkSize))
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
