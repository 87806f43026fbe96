//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// withOpenFiles returns a command on the operator's store that may have only so many files open.
func (o *operator) withOpenFiles(limit int, args ...string) *exec.Cmd {
	script := fmt.Sprintf(`ulimit -n %d && exec ledgerstore "$@"`, limit)
	return exec.CommandContext(o.t.Context(), "sh", append([]string{"-c", script, "sh"}, args...)...)
}

func TestIdleClientsCannotStopTheFollower(t *testing.T) {
	t.Parallel()
	const openFiles = 100
	chain := chaintest.Generate(t, chaintest.Plan{Start: chaintest.DeepStart, Ledgers: 20})
	o := importing(t, chain.Write(t))
	p := o.launch(o.withOpenFiles(openFiles, "follow", "--from", "-", "--listen", "0"))
	address := p.listeningAt()
	p.awaitLog("room for fewer connections")
	for range openFiles {
		conn, err := net.DialTimeout("tcp", address, time.Minute)
		storetest.Check(t, err)
		defer conn.Close()
	}
	_, err := p.stdin.Write(chain.Metas.Framed())
	storetest.Check(t, err)
	storetest.Check(t, p.stdin.Close())
	p.awaitLog("serving until a signal")
	p.stop(os.Interrupt)
	p.wantExit(0).wantOutput("applied 20 ledgers")
}

func TestRunningOutOfDescriptorsHasItsOwnAdvice(t *testing.T) {
	t.Parallel()
	stream := chaintest.Generate(t, chaintest.Plan{Start: chaintest.DeepStart, Ledgers: 20}).Write(t)
	imported, o := importing(t, stream), newOperator(t)
	failures := 0
	for limit := 10; limit <= 25; limit += 3 {
		o.restore(imported)
		if p := o.launch(o.withOpenFiles(limit, "follow", "--from", stream.File)); p.wait(hangLimit) != 0 {
			failures++
			if p.wantExit(exitFailed, "ulimit -n"); strings.Contains(p.stderr.String(), "repair") {
				p.fatalf("it advises a repair")
			}
		}
	}
	if failures == 0 {
		t.Error("no limit was too low")
	}
}
