//go:build integration

package server

import (
	"context"
	"os/exec"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestPagesInChromium(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	storetest.Check(t, err)
	r := newPageRig(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var output []byte
	done := make(chan struct{})
	go func() {
		output, err = exec.CommandContext(ctx, "node", "testdata/browser.cjs", browser, r.url, pageAccount, pageContract, pageAsset).CombinedOutput()
		close(done)
	}()
	for {
		select {
		case <-done:
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			return
		case <-time.After(300 * time.Millisecond):
			r.commit() // for the home page to follow
		}
	}
}
