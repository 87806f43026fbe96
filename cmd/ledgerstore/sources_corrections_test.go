package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/fstest"

	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
)

func TestCorrectionsFromAURL(t *testing.T) {
	t.Parallel()
	stream := chaintest.Generate(t, chaintest.Plan{Start: 63, Ledgers: 2}).Write(t)
	o := importing(t, stream)
	wrong := httptest.NewServer(http.FileServerFS(fstest.MapFS{"table.csv": {Data: []byte("a,b,c\n")}}))
	defer wrong.Close()
	o.start("follow", "--from", stream.File, "--corrections", wrong.URL+"/absent.csv").wantExit(exitFailed, "--corrections", "404")
	o.start("follow", "--from", stream.File, "--corrections", wrong.URL+"/table.csv").wantExit(exitDamage, "SHA-256")

	t.Run("the published table", func(t *testing.T) {
		published := httptest.NewServer(http.FileServer(http.Dir(vectors.Path(t, "pubnet"))))
		defer published.Close()
		o := &operator{t: t, dir: o.dir, env: o.env}
		o.start("follow", "--from", stream.File, "--corrections", published.URL+"/corrupted_hot_archive_entries.csv").
			wantExit(0).wantOutput("applied 2 ledgers")
	})
}
