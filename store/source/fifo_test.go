//go:build unix

package source

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
)

func makeFIFO(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "meta.pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestIdleFIFO(t *testing.T) {
	path, metas := makeFIFO(t), testenv.EmptyMetas(t, 2, 5)
	go func() {
		w, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			t.Error(err)
			return
		}
		defer w.Close()
		_, _ = w.Write(marked(metas))
		<-t.Context().Done()
	}()
	f := follow(t, path, 2, quick())
	f.want(metas)
	f.wantInterruptible()
}

func TestFIFOWithoutAWriter(t *testing.T) {
	path := makeFIFO(t)
	follow(t, path, 2, quick()).wantInterruptible()
	// Release the abandoned open, for the leak check's sake.
	if w, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
		_ = w.Close()
	}
}
