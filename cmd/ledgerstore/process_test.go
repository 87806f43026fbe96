package main

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/testing/testenv"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// hangLimit only keeps a broken command from hanging its test.
const hangLimit = 2 * time.Minute

// An operator runs the command, in processes of its own, on one store.
type operator struct {
	t   *testing.T
	dir string
	env testenv.Env
}

func newOperator(t *testing.T, env ...string) *operator {
	return &operator{t: t, dir: filepath.Join(t.TempDir(), "store"), env: append(testenv.NoCloud(t), env...)}
}

// importing returns an operator whose store is at the start of a stream.
func importing(t *testing.T, stream vectors.Stream, env ...string) *operator {
	o := newOperator(t, env...)
	o.run("import", "--archive", stream.Archive, "--ledger", decimal(stream.Start))
	return o
}

// restore replaces the store with a copy of another's.
func (o *operator) restore(from *operator) {
	storetest.Check(o.t, os.RemoveAll(o.dir))
	storetest.Check(o.t, os.CopyFS(o.dir, os.DirFS(from.dir)))
}

// run returns the output of a command that must succeed.
func (o *operator) run(args ...string) string {
	o.t.Helper()
	return o.start(args...).wantExit(0).stdout.String()
}

func (o *operator) info() (info infoResult) {
	o.t.Helper()
	storetest.Check(o.t, json.Unmarshal([]byte(o.run("info", "--json")), &info))
	return info
}

// wantAt checks that the store is sound, and at a ledger with the hashes that the archive has for it.
func (o *operator) wantAt(archive string, ledger uint32) {
	o.t.Helper()
	storetest.Check(o.t, checkInfo(o.info(), archivedHeader(o.t, archive, ledger)))
	o.run("verify")
}

func (o *operator) files(pattern string) []string {
	names, err := filepath.Glob(filepath.Join(o.dir, pattern))
	storetest.Check(o.t, err)
	return names
}

// A process is a running command. It is killed when its test ends.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr transcript
	ended          chan struct{}
}

func (o *operator) start(args ...string) *process {
	o.t.Helper()
	return o.launch(exec.CommandContext(o.t.Context(), "ledgerstore", args...))
}

func (o *operator) launch(cmd *exec.Cmd) *process {
	o.t.Helper()
	p := &process{t: o.t, cmd: cmd, ended: make(chan struct{})}
	p.cmd.Env = slices.Concat(os.Environ(), o.env, []string{"LEDGERSTORE_DIR=" + o.dir, quickRaceExit})
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	var err error
	p.stdin, err = p.cmd.StdinPipe()
	storetest.Check(o.t, cmp.Or(err, p.cmd.Start()))
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // wait reports the status
	}()
	o.t.Cleanup(func() { <-p.ended })
	return p
}

func (p *process) fatalf(format string, args ...any) {
	p.t.Helper()
	p.t.Logf("%s\nstdout:\n%s\nstderr:\n%s", p.cmd.Args, &p.stdout, &p.stderr)
	p.t.Fatalf(format, args...)
}

// wait returns the exit status, or -1 if a signal killed the process.
func (p *process) wait(limit time.Duration) int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(limit):
		p.fatalf("still running after %v", limit)
	}
	return p.cmd.ProcessState.ExitCode()
}

// wantExit waits for an exit status, with each of the phrases on standard error.
func (p *process) wantExit(status int, phrases ...string) *process {
	p.t.Helper()
	if got := p.wait(hangLimit); got != status {
		p.fatalf("exit status %d, want %d", got, status)
	}
	for _, phrase := range phrases {
		p.awaitLog(phrase)
	}
	return p
}

func (p *process) wantOutput(phrase string) {
	p.t.Helper()
	if !strings.Contains(p.stdout.String(), phrase) {
		p.fatalf("the output lacks %q", phrase)
	}
}

func (p *process) await(what string, reached func() bool) {
	p.t.Helper()
	limit := time.After(hangLimit)
	for !reached() {
		select {
		case <-time.After(time.Millisecond):
		case <-limit:
			p.fatalf("gave up waiting for %s", what)
		case <-p.ended:
			if !reached() {
				p.fatalf("ended without %s", what)
			}
		}
	}
}

func (p *process) awaitLog(phrase string) {
	p.t.Helper()
	p.await("the words: "+phrase, func() bool { return strings.Contains(p.stderr.String(), phrase) })
}

// A transcript is a process's output, which may be read while it grows.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
